"""One observation through whichever test a row holds."""

from typing import Any

from . import bernoulli
from .jit import Table, inlined, kernel
from .state import BERNOULLI_GLR, Point, Test, restart


@inlined
def observe(test: Test, points: Table[Point], total: float, trials: float, ts: float) -> bool:
    """True on an alarm, which is then in `test.found`, and the test has restarted."""
    alarm = test.kind == BERNOULLI_GLR and bernoulli.observe(test, points, total, trials, ts)
    if alarm:
        restart(test)
    return alarm


@kernel
def observe_one(tests: Table[Test], points: Table[Point], total: float, trials: float) -> bool:
    return observe(tests[0], points, total, trials, 0.0)


@kernel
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
    return bernoulli.best_split(tests[0], points, 0.0)[1]
