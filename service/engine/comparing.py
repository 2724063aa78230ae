"""Keeps an experiment's comparisons to its definition."""

from ..results.results import MAIN, Results
from .arms import Arms
from .definition import Definition


def redefine(results: Results, before: Definition, definition: Definition, arms: Arms) -> None:
    """After the arms have got their slots."""
    if _lift_terms(definition) != _lift_terms(before) or not results.lift:
        results.restart_lift(definition.has_lift)
    if _draw_terms(definition) != _draw_terms(before) or not results.main:
        _change_design(results, definition)
    combined = {name: metric.combine for name, metric in before.metrics.items()}
    changed = [n for n, new in definition.metrics.items() if combined.get(n) != new.combine]
    restart(results, changed, definition, arms)


def reset(results: Results, slot: int | None, definition: Definition, arms: Arms) -> bool:
    """Start the comparisons of one arm again, or of all. True if it was all."""
    if slot is None or arms.names[slot] == definition.control_arm:
        restart(results, [MAIN, *definition.metrics], definition, arms)
        return True
    results.clear(slot)
    _change_design(results, definition)  # the other arms' open trials are from before
    return False


def restart(results: Results, metrics: list[str], definition: Definition, arms: Arms) -> None:
    """Start these metrics again, and fit the others to the arms."""
    if (control := definition.control_arm) is None:
        results.drop(results.metrics)
    else:
        results.drop(metrics)
        is_late = definition.reward_window is not None
        results.compare(definition.metrics, len(arms.names), arms.slots[control], is_late)


def _change_design(results: Results, definition: Definition) -> None:
    shares = definition.fixed_shares
    results.change_design(is_fixed=shares is not None, is_compared=not shares or len(shares) > 1)


def _draw_terms(definition: Definition) -> tuple[object, ...]:
    return definition.fixed_shares, definition.seed, definition.holdout


def _lift_terms(definition: Definition) -> tuple[object, ...]:
    return definition.holdout, definition.has_lift, definition.algorithms.scale
