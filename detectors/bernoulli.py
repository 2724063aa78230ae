"""The kernel of the Bernoulli GLR test."""

import math

from . import hull
from .divergence import kl, kl_ceiling
from .jit import Table, inlined, kernel
from .state import Point, Test, report
from .thresholds import threshold

_ROUNDING = 1e-6  # kept off the slack, so that rounding cannot hide an alarm
_SURPRISE = 1e6  # stands for −ln 0


@inlined
def observe(test: Test, points: Table[Point], total: float, trials: float, ts: float) -> bool:
    """With p the mean at the last evaluation, a sample x adds at most −x ln p − (1−x) ln(1−p)
    to the statistic. So evaluation can wait until those steps have used up the slack."""
    hull.extend(test, points, total, trials, ts)
    test.slack -= total * test.cost_of_one + (trials - total) * test.cost_of_zero
    return test.slack <= 0 and _evaluate(test, points)


@kernel
def _evaluate(test: Test, points: Table[Point]) -> bool:
    mean = test.total / test.n
    limit = threshold(test.rule, test.n, test.delta)
    split, highest = best_split(test, points, limit / 2)
    if highest >= limit:
        report(test, points[split], highest, limit)
        return True
    test.slack = limit - highest - _ROUNDING
    test.cost_of_one = -math.log(mean) if mean > 0 else _SURPRISE
    test.cost_of_zero = -math.log(1 - mean) if mean < 1 else _SURPRISE
    return False


@kernel
def best_split(test: Test, points: Table[Point], exact_above: float) -> tuple[int, float]:
    """The vertex with the highest score. A score up to `exact_above` is only an upper bound."""
    best, highest = -1, 0.0
    if not 0 < test.total < test.n:
        return best, highest
    mean = test.total / test.n
    for side in range(2):
        for i in hull.vertices(test, points, side):
            head, tail = points[i].n, test.n - points[i].n
            before, after = points[i].total / head, (test.total - points[i].total) / tail
            score = head * kl_ceiling(before, mean) + tail * kl_ceiling(after, mean)
            if score > exact_above and score > highest:
                score = head * kl(before, mean) + tail * kl(after, mean)
            if score > highest:
                best, highest = i, score
    return best, highest
