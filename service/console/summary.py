"""An experiment in a few figures and sentences, which claim no more than is known."""

from typing import Any

from ..engine.engine import Engine
from ..engine.learner import Learner
from ..engine.status import Status
from ..results.results import MAIN
from .incidents import by_urgency, incident_row
from .window import believable

_INCIDENTS = 5  # of each experiment, in the overview
_NAMED = 3  # arms, in a sentence
_FEW_INCIDENTS = ("No incident is open.", "One incident is open.")


def overview_entry(engine: Engine, name: str, now: float) -> dict[str, Any]:
    learner = engine.experiments[name].learner
    count = min(_INCIDENTS, len(learner.alerts.log.open))
    incidents = (
        [incident_row(learner, each) for each in by_urgency(learner)[:count]] if count else []
    )
    return summary(learner, status_of(engine, name, []), now) | {"incidents": incidents}


def status_of(engine: Engine, name: str, streams: list[int]) -> Status:
    """Of a monitor that compares nothing, only these slots, since it may have very many."""
    is_compared = engine.experiments[name].learner.definition.control_arm is not None
    status = engine.status(name, None if is_compared else streams)
    assert status
    return status


def summary(learner: Learner, status: Status, now: float) -> dict[str, Any]:
    times = learner.timeline.times()[1][believable(learner, now)]
    definition, trials = learner.definition, float(learner.totals.trials.sum())
    is_test = definition.fixed_shares or (definition.mode == "monitor" and definition.control_arm)
    return {
        "name": learner.name,
        "kind": "test" if is_test else definition.mode,
        "arms": len(learner.arms.slots) - len(learner.arms.retired),
        "trials": trials,
        "waiting": status.waiting,
        "latest_ts": float(times[-1]) if len(times) else None,
        "open": len(learner.alerts.log.open),
        "failure": status.failure,
        "headline": _headline(learner, status, trials),
    }


def _headline(learner: Learner, status: Status, trials: float) -> str:
    if status.failure:
        return f"An unexpected error has stopped it: {status.failure}"
    if not trials:
        why = "No reward window has closed" if status.waiting else "It has had no trials"
        return f"{why}, so nothing is known yet."
    if status.control is None:
        count = len(learner.alerts.log.open)
        return f"{count:,} incidents are open." if count > 1 else _FEW_INCIDENTS[count]
    return " ".join(filter(None, (_conclusion(status), *_guardrails(status), _traffic(status))))


def _conclusion(status: Status) -> str:
    if any(arm.is_imbalanced for arm in status.arms):
        return "The exposures are out of balance, so no result can be trusted."
    others = [arm for arm in status.arms if arm.live and arm.effects]
    effects = {arm.name: status.effects_of(arm)[MAIN] for arm in others}
    better, worse = (
        [name for name, effect in effects.items() if effect.conclusion == wanted]
        for wanted in ("better", "worse")
    )
    if any(effect.changed_at for effect in effects.values()):
        return "An arm has changed, so the results mix the time before with the time after."
    if better:
        return f"{_are(better)} better than “{status.control}”."
    if worse:
        return f"{_are(worse)} worse than “{status.control}”, and no arm is known to be better."
    return f"No arm is known to differ from “{status.control}” yet." if others else ""


def _guardrails(status: Status) -> list[str]:
    breaking = [arm.name for arm in status.arms if arm.breached]
    return [f"{_are(breaking)} breaking a guardrail."] if breaking else []


def _traffic(status: Status) -> str:
    shares = status.shares()
    if status.definition["split"] or max(shares.values(), default=0) <= 0.51:
        return ""
    most = max(shares, key=shares.__getitem__)
    share = "nearly all" if 0.99 < shares[most] < 1 else f"{shares[most]:.0%}"
    return f"For now “{most}” gets {share} of the traffic."


def _are(names: list[str]) -> str:
    if len(names) > _NAMED:
        return f"{len(names):,} arms are"
    *others, last = (f"“{name}”" for name in names)
    return f"{', '.join(others)} and {last} are" if others else f"{last} is"
