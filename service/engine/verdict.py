"""Testing an alert again on fresh trials alone: Wald's test of "after" against "before"."""

import math

from ...detectors.divergence import kl
from ...detectors.jit import Record, kernel
from ...detectors.state import BERNOULLI_GLR, GAUSSIAN_GLR
from ...policies.state import Arm

UNKNOWN, CONFIRMED, REFUTED = range(3)
VERDICTS = ("unknown", "confirmed", "refuted")

_SURE = 4.0  # log likelihood ratio
_EXAGGERATION = 1.3  # standard errors: an alarm picks the moment when a change looks largest
_LONGEST = 30  # times the trials that the alarm took


class Retest(Record):
    alert: int  # the number of the alert under test, or 0
    verdict: int
    before: float
    after: float
    variance: float  # of unbounded values; 0 for a coin
    ratio: float
    n: float
    total: float
    left: float  # trials


@kernel
def begin(retest: Retest, row: Arm, alert: int) -> None:
    found = row.case.found
    retest.alert, retest.verdict, retest.ratio = alert, UNKNOWN, 0.0
    retest.n = retest.total = 0.0
    retest.left = _LONGEST * max(found.tail, 10.0)
    retest.before, retest.after, retest.variance = found.before, found.after, 0.0
    if row.test.kind == GAUSSIAN_GLR:  # the variance that the alarm's own statistic implies
        size = found.head * found.tail / (found.head + found.tail)
        retest.variance = size * (found.after - found.before) ** 2 / (2 * found.statistic)
    else:  # half a trial of each kind keeps the rates off 0 and 1
        retest.before = (min(1.0, found.before) * found.head + 0.5) / (found.head + 1)
        retest.after = (min(1.0, found.after) * found.tail + 0.5) / (found.tail + 1)
    excess = (retest.after - retest.before) * min(
        0.5, _EXAGGERATION / math.sqrt(2 * found.statistic)
    )
    if found.tail < found.head:  # with no change, the mean of both sides is the best guess
        retest.after -= excess
        retest.before += (retest.after - retest.before) * found.tail / (found.head + found.tail)
    else:
        retest.before += excess
    row.owed = _trials_needed(retest)


@kernel
def add(retest: Retest, row: Arm, total: float, trials: float) -> bool:
    """True once there is a verdict."""
    before, after, n = retest.before, retest.after, trials * row.test.level
    if retest.variance > 0:
        retest.ratio += (after - before) * (total - n * (before + after) / 2) / retest.variance
    else:
        ratio = total * math.log(after / before) + (n - total) * math.log(
            (1 - after) / (1 - before)
        )
        retest.ratio += ratio / row.test.dispersion
    retest.n, retest.total, retest.left = retest.n + n, retest.total + total, retest.left - trials
    if abs(retest.ratio) >= _SURE:
        retest.verdict = CONFIRMED if retest.ratio > 0 and _past_suffices(retest, row) else REFUTED
    row.owed = _trials_needed(retest)
    return retest.verdict != UNKNOWN or retest.left <= 0


@kernel
def _past_suffices(retest: Retest, row: Arm) -> bool:
    """Where the past was the short side, the fresh trials will resemble "after" in any case.
    The past must then stand out from them by more than it took to alarm."""
    found = row.case.found
    if found.head >= found.tail or row.test.kind != BERNOULLI_GLR:
        return True
    rate = (retest.total + found.after * found.tail + 0.5) / (retest.n + found.tail + 1)
    return found.head * kl(found.before, rate) / row.test.dispersion > found.threshold + _SURE


@kernel
def _trials_needed(retest: Retest) -> float:
    if retest.variance > 0 or retest.before == retest.after:
        return 0.0
    return (_SURE - abs(retest.ratio)) / kl(retest.after, retest.before) + 1
