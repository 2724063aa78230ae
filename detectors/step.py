"""One observation through whichever test a row holds."""

from typing import Any

from . import bernoulli, cusum, gaussian, mtest
from .jit import Table, inlined, kernel, threaded
from .state import BERNOULLI_GLR, GAUSSIAN_GLR, M_TEST, NO_TEST, Point, Test, restart


@inlined
def observe(test: Test, points: Table[Point], total: float, trials: float, ts: float) -> bool:
    """True on an alarm, which is then in `test.found`, and the test has restarted."""
    if test.kind == BERNOULLI_GLR:
        alarm = bernoulli.observe(test, points, total, trials, ts)
    elif test.kind == GAUSSIAN_GLR:
        alarm = gaussian.observe(test, points, total, trials, ts)
    elif test.kind == M_TEST:
        alarm = mtest.observe(test, points, total, trials, ts)
    else:
        alarm = test.kind != NO_TEST and cusum.observe(test, points, total, trials, ts)
    if not alarm:
        return False
    restart(test)
    return abs(test.found.after - test.found.before) >= test.min_shift


@kernel
def observe_one(tests: Table[Test], points: Table[Point], total: float, trials: float) -> bool:
    return observe(tests[0], points, total, trials, 0.0)


@threaded
def observe_until_alarm(
    tests: Table[Test], points: Table[Point], totals: Any, trials: Any, start: int
) -> int:
    """The index of the next alarm from `start` on, or -1. Empty `trials` means one each."""
    test = tests[0]
    counted = len(trials) > 0
    for i in range(start, len(totals)):
        if observe(test, points, totals[i], trials[i] if counted else 1.0, 0.0):
            return i
    return -1


@kernel
def statistic(tests: Table[Test], points: Table[Point]) -> float:
    test = tests[0]
    if test.kind == BERNOULLI_GLR:
        return bernoulli.statistic(test, points)
    if test.kind == GAUSSIAN_GLR:
        return gaussian.best_split(test, points)[1]
    if test.kind == M_TEST:
        return mtest.difference(points, int(test.n))
    return max(test.rise, test.fall)
