"""Testing an alert again on fresh trials alone: Wald's test of "after" against "before"."""

import math

from ..detectors import bank
from ..detectors.interface import Detection
from ..kernels.jit import inlined, kernel
from ..kernels.tables import Record

UNKNOWN, CONFIRMED, REFUTED = range(3)
VERDICTS = ("unknown", "confirmed", "refuted")

SURE = 4.0  # log likelihood ratio
_SELECTION_BIAS = 1.3  # standard errors: an alarm picks the moment when a change looks largest
_LONGEST = 30  # times the trials that the alarm took


class Retest(Record):
    alert: int  # the number of the alert under test, or 0
    verdict: int
    family: int  # of the detector that raised it
    before: float
    after: float
    variance: float  # of one trial, where the family does not give it; else 0
    log_ratio: float
    n: float  # fresh exposure
    total: float
    trials_left: float


@inlined
def selection_bias(before: float, after: float, statistic: float) -> float:
    """By how much an alarm is likely to overstate its shift."""
    return (after - before) * min(0.5, _SELECTION_BIAS / math.sqrt(2 * statistic))


@kernel
def begin(retest: Retest, alert: int, alarm: Detection, family: int, highest: float) -> None:
    """`highest` is the highest mean that the family allows."""
    retest.alert, retest.verdict, retest.family = alert, UNKNOWN, family
    retest.log_ratio = retest.n = retest.total = retest.variance = 0.0
    retest.trials_left = _LONGEST * max(alarm.tail, 10.0)
    head, tail, before, after = alarm.head, alarm.tail, alarm.before, alarm.after
    if math.isnan(bank.variance(family, before)):  # take the one that the statistic implies
        size = head * tail / (head + tail)
        retest.variance = size * (after - before) ** 2 / (2 * alarm.statistic)
    else:  # half a reward in one more trial keeps the means off their bounds
        before = (min(highest, before) * head + 0.5) / (head + 1)
        after = (min(highest, after) * tail + 0.5) / (tail + 1)
    excess = selection_bias(before, after, alarm.statistic)
    if tail < head:  # with no change, the mean of both sides is the best guess
        after -= excess
        before += (after - before) * tail / (head + tail)
    else:
        before += excess
    retest.before, retest.after = before, after


@kernel
def add(retest: Retest, total: float, trials: float, exposure: float, dispersion: float) -> bool:
    """True once the test has ended."""
    ratio = bank.log_ratio(retest.family, total, exposure, retest.after, retest.before)
    retest.log_ratio += ratio / (retest.variance or dispersion)
    retest.n += exposure
    retest.total += total
    retest.trials_left -= trials
    if abs(retest.log_ratio) >= SURE:
        retest.verdict = CONFIRMED if retest.log_ratio > 0 else REFUTED
    return retest.verdict != UNKNOWN or retest.trials_left <= 0


@kernel
def check_short_baseline(retest: Retest, alarm: Detection, dispersion: float) -> None:
    """Where the past was the short side, the fresh trials will resemble "after" in any case.
    To stay confirmed, the past must then stand out from them by more than it took to alarm."""
    if retest.verdict == CONFIRMED and alarm.head < alarm.tail and retest.variance == 0:
        rate = (retest.total + alarm.after * alarm.tail + 0.5) / (retest.n + alarm.tail + 1)
        ratio = alarm.head * bank.divergence(retest.family, alarm.before, rate) / dispersion
        retest.verdict = CONFIRMED if ratio > alarm.threshold + SURE else REFUTED


@inlined
def trials_needed(retest: Retest) -> float:
    """About how many more trials a verdict takes. 0 if no test runs, or if that is not known."""
    if retest.alert == 0 or retest.variance > 0 or retest.before == retest.after:
        return 0.0
    distance = bank.divergence(retest.family, retest.after, retest.before)
    return (SURE - abs(retest.log_ratio)) / distance + 1
