"""The Bernoulli generalised likelihood ratio test."""

import math

from ..kernels.jit import inlined, kernel
from ..kernels.tables import Table
from . import hull
from .bernoulli import BERNOULLI, kl, kl_ceiling, variance
from .detector import Detector
from .dispersion import LastCount, note_count
from .interface import Algorithm, Detection, Observation, Settings, Split, detection, means_around
from .spec import number, one_of
from .thresholds import MULTISCALE, RULES, exceeds_min_shift, scale_penalty, threshold

_ROUNDING = 1e-6  # kept off the slack, so that rounding cannot hide an alarm
_SURPRISE = 1e6  # stands for −ln 0
_TYPICAL_SLACK = 12.0
_SUSPICIOUS = 6.0  # the score from which a change is suspected


class BGLRSettings(Settings):
    delta: float
    rule: int  # which threshold


class BGLRState(hull.HullState):
    valid_until: float  # the `n` up to which `slack` holds
    cost_of_one: float  # the most that a 1 can add to the statistic
    cost_of_zero: float
    last: LastCount


@inlined
def _observe(
    settings: BGLRSettings, state: BGLRState, splits: Table[hull.Vertex], seen: Observation
) -> Detection | None:
    """With p the mean at the last evaluation, a sample x adds at most −x ln p − (1−x) ln(1−p)
    to any split's score. So evaluation can wait until those steps have used up the slack."""
    total, trials, exposure, ts = seen
    hull.extend(state, splits, total, exposure, ts, state.trials - trials)
    state.slack -= total * state.cost_of_one + (exposure - total) * state.cost_of_zero
    if state.slack <= 0 or state.n > state.valid_until:
        best, score, needed = _evaluate(settings, state, splits)
        if best >= 0:
            split = splits[best]
            return detection(state, split, split.count, means_around(state, split), score, needed)
    if trials > 1 and settings.rule == MULTISCALE:
        note_count(state.dispersion, state.last, total, exposure, variance(state.total / state.n))
        state.slack = 0.0
    return None


@kernel
def _evaluate(
    settings: BGLRSettings, state: BGLRState, splits: Table[hull.Vertex]
) -> tuple[int, float, float]:
    """Renew the slack. Returns the split that alarms, or -1, with its score and its threshold."""
    mean, dispersion, rule = state.total / state.n, state.dispersion.factor, settings.rule
    state.cost_of_one = -math.log(mean) if mean > 0 else _SURPRISE
    state.cost_of_zero = -math.log(1 - mean) if mean < 1 else _SURPRISE
    base = threshold(rule, state.n, settings.delta) + state.threshold_offset
    # A split's penalty falls as its window grows. So the slack is reckoned for windows that are
    # `ahead` samples longer and for the rarest rewards, and holds only that long.
    entropy = mean * state.cost_of_one + (1 - mean) * state.cost_of_zero
    ahead = min(state.n, _TYPICAL_SLACK / entropy) if rule == MULTISCALE else math.inf
    state.valid_until = state.n + ahead
    slack = base + _penalty(rule, state, ahead, 1.0, 0.0)  # of the splits that are still to come
    best, highest, limit, suspicion, state.to_alarm = -1, 0.0, 0.0, 0.0, 0.0
    for side in range(2 if 0 < mean < 1 else 0):
        for i in hull.vertices(state, splits, side):
            head, tail = splits[i].n, state.n - splits[i].n
            ceiling = _score(state, splits[i], False) / dispersion
            if base - 1 - ceiling >= slack and ceiling < _SUSPICIOUS:
                continue
            lowest = base + _penalty(rule, state, tail + ahead, min(head, tail), 0.0)
            score = (
                _score(state, splits[i], True) / dispersion
                if ceiling > min(lowest / 2, _SUSPICIOUS)
                else ceiling
            )
            slack = min(slack, lowest - score)
            if lowest > score > max(_SUSPICIOUS, suspicion):
                suspicion, state.to_alarm = score, tail * (lowest - score) / score
            if score >= lowest and exceeds_min_shift(settings, state, splits[i], score):
                needed = base + _penalty(rule, state, tail, min(head, tail), mean)
                if score >= needed and (best < 0 or score - needed > highest - limit):
                    best, highest, limit = i, score, needed
    state.slack = (slack - _ROUNDING) * dispersion
    return best, highest, limit


@inlined
def _penalty(rule: int, state: BGLRState, tail: float, shorter: float, mean: float) -> float:
    return scale_penalty(state.n, tail, shorter, mean) if rule == MULTISCALE else 0.0


@inlined
def _score(state: BGLRState, split: Split, exact: bool) -> float:
    """The log likelihood ratio of a change at `split`, or a ceiling on it."""
    mean, tail = state.total / state.n, state.n - split.n
    before, after = means_around(state, split)
    if exact:
        return split.n * kl(before, mean) + tail * kl(after, mean)
    return split.n * kl_ceiling(before, mean) + tail * kl_ceiling(after, mean)


@kernel
def _statistic(settings: BGLRSettings, state: BGLRState, splits: Table[hull.Vertex]) -> float:
    highest = 0.0
    for side in range(2 if 0 < state.total < state.n else 0):
        for i in hull.vertices(state, splits, side):
            highest = max(highest, _score(state, splits[i], True))
    return highest / state.dispersion.factor


@kernel
def _detectable_shift(settings: BGLRSettings, state: BGLRState, exposure: float) -> float:
    """The shift whose typical score reaches the threshold after this much exposure."""
    shorter, mean = min(exposure, state.n), (state.total + 0.5) / (state.n + 1)
    if shorter <= 0 or mean >= 1:
        return 1.0
    needed = threshold(settings.rule, state.n, settings.delta)
    needed += scale_penalty(state.n + exposure, exposure, shorter, mean)
    noise = state.dispersion.factor * mean * (1 - mean) * (1 / exposure + 1 / state.n)
    return min(1.0, math.sqrt(2 * needed * noise))


class BGLR(Detector):
    """The Bernoulli GLR test, for values in [0, 1] (Besson and Kaufmann, arXiv 1902.01575).

    It tries every split of the stream after every sample, in constant time and memory.
    `delta` is the chance of any false alarm on one steady stream. A change smaller than
    `min_shift` raises none.

    >>> [alarm] = BGLR(delta=0.01, threshold="practical").scan([0] * 1000 + [1] * 1000)
    >>> alarm.at, alarm.change, alarm.before, alarm.after
    (1003, 1000, 0.0, 1.0)
    """

    name = "bglr"
    algorithm = Algorithm(
        BGLRSettings,
        BGLRState,
        BERNOULLI,
        _observe,
        _statistic,
        _detectable_shift,
        split=hull.Vertex,
    )

    def __init__(
        self, delta: float = 0.01, threshold: str = "multiscale", min_shift: float = 0
    ) -> None:
        super().__init__(
            hull.SPLITS,
            rule=RULES[one_of("threshold", threshold, RULES)],
            delta=number("delta", delta, 0, 1, "()"),
            min_shift=number("min_shift", min_shift, 0, 1),
        )
        self.seasonal = threshold == "multiscale"  # the other two are the paper's
