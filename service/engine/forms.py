"""The forms that a reward may take, and the refusals of all others."""

from ...detectors.spec import MIN_TRIALS
from ..refusals import Refusal
from .definition import Definition
from .events import NAME_TYPES, Reward

_LARGEST_FURTHER = 1e100


def check_range(event: Reward, low: float, high: float) -> None:
    reward, trials = event.reward, event.trials
    if 0 < trials < MIN_TRIALS or (trials == 0 and reward != 0):
        raise Refusal("malformed", f"a reward of {reward:g} needs at least {MIN_TRIALS:g} `trials`")
    if not low * trials <= reward <= high * trials:
        each = f" for each of {trials:,.15g} trials" if trials != 1 else ""
        reason = f"reward {reward:g} is out of range [{low:g}, {high:g}]{each}"
        raise Refusal("out_of_range", f"{reason}; `range` sets it")


def check_further(event: Reward, experiment: str, definition: Definition) -> None:
    """For a reward that names a further metric."""
    if (metric := str(event.metric)) not in definition.metrics:
        how = f"declare it as [experiments.{experiment}.metrics.{metric}]"
        raise Refusal("unknown_metric", f"unknown metric {metric!r} in {experiment!r}; {how}")
    if (event.choice is None and type(event.unit) not in NAME_TYPES) or event.trials != 1:
        reason = f"a reward of the metric {metric!r} needs a `choice` or a `unit`, and no `trials`"
        raise Refusal("wrong_form", reason)
    if abs(event.reward) > _LARGEST_FURTHER:
        raise Refusal("out_of_range", f"reward {event.reward:g} is beyond ±{_LARGEST_FURTHER:g}")


def wrong_form(event: Reward, experiment: str, window: float) -> Refusal:
    if window:
        how = "give each reward its choice's id in the field `choice`, and no `trials`"
        reason = f"{experiment!r} has a `reward_window`, so {how}"
    elif event.choice is not None or event.unit is not None:
        how = f"it takes rewards by `arm`, not `{'unit' if event.choice is None else 'choice'}`"
        reason = f"{experiment!r} has no `reward_window`, so {how}"
    else:
        reason = "a reward needs an `arm`"
    return Refusal("wrong_form", reason)
