"""The Gaussian GLR test, for values with no bounds and no known spread.

Two things keep spikes and heavy tails from passing for a change. A lone value far outside the
spread is clipped. And each side of a split is judged by its own variance, if that is larger than
the pooled one: a spike then raises the noise as much as the signal.
"""

import math

from ..kernels.jit import inlined, kernel
from ..kernels.tables import Table
from . import hull
from .detector import Detector
from .interface import (
    Algorithm,
    Detection,
    Family,
    Observation,
    Settings,
    detection,
    means_around,
)
from .spec import number
from .thresholds import PRACTICAL, threshold

SHORTEST = 8  # observations on each side of a split
_FENCE = 8.0  # standard deviations


class GaussianSettings(Settings):
    delta: float


class GaussianState(hull.HullState):
    origin: float  # values are measured from here, so that their squares keep their precision
    count: float  # observations
    squares: float
    last_value: float  # before it was clipped
    last_trials: float
    repeats: float  # values that equalled the one before
    held: int  # values that wait for the warm-up to end


class GaussianVertex(hull.Vertex):
    squares: float  # the sum of the squares before it


@kernel
def _observe(
    settings: GaussianSettings,
    state: GaussianState,
    splits: Table[GaussianVertex],
    seen: Observation,
) -> Detection | None:
    total, trials, ts = seen.total, seen.trials, seen.ts
    if state.count == 0:
        _warm_up(state, splits, total, trials, ts)
        return None
    mean = state.total / state.n
    variance = max(0.0, state.squares - state.total * mean) / (state.count - 1)
    reach = _FENCE * math.sqrt(variance / trials)
    value = _take(state, splits, total / trials, trials, ts, mean - reach, mean + reach)
    step = trials * (value - mean) ** 2
    state.slack -= step / variance if variance > 0 else step * 1e300
    if state.slack > 0:
        return None
    limit = threshold(PRACTICAL, state.count, settings.delta)
    best, highest, ceiling = _best_split(state, splits)
    if highest >= limit:
        before, after = means_around(state, splits[best])
        means = before + state.origin, after + state.origin
        return detection(state, splits[best], splits[best].n, means, highest, limit)
    state.slack = limit - ceiling  # each value takes off twice what it can add to the ceiling
    return None


@inlined
def _take(
    state: GaussianState,
    splits: Table[GaussianVertex],
    raw: float,
    trials: float,
    ts: float,
    low: float,
    high: float,
) -> float:
    """Add a value, clipped to the fence unless the next or the last one is out there too. Where
    most values repeat, as with revenue that is mostly 0, the rare others are the signal."""
    value = raw - state.origin
    previous, state.last_value = state.last_value, value
    restored = min(max(value, min(state.slope, previous)), max(state.slope, previous))
    state.total += state.last_trials * (restored - state.slope)
    state.squares += state.last_trials * (restored**2 - state.slope**2)
    state.slope, state.last_trials = restored, trials
    state.repeats += value == previous
    if 2 * state.repeats <= state.count and low < high:
        value = min(max(value, min(low, previous)), max(high, previous))
    vertex = hull.extend(state, splits, value * trials, trials, ts, state.count)
    if vertex >= 0:
        splits[vertex].squares = state.squares
    state.squares += trials * value**2
    state.count += 1
    return value


@kernel
def _warm_up(
    state: GaussianState, splits: Table[GaussianVertex], total: float, trials: float, ts: float
) -> None:
    """Hold the first values at the end of `splits`, where the young hull does not reach, until
    their median and spread can tell a spike among them."""
    first = len(splits) - SHORTEST
    held = splits[first + state.held]
    held.n, held.total, held.ts = trials, total / trials, ts
    state.held += 1
    if state.held == SHORTEST:
        state.origin = _ranked(splits, first, SHORTEST // 2)
        spread = (_ranked(splits, first, SHORTEST - 2) - _ranked(splits, first, 1)) / 2
        for i in range(first, len(splits)):
            held = splits[i]
            _take(state, splits, held.total, held.n, held.ts, -_FENCE * spread, _FENCE * spread)


@kernel
def _ranked(splits: Table[GaussianVertex], first: int, rank: int) -> float:
    """The held value with `rank` others below it."""
    found = -math.inf
    for i in range(first, len(splits)):
        below = 0
        for j in range(first, len(splits)):
            below += splits[j].total < splits[i].total
        if below <= rank:
            found = max(found, splits[i].total)
    return found


@kernel
def _best_split(state: GaussianState, splits: Table[GaussianVertex]) -> tuple[int, float, float]:
    """The best vertex, its log likelihood ratio, and a ceiling on that of any split."""
    best, highest, likeliest, ceiling = -1, 0.0, -1, 0.0
    for side in range(2):
        for i in hull.vertices(state, splits, side):
            head = splits[i]
            n, total, count = state.n - head.n, state.total - head.total, state.count - head.count
            head_error = max(0.0, head.squares - head.total**2 / head.n)
            tail_error = max(0.0, state.squares - head.squares - total**2 / n)
            # The floor is for rounding, and keeps the score of a noiseless step finite.
            pooled = max(head_error + tail_error, 1e-12 * state.squares, 1e-300) / (state.count - 2)
            signal = (total / n - head.total / head.n) ** 2
            if signal / (pooled / head.n + pooled / n) > ceiling:
                likeliest, ceiling = i, signal / (pooled / head.n + pooled / n)
            if min(head.count, count) >= SHORTEST:
                noise = max(pooled, head_error / (head.count - 1)) / head.n
                noise += max(pooled, tail_error / (count - 1)) / n
                if signal / noise > highest:
                    best, highest = i, signal / noise
    if best >= 0 and abs(splits[likeliest].count - splits[best].count) < SHORTEST:
        best = likeliest  # a large change shows before its own split has enough values after it
    return best, _score(highest, state.count), _score(ceiling, state.count)


@inlined
def _score(t_squared: float, count: float) -> float:
    return count / 2 * math.log1p(t_squared / (count - 2)) if t_squared > 0 else 0.0


@kernel
def _statistic(
    settings: GaussianSettings, state: GaussianState, splits: Table[GaussianVertex]
) -> float:
    return _best_split(state, splits)[1]


@inlined
def _variance(mean: float) -> float:
    return math.nan


@inlined
def _divergence(p: float, q: float) -> float:
    """For a variance of 1, as is `_log_ratio`."""
    return (p - q) ** 2 / 2


@inlined
def _log_ratio(total: float, n: float, p: float, q: float) -> float:
    return (p - q) * (total - n * (q + p) / 2)


# Within this range, the squares of values do not overflow.
GAUSSIAN = Family("gaussian", -1e100, 1e100, _variance, _divergence, _log_ratio)


class GaussianGLR(Detector):
    """A GLR test for a change in the mean of unbounded values, such as latency or revenue.

    It estimates the spread by itself, and takes no single spike for a change.

    >>> [alarm] = GaussianGLR().scan([100, 104] * 50 + [9000] + [100, 104] * 50 + [130, 134] * 50)
    >>> alarm.change, round(alarm.after)
    (201, 131)
    """

    name = "gaussian-glr"
    algorithm = Algorithm(
        GaussianSettings, GaussianState, GAUSSIAN, _observe, _statistic, split=GaussianVertex
    )
    seasonal = False  # the daily cycle is a factor, and these values may have any origin

    def __init__(self, delta: float = 0.01) -> None:
        super().__init__(hull.SPLITS, delta=number("delta", delta, 0, 1, "()"))
