"""Day-to-day noise: the least wander that any window of a stream is allowed.

On a busy stream a day that is a tenth off is an incident, and incidents teach the noise nothing.
So the days' means are compared apart from that, by a median that a few real changes do not move.
"""

import math

from ...kernels.jit import inlined, kernel
from . import noise
from .state import DAY, DAYS, DayToDay, StreamState

LARGEST_NOISE = 1.65  # the largest factor that may be mere day-to-day noise

_TELLING = 0.002  # the largest sampling variance with which a change of clicks speaks for all
_OWN_FROM = 7  # changes; until then a stream of clicks borrows the experiment's
_PER_MEDIAN = 2.0  # the variance of a day's mean, for each unit of the median squared change


@kernel
def close_bin(state: StreamState, shared: DayToDay, ts: float, is_arm: bool) -> float:
    """Returns the day-to-day wander. A bandit's arm is seldom busy enough to know its own."""
    if state.incident.direction:
        _leave_out_if_large(state)
    if ts - state.days.start.ts >= DAY:
        _close_day(state, shared, ts)
    own = state.days.changes
    borrows = (is_arm or own.known < _OWN_FROM) and not state.values.is_measure
    return max(own.wander, shared.wander) if borrows else own.wander


@inlined
def start_over(state: StreamState) -> None:
    """The next day's mean cannot be compared with the last."""
    days = state.days
    days.last_mean, days.start = 0.0, state.now


@inlined
def _leave_out_if_large(state: StreamState) -> None:
    before, after = noise.means(noise.against_normal(state.incident.onset, state.now))
    if not before / LARGEST_NOISE < after < before * LARGEST_NOISE:
        state.days.start.total += state.now.total - state.bin.total
        state.days.start.exposure += state.now.exposure - state.bin.exposure


@kernel
def _close_day(state: StreamState, shared: DayToDay, ts: float) -> None:
    days, day = state.days, noise.against_normal(state.days.start, state.now)
    mean = day.total / day.exposure if day.exposure > 0 else 0.0
    sampling = noise.sampling(state, mean) / day.exposure if mean > 0 else 0.0
    if mean > 0 and days.last_mean > 0 and day.bins > 4:
        chance, square = sampling + days.last_sampling, math.log(mean / days.last_mean) ** 2
        excess = square - chance if square > 3 * chance else 0.0
        if state.values.is_measure or chance < 5 * _TELLING:
            _note_change(days.changes, excess)
        if not state.values.is_measure and chance < _TELLING:
            _note_change(shared, excess)
    days.last_mean, days.last_sampling, days.start = mean, sampling, state.now
    days.start.ts = ts


@kernel
def _note_change(days: DayToDay, square: float) -> None:
    days.changes[days.known % DAYS] = square
    days.known += 1
    known, median = min(days.known, DAYS), 0.0
    for day in range(known if known > 1 else 0):
        as_high = 0
        for other in range(known):
            as_high += days.changes[other] >= days.changes[day]
        if 2 * as_high > known:
            median = max(median, days.changes[day])
    days.wander = _PER_MEDIAN * median
