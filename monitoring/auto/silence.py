"""A stream that stops sending, for much longer than it usually pauses."""

import math

from ...kernels.jit import inlined, kernel
from ...kernels.tables import Table
from . import peaks
from .state import ACCEPTED, DAY, RECOVERED, AutoTables, Clock, Silence, StreamState

_SHORTEST = 60.0  # seconds of silence
_FEWEST_GAPS = 12
_TIMES_COMMON, _TIMES_LONGEST = 4.0, 1.5
_MEMORY_DAYS = 30.0
_NEARLY_ALL = 0.8
_FAR_BEHIND, _IN_A_ROW = 3600.0, 100  # seconds and observations, after which the clock goes back


@inlined
def is_leap(clock: Clock, silence: Silence, ts: float) -> bool:
    """Whether the observation is so far ahead that it may be a wild one. The next will tell."""
    clock.has_leapt = not clock.has_leapt and ts - clock.now > silence.patience > 0
    return clock.has_leapt


@inlined
def advance(clock: Clock, states: Table[StreamState], ts: float) -> bool:
    """True if `find` has news."""
    if ts >= clock.left_at > 0:  # a backfill is over
        _set_clock(clock, states, ts)
        clock.left_at = 0.0
    return ts > clock.next_deadline > 0 and find(clock, states, ts)


@inlined
def hear(clock: Clock, states: Table[StreamState], index: int, ts: float) -> bool:
    """Note a sign of life. True if it ends a silence."""
    silence = states[index].silence
    clock.behind = clock.behind + 1 if ts < clock.now - _FAR_BEHIND else 0
    if clock.behind >= _IN_A_ROW:
        clock.left_at = clock.now
        _set_clock(clock, states, ts)
    clock.now, clock.quiet_since = max(clock.now, ts), 0.0
    gap = clock.now - silence.heard_at
    if gap > 0 and silence.heard_at > 0:
        silence.gaps_seen += 1
        silence.typical_gap += (gap - silence.typical_gap) / min(silence.gaps_seen, 100.0)
        if 8 * gap > silence.patience or silence.gaps_seen == _FEWEST_GAPS:
            _learn_gap(silence, gap, states[index].age)
    if silence.is_silent and gap < silence.patience:  # only the driver's clock had run out
        clock.batch_wait = min(DAY, max(clock.batch_wait, 2 * (clock.idle + silence.patience)))
    _wait(clock, silence, clock.now)
    return silence.is_silent and _end(clock, states, silence)


@kernel
def find(clock: Clock, states: Table[StreamState], now: float) -> bool:
    """True if a silence has begun, or has lasted a day and so is taken for the stream's end."""
    sending = past = nearly_past = 0
    for state in states:
        silence = state.silence
        if silence.deadline and not silence.is_silent:
            sending, past = sending + 1, past + (silence.deadline < now)
            nearly_past += silence.deadline < now + silence.patience / 2
    are_all = past > 0 and nearly_past >= max(2, _NEARLY_ALL * sending)
    earliest, found = math.inf, past > 0
    for state in states:
        silence = state.silence
        if silence.is_silent and silence.deadline < now:
            silence.is_silent, silence.ending, silence.deadline = False, ACCEPTED, 0.0
            found = True
        elif not silence.is_silent and 0 < silence.deadline < now + are_all * silence.patience / 2:
            silence.is_silent, silence.is_new, silence.is_shared = True, True, are_all
            silence.since, silence.found_at = silence.heard_at, min(silence.deadline, now)
            silence.deadline += DAY
        earliest = min(earliest, silence.deadline or math.inf)
    # Each search visits every stream, so they are spaced out.
    clock.next_deadline = max(earliest, now + _SHORTEST / 4) if earliest < math.inf else 0.0
    return found


@kernel
def find_in(auto: AutoTables, until: float) -> bool:
    """The same, at this time by the driver's clock."""
    clock = auto.shared[0].clock
    clock.quiet_since = clock.quiet_since or until
    clock.idle = until - clock.quiet_since
    now = clock.now + clock.idle - clock.batch_wait
    return now >= clock.next_deadline and find(clock, auto.states, now + 1e-3)


@inlined
def _wait(clock: Clock, silence: Silence, since: float) -> None:
    silence.heard_at = since
    silence.deadline = since + silence.patience if silence.gaps_seen >= _FEWEST_GAPS else 0.0
    if silence.deadline:
        clock.next_deadline = min(clock.next_deadline or math.inf, silence.deadline)


@kernel
def _learn_gap(silence: Silence, gap: float, age: float) -> None:
    gaps = silence.gaps
    peaks.keep(gaps, gap, age)
    common, longest = gaps.heights[peaks.KEPT - 1], gaps.heights[0]
    if silence.gaps_seen < 200:  # irregular gaps have yet to show how long they get
        common = max(common, min(longest, 4 * common))
    usual = _TIMES_LONGEST * peaks.usual_height(gaps, age - _MEMORY_DAYS)
    silence.patience = max(_SHORTEST, _TIMES_COMMON * common, usual) if common else 0.0


@kernel
def _end(clock: Clock, states: Table[StreamState], silence: Silence) -> bool:
    """The first stream that is back ends a silence of all. The others get their time anew."""
    silence.is_silent, silence.ending = False, RECOVERED
    for index in range(len(states) if silence.is_shared else 0):
        other = states[index].silence
        if other.is_shared and other.is_silent:
            other.is_silent, other.deadline = False, clock.now + other.patience
            clock.next_deadline = min(clock.next_deadline, other.deadline)
    return True


@kernel
def _set_clock(clock: Clock, states: Table[StreamState], ts: float) -> None:
    """The past is being sent again, or that is over. No stream is missed until it has sent."""
    clock.now, clock.behind = ts, 0
    for state in states:
        if not state.silence.is_silent:
            state.silence.heard_at = state.silence.deadline = 0.0
