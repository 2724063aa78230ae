"""The kernel of the Bernoulli GLR test."""

import math

from . import hull
from .dispersion import note_count
from .divergence import kl, kl_ceiling
from .jit import Table, inlined, kernel
from .state import Point, Test, report
from .thresholds import MULTISCALE, scale_penalty, threshold

_ROUNDING = 1e-6  # kept off the slack, so that rounding cannot hide an alarm
_SURPRISE = 1e6  # stands for −ln 0
_TYPICAL_SLACK = 12.0
_SUSPICIOUS = 6.0  # a score
_MARGIN = 1.5  # standard errors by which a shift must exceed `min_shift`


@inlined
def observe(test: Test, points: Table[Point], total: float, trials: float, ts: float) -> bool:
    """With p the mean at the last evaluation, a sample x adds at most −x ln p − (1−x) ln(1−p)
    to any split's score. So evaluation can wait until those steps have used up the slack."""
    exposure = trials * test.level
    hull.extend(test, points, total, exposure, ts)
    test.count += trials
    test.slack -= total * test.cost_of_one + (exposure - total) * test.cost_of_zero
    alarm = (test.slack <= 0 or test.n > test.valid_until) and _evaluate(test, points)
    if trials > 1 and test.rule == MULTISCALE and not alarm:
        note_count(test, total, exposure)
        test.slack = 0.0
    return alarm


@kernel
def _evaluate(test: Test, points: Table[Point]) -> bool:
    mean = test.total / test.n
    test.cost_of_one = -math.log(mean) if mean > 0 else _SURPRISE
    test.cost_of_zero = -math.log(1 - mean) if mean < 1 else _SURPRISE
    base = threshold(test.rule, test.n, test.delta) + test.caution
    # A split's penalty falls as its window grows. So the slack is reckoned for windows that are
    # `ahead` samples longer and for the rarest rewards, and holds only that long.
    entropy = mean * test.cost_of_one + (1 - mean) * test.cost_of_zero
    ahead = min(test.n, _TYPICAL_SLACK / entropy) if test.rule == MULTISCALE else math.inf
    test.valid_until = test.n + ahead
    slack = base + _penalty(test, ahead, 1.0, 0.0)  # of the splits that are still to come
    best, highest, limit, suspicion, test.to_alarm = -1, 0.0, 0.0, 0.0, 0.0
    for side in range(2 if 0 < mean < 1 else 0):
        for i in hull.vertices(test, points, side):
            head, tail = points[i].n, test.n - points[i].n
            ceiling = _score(test, points[i], False) / test.dispersion
            if base - 1 - ceiling >= slack and ceiling < _SUSPICIOUS:
                continue
            lowest = base + _penalty(test, tail + ahead, min(head, tail), 0.0)
            score = (
                _score(test, points[i], True) / test.dispersion
                if ceiling > min(lowest / 2, _SUSPICIOUS)
                else ceiling
            )
            slack = min(slack, lowest - score)
            if lowest > score > max(_SUSPICIOUS, suspicion):
                suspicion, test.to_alarm = score, tail * (lowest - score) / score
            if score >= lowest and _matters(test, points[i], score):
                needed = base + _penalty(test, tail, min(head, tail), mean)
                if score >= needed and (best < 0 or score - needed > highest - limit):
                    best, highest, limit = i, score, needed
    test.slack = (slack - _ROUNDING) * test.dispersion
    if best >= 0:
        report(test, points[best], highest, limit)
        test.found.at, test.found.change = test.start + test.count, test.start + points[best].count
    return best >= 0


@inlined
def _penalty(test: Test, tail: float, shorter: float, mean: float) -> float:
    return scale_penalty(test.n, tail, shorter, mean) if test.rule == MULTISCALE else 0.0


@inlined
def _score(test: Test, split: Point, exact: bool) -> float:
    """The log likelihood ratio of a change at `split`, or a ceiling on it."""
    mean, tail = test.total / test.n, test.n - split.n
    before, after = split.total / split.n, (test.total - split.total) / tail
    if exact:
        return split.n * kl(before, mean) + tail * kl(after, mean)
    return split.n * kl_ceiling(before, mean) + tail * kl_ceiling(after, mean)


@inlined
def _matters(test: Test, split: Point, score: float) -> bool:
    """An alarm picks the moment when a shift looks largest, so it must be large with a margin."""
    shift = split.total / split.n - (test.total - split.total) / (test.n - split.n)
    return (
        test.min_shift == 0 or abs(shift) * (1 - _MARGIN / math.sqrt(2 * score)) >= test.min_shift
    )


@kernel
def statistic(test: Test, points: Table[Point]) -> float:
    highest = 0.0
    for side in range(2 if 0 < test.total < test.n else 0):
        for i in hull.vertices(test, points, side):
            highest = max(highest, _score(test, points[i], True))
    return highest / test.dispersion
