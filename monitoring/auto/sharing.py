"""What `auto`'s streams tell an attribution, and the incident of a shift that all share."""

import math

from ...kernels.jit import inlined, kernel
from .. import verdicts
from . import incidents, marks, noise, values
from .state import DAY, RECOVERED, AutoTables, StreamState, stream_of

_EVENTS_TO_RECOVER = 30.0
_ENGULFING = 2.0  # the least factor of a shift that hides a stream's own further changes
_FEWEST_EVENTS = 5.0  # that a stream's past must hold, for it to be a reference
_PAST_FLOOR = 1e-300


@kernel
def split_at(auto: AutoTables, ts: float) -> None:
    """Give each stream the longest window that began no earlier than this."""
    for index in range(len(auto.states)):
        state = auto.states[index]
        state.split = state.now
        for mark in auto.marks[index]:
            is_longer = marks.is_valid(state, mark) and mark.exposure < state.split.exposure
            if is_longer and mark.ts >= ts > state.first_ts:
                state.split = mark


@kernel
def factor_of(state: StreamState) -> float:
    """By which the stream's incident has moved it, as the other streams would move."""
    onset = state.incident.onset
    if not onset.normal_exposure > 0:  # the alarm is from the detector that `auto` took over from
        return 1.0
    floor = values.event_size(state.values) / 2 + _PAST_FLOOR
    before = (onset.normal_total + floor) / onset.normal_exposure
    factor = min(max(state.incident.level / before, 1e-3), 1e3)
    return 1 / factor if state.values.is_flipped else factor


@inlined
def is_reference(state: StreamState) -> bool:
    """One that was in an incident before the change has nothing to stay at."""
    is_known = state.split.normal_total > _FEWEST_EVENTS * values.event_size(state.values)
    return is_known and not (_is_busy(state) or state.silence.is_silent)


@inlined
def _is_busy(state: StreamState) -> bool:
    return state.incident.direction != 0 and state.incident.fresh.trials <= state.split.trials


@kernel
def evidence(auto: AutoTables, index: int, factor: float) -> tuple[float, bool, bool]:
    """The log likelihood ratio of "moved by `factor`" against "stayed", whether the stream has
    had trials since the change, and whether more would help."""
    stream = stream_of(auto, index)
    state, split = stream.state, stream.state.split
    stayed = noise.against_normal(split, state.now)
    if not stayed.exposure > 0:
        return 0.0, False, True
    factor = 1 / factor if state.values.is_flipped else factor
    moved = noise.since(split, state.now, factor * split.normal_total, split.normal_exposure)
    ratio = noise.score(stream, stayed) - noise.score(stream, moved)
    sampling = noise.sampling(state, noise.pooled_mean(stayed)) / noise.size_of(stayed)
    is_noisy = stayed.bins < 4 or sampling > noise.wander(stream, stayed.bins)[0] / 2
    return ratio, True, is_noisy and stayed.exposure < 3 * stayed.past_exposure


@kernel
def join(auto: AutoTables, index: int, factor: float, leads: bool, ts: float) -> None:
    """The stream is part of a shift of all. That has one alert, which ends with its leader's
    incident."""
    state = auto.states[index]
    if leads:
        state.incident.leads = True
        return
    factor = 1 / factor if state.values.is_flipped else factor
    if _is_busy(state):  # its own incident goes on, and this shift is no further change of it
        if factor**state.incident.direction >= _ENGULFING:
            state.incident.engulfed_until = ts + DAY
        return
    if not state.incident.direction:
        if not state.split.normal_exposure > 0:
            return
        window = noise.against_normal(state.split, state.now)
        moved = noise.means(window)[0] * factor
        incidents.open_at(state, state.split, window, moved)
        state.incident.onset.ts = state.incident.fresh.ts = ts  # its own last row may be days old
    state.incident.follows, state.incident.patience = True, math.inf
    state.incident.verdict = verdicts.CONFIRMED


@kernel
def check_leader(auto: AutoTables) -> None:
    """A follower has recovered. A bandit may have left the leader, whose own trials must tell."""
    for state in auto.states:
        onset = state.incident.onset
        if state.incident.direction and state.incident.leads:
            trials = _EVENTS_TO_RECOVER * onset.normal_exposure / max(1.0, onset.normal_total)
            state.incident.check_until = state.now.trials + trials


@kernel
def release_followers(auto: AutoTables) -> None:
    """The shift of all is over. A stream that is still off will alarm on its own."""
    for index in range(len(auto.states)):
        auto.states[index].incident.engulfed_until = 0.0
        if auto.states[index].incident.direction and auto.states[index].incident.follows:
            incidents.drop(stream_of(auto, index), RECOVERED)
