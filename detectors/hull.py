"""The convex hull of a stream's running sum: the only splits that a GLR test needs to try.

A split's score is convex in the point (s, x₁ + … + xₛ), so the best split is a vertex. The
lower hull, where the mean may have risen, fills the first half of `points`; the upper hull
fills the second. A random stream has about ln n vertices on each.
"""

from .jit import Table, inlined, kernel
from .state import Point, Test, mark

LOWER, UPPER = 1.0, -1.0


@inlined
def extend(test: Test, points: Table[Point], total: float, trials: float, ts: float) -> None:
    """Add an observation. The end so far can become a vertex only where the slope changes."""
    slope = total if trials == 1.0 else total / trials
    if slope != test.slope and test.n > 0:
        if slope > test.slope:
            test.lower = _push(test, points, 0, test.lower, LOWER, ts)
        else:
            test.upper = _push(test, points, len(points) // 2, test.upper, UPPER, ts)
    test.slope = slope
    test.n += trials
    test.total += total


@inlined
def vertices(test: Test, points: Table[Point], side: int) -> range:
    """Where the vertices of the lower (0) or upper (1) hull are in `points`."""
    if side == 0:
        return range(_still_convex(test, points, 0, test.lower, LOWER))
    first = len(points) // 2
    return range(first, first + _still_convex(test, points, first, test.upper, UPPER))


@inlined
def _push(test: Test, points: Table[Point], first: int, size: int, sign: float, ts: float) -> int:
    size = _still_convex(test, points, first, size, sign)
    if size == len(points) // 2:
        _drop_flattest(points, first, size, sign)
        size -= 1
    mark(test, points[first + size], ts)
    return size + 1


@inlined
def _still_convex(test: Test, points: Table[Point], first: int, size: int, sign: float) -> int:
    """How many of a stack's points are vertices, now that the stream ends where it does."""
    while size > 0:
        if sign * _turn(points, first, first + size - 1, test.n, test.total) > 0:
            break
        size -= 1
    return size


@inlined
def _turn(points: Table[Point], first: int, i: int, next_n: float, next_total: float) -> float:
    """Twice the area of the corner at point `i`; positive where the slope rises."""
    n, total = (points[i - 1].n, points[i - 1].total) if i > first else (0.0, 0.0)
    corner = points[i]
    return (corner.n - n) * (next_total - total) - (corner.total - total) * (next_n - n)


@kernel
def _drop_flattest(points: Table[Point], first: int, size: int, sign: float) -> None:
    """Make room on a smooth ramp, where every point is a vertex. This can only lower the
    statistic, so the bound on false alarms holds."""
    flattest, least = first, 0.0
    for i in range(first, first + size - 1):
        area = sign * _turn(points, first, i, points[i + 1].n, points[i + 1].total)
        if i == first or area < least:
            flattest, least = i, area
    for i in range(flattest, first + size - 1):
        points[i] = points[i + 1]  # pyright: ignore[reportIndexIssue]
