"""The convex hull of a stream's running sum: the only splits that a GLR test needs to try.

A split's score is convex in the point (s, x₁ + … + xₛ), so the best split is a vertex. The
lower hull, where the mean may have risen, fills the first half of `splits`; the upper hull
fills the second. A random stream has about ln n vertices on each.
"""

from ..kernels.jit import inlined, kernel
from ..kernels.tables import Table
from .interface import Split, State

SPLITS = 1024  # that a detector keeps when it has a stream to itself
LOWER, UPPER = 1.0, -1.0


class HullState(State):
    lower: int  # vertices on the lower hull
    upper: int
    slope: float  # the mean of the latest observation


class Vertex(Split):
    count: float  # of the observations or trials before it, as the detector counts them


@inlined
def extend(
    state: HullState, splits: Table[Vertex], total: float, exposure: float, ts: float, count: float
) -> int:
    """Add an observation. The stream's end so far can become a vertex only where the slope
    changes. Returns where that vertex is in `splits`, or -1."""
    slope, new = total if exposure == 1.0 else total / exposure, -1
    if slope != state.slope and state.n > 0:
        if slope > state.slope:
            state.lower = _make_room(state, splits, 0, state.lower, LOWER) + 1
            new = state.lower - 1
        else:
            state.upper = _make_room(state, splits, len(splits) // 2, state.upper, UPPER) + 1
            new = len(splits) // 2 + state.upper - 1
        end = splits[new]
        end.n, end.total, end.ts, end.count = state.n, state.total, ts, count
    state.slope = slope
    state.n += exposure
    state.total += total
    return new


@inlined
def vertices(state: HullState, splits: Table[Split], side: int) -> range:
    """Where the vertices of the lower (0) or upper (1) hull are in `splits`."""
    if side == 0:
        return range(_still_convex(state, splits, 0, state.lower, LOWER))
    first = len(splits) // 2
    return range(first, first + _still_convex(state, splits, first, state.upper, UPPER))


@inlined
def _make_room(state: HullState, splits: Table[Split], first: int, size: int, sign: float) -> int:
    """Prepare a stack for one more vertex. Returns how many of its vertices stay."""
    size = _still_convex(state, splits, first, size, sign)
    if size == len(splits) // 2:
        _drop_flattest(splits, first, size, sign)
        size -= 1
    return size


@inlined
def _still_convex(
    state: HullState, splits: Table[Split], first: int, size: int, sign: float
) -> int:
    """How many of a stack's splits are vertices, now that the stream ends where it does."""
    while size > 0:
        if sign * _turn(splits, first, first + size - 1, state.n, state.total) > 0:
            break
        size -= 1
    return size


@inlined
def _turn(splits: Table[Split], first: int, i: int, next_n: float, next_total: float) -> float:
    """Twice the area of the corner at split `i`; positive where the slope rises."""
    n, total = (splits[i - 1].n, splits[i - 1].total) if i > first else (0.0, 0.0)
    corner = splits[i]
    return (corner.n - n) * (next_total - total) - (corner.total - total) * (next_n - n)


@kernel
def _drop_flattest(splits: Table[Split], first: int, size: int, sign: float) -> None:
    """Make room on a smooth ramp, where every split is a vertex. This can only lower the
    statistic, so the bound on false alarms holds."""
    flattest, least = first, 0.0
    for i in range(first, first + size - 1):
        area = sign * _turn(splits, first, i, splits[i + 1].n, splits[i + 1].total)
        if i == first or area < least:
            flattest, least = i, area
    for i in range(flattest, first + size - 1):
        splits[i] = splits[i + 1]  # pyright: ignore[reportIndexIssue]
