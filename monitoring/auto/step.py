"""`auto`'s side of the monitor: one observation in, and what it has led to out."""

import math

from ...kernels.jit import expanded, inlined, kernel
from ...kernels.tables import zero
from . import baseline, days, incidents, level, marks, noise, shape, sharing, spread, values
from .level import NONE, Finding
from .state import ACCEPTED, RECOVERED, REFUTED, STILL_OPEN, AutoTables, Spread, stream_of

# What an observation can lead to, as a sum of flags.
ALARM, ENDED, SPREAD = 1, 2, 4

_RARE = 0.3  # below this rate, each event is tested at once
_YOUNG_BINS = 30  # in which a value below the origin is no alarm
_FIRST_EXPONENT = Spread.exponent


@expanded
def observe(
    auto: AutoTables, index: int, value: float, trials: float, ts: float, cycle: tuple[float, float]
) -> int:
    """`cycle` is the factor of the experiment's shape at this time, and its slack."""
    state, news = auto.states[index], 0
    now, kind = state.now, state.values
    if not (trials == 1 and (value == 0 or value == 1) and values.is_single_flip(kind)):
        _note_row(auto, index, value, trials)
    # A bin ends just before an event, where a rise is likeliest to have begun.
    is_event = values.counted(kind, value, trials) != 0 and marks.has_trials(state)
    if is_event or now.bins == 0 or marks.bin_is_full(state) or ts - state.bin.ts >= 6 * 3600:
        _close_bin(auto, index, ts)
    total, (factor, slack) = values.counted(kind, value, trials), cycle
    if len(auto.shapes) and not math.isnan(ts):
        own = auto.shapes[index]
        slot = shape.slot_at(own, ts)
        if slot != own.slot or own.factor == 0:
            news = ENDED * baseline.next_slot(auto, index, slot, cycle)
        shape.add(own, total, trials)
        factor, slack = own.factor, own.slack
    elif kind.is_flipped:
        factor, slack = 1.0, 0.0
    # Rows are weighted by their precision, which for a measure depends on the factor.
    weight = factor**-state.spread.exponent if kind.is_measure and factor != 1 else 1.0
    now.total += weight * total
    now.exposure += weight * trials * factor
    now.slack += weight * trials * slack
    now.trials += trials
    state.factor = factor
    rare = _RARE * values.event_size(kind)
    is_rare_event = total != 0 and now.normal_total < rare * now.normal_exposure
    if news == 0 and (is_rare_event or marks.bin_is_full(state) or kind.has_counts):
        return _test(auto, index, ts)
    return news


@kernel
def reset(auto: AutoTables, index: int) -> None:
    """Forget the stream. Its trials go on counting, since alarms are placed by them."""
    withdraw(auto, index, True)
    trials = auto.states[index].now.trials
    zero(auto.states[index : index + 1])  # pyright: ignore
    zero(auto.marks[index])
    zero(auto.scales[index])
    zero(auto.peaks[index])
    zero(auto.shapes[index : index + 1])
    state = auto.states[index]
    state.now.trials = state.bin.trials = trials
    state.spread.exponent = _FIRST_EXPONENT


@kernel
def withdraw(auto: AutoTables, index: int, is_gone: bool) -> None:
    stream = stream_of(auto, index)
    incident = stream.state.incident
    if incident.direction:
        incidents.drop(stream, REFUTED)
        _release_followers(auto, index)
    if is_gone:
        silence = stream.state.silence
        silence.heard_at, silence.deadline, silence.is_silent = 0.0, 0.0, False
        stream.state.spread.direction = 0


@kernel
def _note_row(auto: AutoTables, index: int, value: float, trials: float) -> None:
    state = auto.states[index]
    kind, is_normal = state.values, not state.incident.direction
    if values.is_single_flip(kind) and state.now.exposure > 0:
        flips = state.now.normal_exposure + state.now.exposure - state.bin.exposure
        ones = state.now.normal_total + state.now.total - state.bin.total
        values.note_flips(kind, flips, ones)
        state.rows = flips
    is_below = values.is_below_origin(kind, values.counted(kind, value, trials) / trials)
    if is_below and is_normal and kind.rows < _YOUNG_BINS:
        kind.is_measure = True
        baseline.set_origin(auto, index, values.origin_below(kind, value / trials), False)
    values.note(kind, value, trials, is_normal)
    state.rows += is_normal


@kernel
def _close_bin(auto: AutoTables, index: int, ts: float) -> None:
    stream = stream_of(auto, index)
    state, now = stream.state, stream.state.now
    if now.bins == 0:
        state.first_ts = state.days.start.ts = ts
        state.factor = 1.0
    was_below = marks.is_below_origin(state)
    day_to_day = days.close_bin(state, stream.shared.days, ts, len(auto.shapes) == 0)
    state.least_wander = max(day_to_day, baseline.shape_wander(auto, index))
    state.unseen_cycle = baseline.unseen_cycle(state, ts)
    marks.close_bin(stream, ts)
    if not state.incident.direction:
        baseline.check_origin(auto, index, was_below)


@kernel
def _test(auto: AutoTables, index: int, ts: float) -> int:
    stream = stream_of(auto, index)
    state = stream.state
    found, news = level.test(stream), 0
    if found.mark == NONE and marks.is_below_origin(state) and state.now.normal_exposure > 0:
        found = level.test_below_origin(stream)
    mark, direction = stream.marks[max(0, found.mark)], state.incident.direction
    window = noise.against_normal(mark, state.now)
    if found.mark != NONE and direction and noise.rises(window) != (direction > 0):
        state.incident.ending = RECOVERED  # it has swung to the other side of normal
        _release_followers(auto, index)
        incidents.begin(stream, mark, window, found)
        news = ENDED | ALARM
    elif direction:
        news = _follow_incident(auto, index, ts)
    elif found.mark != NONE and not baseline.clocks_have_changed(auto, index, found, ts):
        incidents.begin(stream, mark, window, found)
        news = ALARM
    if not values.is_single_flip(state.values) and marks.bin_is_full(state) and not news & ENDED:
        news |= SPREAD * spread.observe(stream)
    return news


@inlined
def _release_followers(auto: AutoTables, index: int) -> None:
    if auto.states[index].incident.leads:
        sharing.release_followers(auto)


@kernel
def _follow_incident(auto: AutoTables, index: int, ts: float) -> int:
    stream = stream_of(auto, index)
    state, incident = stream.state, stream.state.incident
    ending, further = incidents.follow(stream, ts)
    if ending == STILL_OPEN:
        return 0
    if ending != ACCEPTED:
        if ending == REFUTED:
            incidents.refute(stream)
        else:
            calm = level.after(incident.onset, incident.calm, state.now)
            back = Finding(NONE, noise.score(stream, calm), 0.0)
            incidents.describe(stream, incident.calm, calm, back)
            incidents.drop(stream, RECOVERED)
            if incident.follows and len(auto.shapes) == 0:
                sharing.check_leader(auto)
        _release_followers(auto, index)
        return ENDED
    if further.mark != NONE:
        incidents.escalate(stream, further)
        return ENDED | ALARM
    was_below = marks.is_below_origin(state)
    baseline.move_level(auto, index, incidents.accept(stream), ts - incident.onset.ts)
    baseline.check_origin(auto, index, was_below)
    return ENDED
