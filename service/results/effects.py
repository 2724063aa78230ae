"""Estimates as users see them."""

import math
from typing import Literal

from msgspec import Struct

from .estimate import Estimate

ALPHA = 0.05  # the chance that any of one metric's intervals ever misses

Interval = tuple[float, float]


class Effect(Struct, gc=False):
    """An arm against the control, on one metric. What is not known yet is null."""

    mean: float | None = None
    control_mean: float | None = None
    difference: float | None = None
    interval: Interval | None = None
    relative: float | None = None
    relative_interval: Interval | None = None
    conclusion: Literal["better", "worse", "undecided"] = "undecided"
    more_trials: int | None = None
    changed_at: float | None = None


class Lift(Struct, gc=False):
    """The mean reward of a trial outside the holdout, against one inside it."""

    trials: int
    holdout_trials: int
    rate: float
    holdout_rate: float
    difference: float
    interval: Interval
    relative: float | None


def effect_of(found: Estimate, higher_is_better: bool, changed_at: float | None = None) -> Effect:
    if math.isnan(found.mean):
        return Effect()
    difference = found.mean - found.control_mean
    effect = Effect(found.mean, found.control_mean, difference, changed_at=changed_at)
    if found.control_mean > 0:
        effect.relative = difference / found.control_mean
    margin = found.critical * math.sqrt(found.variance + found.control_variance)
    if math.isfinite(margin):
        effect.interval = (difference - margin, difference + margin)
        effect.relative_interval = _relative_interval(found)
        if abs(difference) > margin:
            effect.conclusion = "better" if (difference > 0) == higher_is_better else "worse"
        if math.isfinite(found.more_trials):
            effect.more_trials = math.ceil(found.more_trials)
    return effect


def _relative_interval(found: Estimate) -> Interval | None:
    """Fieller's. It has no ends while the control's mean may be 0."""
    if found.control_mean <= 0:
        return None
    ratio, scale = found.mean / found.control_mean, found.critical / found.control_mean
    own, control = (found.variance * scale * scale, found.control_variance * scale * scale)
    if not control < 1:
        return None
    margin = math.sqrt(own * (1 - control) + ratio * ratio * control)
    return (ratio - margin) / (1 - control) - 1, (ratio + margin) / (1 - control) - 1
