"""The kernel of the Gaussian GLR test, for values with no bounds and no known spread.

Two things keep spikes and heavy tails from passing for a change. A lone value far outside the
spread is clipped. And each side of a split is judged by its own variance, if that is larger than
the pooled one: a spike then raises the noise as much as the signal.
"""

import math

from . import hull
from .jit import Table, inlined, kernel
from .state import Point, Test, report
from .thresholds import PRACTICAL, threshold

SHORTEST = 8  # observations on each side of a split
_FENCE = 8.0  # standard deviations


@kernel
def observe(test: Test, points: Table[Point], total: float, trials: float, ts: float) -> bool:
    if test.count == 0:
        _warm_up(test, points, total, trials, ts)
        return False
    mean = test.total / test.n
    variance = max(0.0, test.squares - test.total * mean) / (test.count - 1)
    reach = _FENCE * math.sqrt(variance / trials)
    value = _take(test, points, total / trials, trials, ts, mean - reach, mean + reach)
    step = trials * (value - mean) ** 2
    test.slack -= step / variance if variance > 0 else step * 1e300
    if test.slack > 0:
        return False
    limit = threshold(PRACTICAL, test.count, test.delta)
    split, highest, ceiling = best_split(test, points)
    if highest >= limit:
        report(test, points[split], highest, limit)
        test.found.before += test.origin
        test.found.after += test.origin
        return True
    test.slack = limit - ceiling  # a step above is twice what a value can add to the ceiling
    return False


@inlined
def _take(
    test: Test, points: Table[Point], raw: float, trials: float, ts: float, low: float, high: float
) -> float:
    """Add a value, clipped to the fence unless the next or the last one is out there too. Where
    most values repeat, as with revenue that is mostly 0, the rare others are the signal."""
    value = raw - test.origin
    previous, test.previous = test.previous, value
    restored = min(max(value, min(test.slope, previous)), max(test.slope, previous))
    test.total += test.weight * (restored - test.slope)
    test.squares += test.weight * (restored**2 - test.slope**2)
    test.slope, test.weight = restored, trials
    test.repeats += value == previous
    if 2 * test.repeats <= test.count and low < high:
        value = min(max(value, min(low, previous)), max(high, previous))
    hull.extend(test, points, value * trials, trials, ts)
    test.squares += trials * value**2
    test.count += 1
    return value


@kernel
def _warm_up(test: Test, points: Table[Point], total: float, trials: float, ts: float) -> None:
    """Hold the first values at the end of `points`, where the young hull does not reach, until
    their median and spread can tell a spike among them."""
    first = len(points) - SHORTEST
    held = points[first + test.held]
    held.n, held.total, held.ts = trials, total / trials, ts
    test.held += 1
    if test.held == SHORTEST:
        test.origin = _ranked(points, first, SHORTEST // 2)
        spread = (_ranked(points, first, SHORTEST - 2) - _ranked(points, first, 1)) / 2
        for i in range(first, len(points)):
            held = points[i]
            _take(test, points, held.total, held.n, held.ts, -_FENCE * spread, _FENCE * spread)


@kernel
def _ranked(points: Table[Point], first: int, rank: int) -> float:
    """The held value with `rank` others below it."""
    found = -math.inf
    for i in range(first, len(points)):
        below = 0
        for j in range(first, len(points)):
            below += points[j].total < points[i].total
        if below <= rank:
            found = max(found, points[i].total)
    return found


@kernel
def best_split(test: Test, points: Table[Point]) -> tuple[int, float, float]:
    """The best vertex, its log likelihood ratio, and a ceiling on that of any split."""
    best, highest, likeliest, ceiling = -1, 0.0, -1, 0.0
    for side in range(2):
        for i in hull.vertices(test, points, side):
            head = points[i]
            n, total, count = test.n - head.n, test.total - head.total, test.count - head.count
            head_error = max(0.0, head.squares - head.total**2 / head.n)
            tail_error = max(0.0, test.squares - head.squares - total**2 / n)
            # The floor is for rounding, and keeps the score of a noiseless step finite.
            pooled = max(head_error + tail_error, 1e-12 * test.squares, 1e-300) / (test.count - 2)
            signal = (total / n - head.total / head.n) ** 2
            if signal / (pooled / head.n + pooled / n) > ceiling:
                likeliest, ceiling = i, signal / (pooled / head.n + pooled / n)
            if min(head.count, count) >= SHORTEST:
                noise = max(pooled, head_error / (head.count - 1)) / head.n
                noise += max(pooled, tail_error / (count - 1)) / n
                if signal / noise > highest:
                    best, highest = i, signal / noise
    if best >= 0 and abs(points[likeliest].count - points[best].count) < SHORTEST:
        best = likeliest  # a large change shows before its own split has enough values after it
    return best, _log_ratio(highest, test.count), _log_ratio(ceiling, test.count)


@inlined
def _log_ratio(t_squared: float, count: float) -> float:
    return count / 2 * math.log1p(t_squared / (count - 2)) if t_squared > 0 else 0.0
