"""An incident of the level, from its alarm until the stream recovers or the new level is normal.

Meanwhile the normal level stays as it was, and the noise is not learnt.
"""

import math

from ...kernels.jit import inlined, kernel
from .. import verdicts
from . import level, marks, noise, values
from .level import NONE, Finding
from .noise import Window
from .state import (
    ACCEPTED,
    DAY,
    RECOVERED,
    REFUTED,
    SPREAD_PEAKS,
    STILL_OPEN,
    Mark,
    Stream,
    StreamState,
)

_SEVERE = 2.0  # times the threshold: such an alarm needs no fresh trials
_TO_REFUTE, _TO_RECOVER = 5.0, 6.0  # log likelihood ratios
_CALM_BINS, _CALM_SECONDS = 8, 3 * 3600.0  # either ends it, so a stream that flaps has one incident
_WORSE, _FAR_WORSE = 1.3, 4.0  # a further change gets its own alert; the first, once settled
_FEWEST_BINS = 5  # before a new level is accepted
_SETTLED_BINS = 48  # at one level, after which a further change is another incident


@kernel
def begin(stream: Stream, onset: Mark, window: Window, found: Finding) -> None:
    """Open an incident on this window's alarm."""
    before, after = noise.means(window)
    describe(stream, onset, window, found)
    bias = verdicts.selection_bias(before, after, found.score)
    open_at(stream.state, onset, window, after - bias)
    incident, is_severe = stream.state.incident, found.score >= _SEVERE * found.threshold
    incident.verdict = verdicts.CONFIRMED if is_severe else verdicts.UNKNOWN
    # Where the past was the short side, fresh trials will resemble the window in any case.
    is_past_short = window.past_exposure < window.exposure
    incident.to_confirm = verdicts.SURE + (found.threshold if is_past_short else 0.0)


@kernel
def open_at(state: StreamState, onset: Mark, window: Window, new_level: float) -> None:
    incident = state.incident
    incident.onset = onset
    incident.onset.normal_total = state.now.normal_total = window.past_total
    incident.onset.normal_exposure = state.now.normal_exposure = window.past_exposure
    incident.fresh = incident.moved = incident.calm = state.now
    incident.level, incident.patience = new_level, max(12.0, 3 * window.bins)
    incident.direction = 1 if new_level > noise.means(window)[0] else -1
    incident.leads = incident.follows = False
    state.to_alarm = incident.engulfed_until = 0.0


@kernel
def describe(stream: Stream, onset: Mark, window: Window, found: Finding) -> None:
    """Write down a change as the latest alarm. Its means are those at this time of day."""
    state, alarm, (before, after) = stream.state, stream.shared.alarm, noise.means(window)
    trials = state.now.trials - onset.trials
    factor = state.factor if state.values.is_measure else window.exposure / trials
    alarm.at, alarm.change, alarm.change_ts = state.now.trials, onset.trials, onset.ts
    if state.values.is_measure:
        after = (state.now.total - onset.total) / window.exposure  # it may be below 0
    else:
        before, after = min(before, 1 / factor), min(after, 1 / factor)
    alarm.before = values.in_own_units(state.values, before * factor)
    alarm.after = values.in_own_units(state.values, after * factor)
    alarm.statistic, alarm.threshold = found.score, found.threshold
    alarm.head, alarm.tail = min(onset.trials, window.past_exposure), trials


@kernel
def follow(stream: Stream, ts: float) -> tuple[int, Finding]:
    """After a bin: how the incident ends, if it does, and any further change that ends it."""
    state, incident = stream.state, stream.state.incident
    nothing, is_doubted = Finding(NONE, 0.0, 0.0), False
    if incident.verdict == verdicts.UNKNOWN:
        off_normal, off_level = _scores(stream, incident.fresh, incident.level)
        if off_normal - off_level >= incident.to_confirm:
            incident.verdict = verdicts.CONFIRMED
        elif off_level - off_normal >= _TO_REFUTE and _is_long(incident.fresh, state.now, ts):
            return REFUTED, nothing
        else:
            is_doubted = off_level > off_normal or incident.to_confirm > verdicts.SURE
    if _is_back(stream, ts):
        return RECOVERED if incident.verdict == verdicts.CONFIRMED else REFUTED, nothing
    further = level.test_since(stream, incident.moved)
    if further.mark != NONE:
        mark = stream.marks[further.mark]
        window = level.after(incident.moved, mark, state.now)
        steady, (before, after) = mark.bins - incident.moved.bins, noise.means(window)
        worse = after / before if incident.direction > 0 else before / after
        is_settled = steady >= max(_SETTLED_BINS, window.bins)
        is_another = worse > (_WORSE if is_settled else _FAR_WORSE) and steady >= _FEWEST_BINS
        is_another &= not ts < incident.engulfed_until
        if is_another and level.is_large_enough(stream, window, further.score):
            return ACCEPTED, further
        incident.moved = mark
    if ts < incident.engulfed_until or not _has_lasted(state, ts):
        return STILL_OPEN, nothing
    return REFUTED if is_doubted else ACCEPTED, nothing


@kernel
def drop(stream: Stream, ending: int) -> None:
    """Go on from the level before the incident."""
    incident = stream.state.incident
    incident.direction, incident.ending = 0, ending
    for row in range(SPREAD_PEAKS):
        stream.peaks[row].over_at = 0.0
    marks.restart(stream.state, incident.onset.normal_total, incident.onset.normal_exposure)


@kernel
def refute(stream: Stream) -> None:
    """Nothing had changed, so the incident's bins are part of the normal level."""
    state, onset = stream.state, stream.state.incident.onset
    onset.normal_total += max(0.0, state.now.total - onset.total)
    onset.normal_exposure += state.now.exposure - onset.exposure
    drop(stream, REFUTED)


@kernel
def escalate(stream: Stream, further: Finding) -> None:
    """A further change takes the incident's place. It ends at the same normal level."""
    now, incident, mark = stream.state.now, stream.state.incident, stream.marks[further.mark]
    total, exposure, leads = now.normal_total, now.normal_exposure, incident.leads
    begin(stream, mark, level.after(incident.moved, mark, now), further)
    incident.onset.normal_total = now.normal_total = total
    incident.onset.normal_exposure = now.normal_exposure = exposure
    incident.ending, incident.leads = ACCEPTED, leads


@kernel
def accept(stream: Stream) -> float:
    """Make the incident's level normal. Returns the factor by which that moves."""
    now, incident, onset = stream.state.now, stream.state.incident, stream.state.incident.onset
    steady = now.bins - incident.moved.bins
    is_brief = steady < min(_SETTLED_BINS, (now.bins - onset.bins) / 4)
    start = onset if is_brief or incident.moved.bins == incident.fresh.bins else incident.moved
    total, exposure = max(0.0, now.total - start.total), now.exposure - start.exposure
    incident.direction, incident.ending = 0, ACCEPTED
    for row in range(SPREAD_PEAKS):  # a lasting step is no peak
        stream.peaks[row].rising = 0.0
    marks.restart(stream.state, total, exposure)
    return total / exposure * onset.normal_exposure / onset.normal_total


@inlined
def trials_to_verdict(state: StreamState) -> float:
    """A verdict takes about as many fresh trials as the alarm took."""
    incident = state.incident
    if not incident.direction:
        return 0.0
    if incident.verdict != verdicts.UNKNOWN:
        return max(0.0, incident.check_until - state.now.trials)
    took, fresh = (
        incident.fresh.trials - incident.onset.trials,
        state.now.trials - incident.fresh.trials,
    )
    return max(took - fresh, took / 4)


@inlined
def _is_back(stream: Stream, ts: float) -> bool:
    """A CUSUM test. A long incident has many chances to look calm, so its threshold grows."""
    now, incident = stream.state.now, stream.state.incident
    calm, onset, moved = incident.calm, incident.onset, incident.moved
    shifted = incident.level
    if calm.exposure - moved.exposure > incident.fresh.exposure - onset.exposure:
        measured = (calm.total - moved.total) / (calm.exposure - moved.exposure)
        normal = onset.normal_total / onset.normal_exposure
        shifted = measured if (measured - normal) * incident.direction > 0 else shifted
    off_normal, off_level = _scores(stream, calm, shifted)
    if off_normal > min(off_level, verdicts.SURE) or marks.is_below_origin(stream.state):
        incident.calm = now
        incident.calm.ts = ts
        return False
    needed = _TO_RECOVER + math.log(
        (now.exposure - onset.exposure) / (now.exposure - calm.exposure)
    )
    # Where the noise is as large as the incident, no evidence would ever be enough.
    is_stale = noise.wanders(stream) and now.bins - calm.bins >= incident.patience
    return _is_long(calm, now, ts) and (off_level - off_normal >= needed or is_stale)


@inlined
def _is_long(calm: Mark, now: Mark, ts: float) -> bool:
    bins = now.bins - calm.bins
    return bins >= _CALM_BINS or (bins >= 2 and ts - calm.ts >= _CALM_SECONDS)


@inlined
def _has_lasted(state: StreamState, ts: float) -> bool:
    """For a day, or for longer than the stream's whole past, in trials and in time."""
    now, onset = state.now, state.incident.onset
    bins, seconds = now.bins - onset.bins, ts - onset.ts
    has_more_trials = now.exposure - onset.exposure > 2 * onset.normal_exposure
    is_settled = now.bins - state.incident.fresh.bins >= _SETTLED_BINS
    is_settled &= (
        state.incident.verdict != verdicts.UNKNOWN or state.incident.to_confirm > verdicts.SURE
    )
    if has_more_trials and is_settled and not seconds < onset.ts - state.first_ts:
        return True
    # The end of a shift of all is known from its leader alone, so that gets time to recover.
    days = 2 if state.incident.leads and now.bins - state.incident.calm.bins >= 2 else 1
    return (
        seconds >= days * DAY and ts - state.incident.fresh.ts >= DAY / 2 and bins >= _FEWEST_BINS
    )


@kernel
def _scores(stream: Stream, mark: Mark, shifted: float) -> tuple[float, float]:
    """How far the bins since the mark lie beyond normal, and how far short of `shifted`."""
    state, incident = stream.state, stream.state.incident
    onset, rose = incident.onset, incident.direction > 0
    normal = noise.since(mark, state.now, onset.normal_total, onset.normal_exposure)
    exposure = max(normal.exposure, onset.normal_exposure)
    changed = noise.since(mark, state.now, shifted * exposure, exposure)
    return (
        noise.score(stream, normal) if noise.rises(normal) == rose else 0.0,
        noise.score(stream, changed) if noise.rises(changed) != rose else 0.0,
    )
