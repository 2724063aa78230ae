"""The kernel of M-UCB's test."""

from .jit import Table, inlined, kernel
from .state import Point, Test, report


@kernel
def observe(test: Test, points: Table[Point], total: float, trials: float, ts: float) -> bool:
    """`points` is a ring of running sums. A sum of trials counts as that many equal values."""
    n, sum_before, w = int(test.n), test.total, int(test.length)
    test.n += trials
    test.total += total
    _at(points, n).n, _at(points, n).total = n, sum_before
    step = 0
    while step < trials:
        # After w equal values nothing more can alarm, and only the last w need to be kept.
        step = step + 1 if step != w else max(w + 1, int(trials) - w)
        _at(points, n + step - 1).ts = ts
        end = _at(points, n + step)
        end.n, end.total = n + step, sum_before + total * step / trials
        if step <= w and difference(points, n + step) > test.limit:
            middle = _at(points, n + step - w // 2)
            report(test, middle, difference(points, n + step), test.limit)
            test.found.before = (middle.total - _at(points, n + step - w).total) / (w // 2)
            test.found.after = (end.total - middle.total) / (w // 2)
            return True
    return False


@inlined
def difference(points: Table[Point], n: int) -> float:
    w = len(points) - 1
    if n < w:
        return 0.0
    return abs(_at(points, n).total - 2 * _at(points, n - w // 2).total + _at(points, n - w).total)


@inlined
def _at(points: Table[Point], n: int) -> Point:
    return points[n % len(points)]
