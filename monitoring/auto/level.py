"""The test of the level: the window since each mark, against what was normal at that mark."""

import math
from typing import NamedTuple

from ...detectors import thresholds
from ...kernels.jit import inlined, kernel
from . import marks, noise, peaks, values
from .noise import Window
from .peaks import Peaks
from .state import BANDS, DAY, MARKS, SUSPECT, Mark, Stream, StreamState

NONE = -1  # in place of a mark's index

# Taken off BGLR's threshold. There are fewer marks than splits, and a stream that wanders has
# fewer independent windows still.
_RELIEF, _WANDERING_RELIEF, _MEASURE_RELIEF = 0.6, 2.0, 3.4
_NOTABLE = 4.0  # the rough square from which a window may be a peak
_SUSPICIOUS = 6.0  # the score from which a change is suspected
_PEAK_BINS = 8.0  # the least width of a peak
_CALM_DAYS = 10.0  # the memory for peaks of a stream that is not bursty
_ABOVE_USUAL, _ABOVE_RECORD = 1.05, 1.1
_RECORD_SQUARE, _RECORD_BINS = 24.0, 32.0
_KNOWN_BINS = 6  # from which the level is worth showing


class Finding(NamedTuple):
    mark: int
    score: float
    threshold: float


@inlined
def threshold(stream: Stream, window: Window) -> float:
    state, windows = stream.state, 1 + window.past_exposure / window.exposure
    mean = noise.pooled_mean(window) if values.is_single_flip(state.values) else 0.5
    penalty = thresholds.scale_penalty(windows, 1.0, window.bins * min(1.0, windows - 1), mean)
    relief = _WANDERING_RELIEF if noise.wanders(stream) else _RELIEF
    relief = _MEASURE_RELIEF if state.values.is_measure else relief
    return thresholds.multiscale_base(stream.shared.delta) + penalty - relief


@inlined
def usual_height(state: StreamState, past: Peaks) -> float:
    days = peaks.LONGEST_DAYS if noise.is_bursty(state) else _CALM_DAYS
    return peaks.usual_height(past, state.age - days)


@kernel
def test(stream: Stream) -> Finding:
    """The window furthest from normal among those that alarm, if any. Notes the peaks, too."""
    state, best, suspect, closest = stream.state, Finding(NONE, 0.0, 0.0), NONE, -math.inf
    # A level that wanders has a short memory, and no window reaches further back than that.
    longest, worth_scoring = (1.0, 2 * _SUSPICIOUS) if noise.wanders(stream) else (math.inf, 0.0)
    state.to_alarm = furthest = 0.0
    for index in range(MARKS):
        if not marks.is_valid(state, stream.marks[index]):
            continue
        window = noise.against_normal(stream.marks[index], state.now)
        square = noise.rough_square(stream, window)
        if not (square > _NOTABLE and window.exposure <= longest * window.past_exposure):
            continue
        past, height = _note_peak(stream, window, state.now.trials - stream.marks[index].trials)
        if square < worth_scoring:
            continue
        score, needed = noise.score(stream, window), threshold(stream, window)
        if score - needed > closest:
            suspect, closest = index, score - needed
        _note_suspicion(state, window, score, needed)
        if _is_record(state, window, square, height, stream.peaks[past]) and score > 1:
            needed = min(needed, score)
        elif score >= needed and height < _ABOVE_USUAL * usual_height(state, stream.peaks[past]):
            continue
        if score >= needed and is_large_enough(stream, window, score):
            deviations = noise.squared_deviations(stream, window)[0]
            if deviations > furthest:
                best, furthest = Finding(index, score, needed), deviations
    if suspect != NONE and best.mark != SUSPECT:
        stream.marks[SUSPECT] = stream.marks[suspect]  # pyright: ignore[reportIndexIssue]
    return best


@kernel
def test_below_origin(stream: Stream) -> Finding:
    """`test` sees nothing lower than the origin. A bin that lies far below it alarms as such."""
    state, depth = stream.state, -marks.bin_mean(stream.state)
    window = noise.against_normal(state.bin, state.now)
    normal = noise.means(window)[0]
    variance = noise.sampling(state, normal) / window.exposure + noise.wander(stream, 1.0)[0]
    score = min(((depth + normal) / normal) ** 2 / variance / 2, 1e6) if normal > 0 else 1e6
    needed = threshold(stream, window)
    if not (score > 2 * needed and depth + normal >= least_shift(stream, normal)):
        return Finding(NONE, 0.0, 0.0)
    stream.marks[SUSPECT] = state.bin  # pyright: ignore[reportIndexIssue]
    return Finding(SUSPECT, score, needed)


@kernel
def test_since(stream: Stream, start: Mark) -> Finding:
    """The same, with the bins from `start` up to each mark in place of what is normal."""
    state, best = stream.state, Finding(NONE, 0.0, 0.0)
    state.to_alarm = 0.0  # the alarm that `test` would want has been raised
    for index in range(MARKS):
        mark = stream.marks[index]
        if marks.is_valid(state, mark) and mark.exposure > start.exposure:
            window = after(start, mark, state.now)
            if noise.rough_square(stream, window) > _SUSPICIOUS:
                score, needed = noise.score(stream, window), threshold(stream, window)
                _note_suspicion(state, window, score, needed)
                if score >= needed and score > best.score:
                    best = Finding(index, score, needed)
    return best


@inlined
def _note_suspicion(state: StreamState, window: Window, score: float, needed: float) -> None:
    """Keep the fewest trials with which a window would alarm. That aims a little too high, since a
    score grows ever more slowly, and by whole bins."""
    if needed > score > _SUSPICIOUS:
        trials = window.exposure * (needed + 1 - score) / score
        state.to_alarm = min(state.to_alarm or trials, trials)


@inlined
def after(start: Mark, mark: Mark, now: Mark) -> Window:
    """The window since `mark`, against the bins from `start` up to it."""
    past_total = max(0.0, mark.total - start.total)
    return noise.since(mark, now, past_total, mark.exposure - start.exposure)


@kernel
def is_large_enough(stream: Stream, window: Window, score: float) -> bool:
    before, now = noise.means(window)
    least = least_shift(stream, before * stream.state.factor)
    return least == 0 or thresholds.sure_shift(before, now, score) * stream.state.factor >= least


@inlined
def least_shift(stream: Stream, mean: float) -> float:
    usual = abs(values.in_own_units(stream.state.values, mean) - stream.shared.zero)
    return stream.shared.min_shift + stream.shared.relative_shift * usual


@kernel
def detectable_shift(stream: Stream) -> float:
    """About the smallest shift that a day of the stream's traffic would show. NaN if unknown."""
    state, now, oldest = stream.state, stream.state.now, stream.state.now
    for mark in stream.marks:
        oldest = mark if marks.is_valid(state, mark) and mark.ts < oldest.ts else oldest
    if not (now.ts > oldest.ts and now.normal_total > 0):
        return math.nan
    days, level = (now.ts - oldest.ts) / DAY, now.normal_total / now.normal_exposure
    exposure, bins = (state.bin.exposure - oldest.exposure) / days, (now.bins - oldest.bins) / days
    day = Window(
        level * exposure, exposure, 0.0, max(1.0, bins), now.normal_total, now.normal_exposure
    )
    variance = noise.sampling(state, level) / noise.size_of(day) + noise.wander(stream, day.bins)[0]
    return level * math.sqrt(2 * threshold(stream, day) * variance)


@inlined
def expected_mean(state: StreamState) -> float:
    """At the latest observation, in the stream's own units. NaN while too little is known."""
    now = state.now
    if not (now.normal_exposure > 0 and now.bins >= _KNOWN_BINS):
        return math.nan
    return values.in_own_units(state.values, state.factor * now.normal_total / now.normal_exposure)


@inlined
def variance(stream: Stream, mean: float, trials: float) -> float:
    """Of the mean of this many trials, where `mean` is expected. Both are in its own units."""
    state, counted = stream.state, values.counted(stream.state.values, mean, 1.0)
    if not (counted > 0 and state.now.trials > 0):
        return 0.0
    bins = max(1.0, trials * state.now.bins / state.now.trials)
    return counted**2 * (noise.sampling(state, counted) / trials + noise.wander(stream, bins)[0])


@kernel
def _note_peak(stream: Stream, window: Window, trials: float) -> tuple[int, float]:
    """Returns the row of peaks that are like the window, and its height among them."""
    state, (before, now), rises = stream.state, noise.means(window), noise.rises(window)
    row = 2 * min(BANDS - 1, (noise.doublings(window.bins) + 1) // 2) + rises
    height = abs(now - before) * math.sqrt(noise.size_of(window))
    if not rises:
        height /= before  # falls end at 0, whatever the level
    elif noise.is_bursty(state):
        height = (now - before) * state.factor * math.sqrt(trials)  # bursts ignore the shape
    peaks.note(stream.peaks[row], height, state.age, state.now.bins, max(_PEAK_BINS, window.bins))
    return row, height


@inlined
def _is_record(
    state: StreamState, window: Window, square: float, height: float, past: Peaks
) -> bool:
    """A bursty stream's variance says little, so there a burst above all others alarms."""
    is_burst = noise.rises(window) and window.bins < _RECORD_BINS and square > _RECORD_SQUARE
    is_bursty = noise.is_bursty(state) and state.values.is_measure
    return is_burst and is_bursty and height > _ABOVE_RECORD * peaks.record_height(past) > 0
