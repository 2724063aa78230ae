"""The Poisson GLR test, for counts of events: errors in a minute, or orders in an hour."""

import math

from ..kernels.jit import inlined, kernel
from ..kernels.tables import Table
from . import hull
from .detector import Detector
from .dispersion import LastCount, note_count
from .interface import (
    Algorithm,
    Detection,
    Family,
    Observation,
    Settings,
    Split,
    detection,
    means_around,
)
from .spec import number
from .thresholds import MULTISCALE, exceeds_min_shift, scale_penalty, threshold

_FEWEST_DIFFERENCES = 8  # before the dispersion is known well enough to alarm
_STEEP = 4.0  # times the mean so far


@inlined
def _variance(mean: float) -> float:
    return mean


@inlined
def divergence(p: float, q: float) -> float:
    return q - p + (p * math.log(p / q) if p > 0 else 0.0)


@inlined
def _log_ratio(total: float, n: float, p: float, q: float) -> float:
    return total * math.log(p / q) - n * (p - q)


POISSON = Family("poisson", 0.0, 1e15, _variance, divergence, _log_ratio, rescalable=False)


class PoissonSettings(Settings):
    delta: float


class PoissonState(hull.HullState):
    ceiling: float  # no split's log likelihood ratio is above this
    last: LastCount


@kernel
def _observe(
    settings: PoissonSettings, state: PoissonState, splits: Table[hull.Vertex], seen: Observation
) -> Detection | None:
    """A count adds no more to any split's score than its own divergence from the mean so far.
    So the splits are scored only once those steps could have reached the threshold."""
    total, trials, exposure, ts = seen
    if state.n > 0:
        state.ceiling += exposure * divergence(total / exposure, state.total / state.n)
    hull.extend(state, splits, total, exposure, ts, state.trials - trials)
    # After a steep rise the mean so far is much too low a variance, and the rise would pass for
    # noise. So the last two counts set a floor. It stays above 0, so that zeros count as calm.
    variance = max(state.total / state.n, (total / exposure + state.last.rate) / 2 / _STEEP, 1e-9)
    note_count(state.dispersion, state.last, total, exposure, variance)
    dispersion = state.dispersion.factor
    base = threshold(MULTISCALE, state.n, settings.delta) + state.threshold_offset
    if state.ceiling < base * dispersion or state.dispersion.differences < _FEWEST_DIFFERENCES:
        return None
    best, highest, limit, state.ceiling = -1, 0.0, 0.0, 0.0
    for side in range(2):
        for i in hull.vertices(state, splits, side):
            ratio, tail = _score(state, splits[i]), state.n - splits[i].n
            state.ceiling, score = max(state.ceiling, ratio), ratio / dispersion
            # A mean of 0.5 turns off the penalty's relief for rare rewards.
            needed = base + scale_penalty(state.n, tail, min(splits[i].n, tail), 0.5)
            stands_out = score >= needed and (best < 0 or score - needed > highest - limit)
            if stands_out and exceeds_min_shift(settings, state, splits[i], score):
                best, highest, limit = i, score, needed
    if best < 0:
        return None
    split = splits[best]
    return detection(state, split, split.count, means_around(state, split), highest, limit)


@inlined
def _score(state: PoissonState, split: Split) -> float:
    mean, (before, after) = state.total / state.n, means_around(state, split)
    return split.n * divergence(before, mean) + (state.n - split.n) * divergence(after, mean)


@kernel
def _statistic(settings: PoissonSettings, state: PoissonState, splits: Table[hull.Vertex]) -> float:
    highest = 0.0
    for side in range(2):
        for i in hull.vertices(state, splits, side):
            highest = max(highest, _score(state, splits[i]))
    return highest / state.dispersion.factor


class PoissonGLR(Detector):
    """A GLR test for a change in the rate of events. A value is the count in one period, or in
    `trials` periods. Counts may vary more than Poisson's law says; it estimates by how much.

    >>> [alarm] = PoissonGLR().scan([3, 5, 4, 6] * 50 + [9, 12, 10, 8] * 10)
    >>> alarm.change, alarm.before
    (200, 4.5)
    """

    name = "poisson-glr"
    algorithm = Algorithm(
        PoissonSettings, PoissonState, POISSON, _observe, _statistic, split=hull.Vertex
    )

    def __init__(self, delta: float = 0.01, min_shift: float = 0) -> None:
        super().__init__(
            hull.SPLITS,
            delta=number("delta", delta, 0, 1, "()"),
            min_shift=number("min_shift", min_shift, 0),
        )
