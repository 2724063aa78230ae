"""The kernel of CUSUM and Page-Hinkley."""

from .jit import Table, kernel
from .state import PAGE_HINKLEY, Point, Test, mark, report


@kernel
def observe(test: Test, points: Table[Point], total: float, trials: float, ts: float) -> bool:
    """Points 0 and 1 are where the rise and the fall last stood at 0."""
    if test.rise == 0:
        mark(test, points[0], ts)
    if test.fall == 0:
        mark(test, points[1], ts)
    learning = test.n < test.length
    test.n += trials
    test.total += total
    if learning or test.kind == PAGE_HINKLEY:
        test.origin = test.total / test.n
    if learning or test.n == trials:
        return False
    excess = total - trials * test.origin
    test.rise = max(0.0, test.rise + excess - trials * test.epsilon)
    test.fall = max(0.0, test.fall - excess - trials * test.epsilon)
    if max(test.rise, test.fall) <= test.limit:
        return False
    report(test, points[0 if test.rise > test.fall else 1], max(test.rise, test.fall), test.limit)
    return True
