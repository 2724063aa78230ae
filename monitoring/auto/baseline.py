"""What a stream is expected to do at this time, and what follows when that expectation changes."""

import math

from ...kernels.jit import expanded, inlined, kernel
from ...kernels.tables import zero
from . import days, incidents, marks, noise, peaks, shape, values, week
from .level import Finding
from .shape import BORROWED, OWN, SLOT_SECONDS, SLOTS_AN_HOUR
from .state import RECOVERED, SPREAD_PEAKS, AutoShared, AutoTables, Stream, StreamState, stream_of

_MOSTLY, _MOSTLY_FOR_MEASURES = 0.8, 0.95  # the rates above which failures are counted
_LARGEST_STEP = 20.0  # a level that moves by a larger factor takes no shape along
_KNOWN_FROM_DAY = 3  # before which a shape is too young to be moved
_CYCLE, _ROUGH_HOURS = 0.3, 120
_AFTER_A_MOVE = 0.05  # the leeway while a shape holds days from both sides of a step


@expanded
def shared_week(shared: AutoShared, total: float, trials: float, ts: float) -> tuple[float, float]:
    """Add an observation to the experiment's weekly shape. Returns its factor and its slack."""
    hour = math.floor(ts / 3600)
    if hour > shared.week.hour or hour < shared.week.hour - 24 or shared.week.factor == 0:
        _next_shared_hour(shared, hour)
    shared.hour_total += total
    shared.hour_trials += trials
    return shared.week.factor, shared.week.slack


@kernel
def _next_shared_hour(shared: AutoShared, hour: int) -> None:
    if shared.hour_trials > 0:
        week.close_hour(shared.week, shared.hour_total / shared.hour_trials)
    shared.hour_total = shared.hour_trials = 0.0
    week.open_hour(shared.week, hour, False, 0.0, shared.scratch)


@kernel
def next_slot(auto: AutoTables, index: int, slot: int, borrowed: tuple[float, float]) -> bool:
    """True if a better shape has been found, and has ended an incident that the last one made."""
    stream, own = stream_of(auto, index), auto.shapes[index]
    state, contest, before = stream.state, own.contest, own.chosen
    shape.close_slot(own, slot, not state.incident.direction)
    ends_incident = own.chosen != before and state.incident.direction != 0
    if ends_incident:
        incidents.drop(stream, RECOVERED)
    if own.chosen != before:
        marks.restart(state, contest.totals[own.chosen], contest.exposures[own.chosen])
        relearn(stream, math.sqrt(contest.losses[own.chosen] / contest.losses[before]))
    level = state.now.normal_total / state.now.normal_exposure if state.now.normal_total else 0.0
    borrowed = (1.0, 0.0) if state.values.is_measure else borrowed
    shape.open_slot(own, slot, level, borrowed, stream.shared.scratch)
    return ends_incident


@inlined
def shape_wander(auto: AutoTables, index: int) -> float:
    """A shape of the stream's own is off by about a day's sampling noise, for days on end."""
    has_own = len(auto.shapes) > 0 and auto.shapes[index].chosen == OWN
    return auto.states[index].days.last_sampling if has_own else 0.0


@inlined
def unseen_cycle(state: StreamState, ts: float) -> float:
    """On its first day, a stream's level drifts by an unknown cycle, and for a few more its
    shape is rough. Single trials are taken for coin flips, so they get no leeway on the first
    day, and keep some for as long as they have a shape."""
    hours, is_flips = (ts - state.first_ts) / 3600, values.is_single_flip(state.values)
    if 0 < hours < 25 and not is_flips:
        return _CYCLE * min(1.0, hours / 4)
    is_rough = state.factor != 1 and (is_flips or 0 < hours < _ROUGH_HOURS)
    if state.factor != 1 and state.age < state.moved_until:
        return _AFTER_A_MOVE
    return _CYCLE / max(2.0, hours / 12) if is_rough else 0.0


@kernel
def relearn(stream: Stream, misfit: float) -> None:
    """Noise that was learnt under another shape says little of this one. `misfit` is how far this
    one is off, as a share of how far that was."""
    spread = stream.state.spread
    noise.forget(stream, 0.0)
    days.start_over(stream.state)
    spread.last_exposure = spread.rise = spread.fall = 0.0
    for past in stream.peaks:
        peaks.rescale(past, misfit)


@kernel
def note_new_cycle(auto: AutoTables) -> None:
    """The experiment's daily cycle has been found. Later changes of it count as noise."""
    for index in range(len(auto.states)):
        state = auto.states[index]
        borrows = len(auto.shapes) == 0 or auto.shapes[index].chosen == BORROWED
        if borrows and state.factor == 1 and not state.incident.direction:
            marks.restart(state, state.now.normal_total, state.now.normal_exposure)
            relearn(stream_of(auto, index), 0.0)


@kernel
def move_level(auto: AutoTables, index: int, factor: float, seconds_ago: float) -> None:
    """After an incident's level has been accepted."""
    stream = stream_of(auto, index)
    is_large = not 1 / days.LARGEST_NOISE < factor < days.LARGEST_NOISE
    if not (1 / _LARGEST_STEP < factor < _LARGEST_STEP and seconds_ago >= 0):
        zero(auto.shapes[index : index + 1])
    elif len(auto.shapes) and (is_large or stream.state.age >= _KNOWN_FROM_DAY):
        shape.move_level(auto.shapes[index], factor, int(seconds_ago / SLOT_SECONDS))
        stream.state.moved_until = stream.state.age + _KNOWN_FROM_DAY
    for row in range(1, SPREAD_PEAKS if 0 < factor < 1 else 0, 2):  # old rises would hide new ones
        peaks.rescale(stream.peaks[row], factor)
    if stream.state.values.is_measure and is_large:
        noise.forget(stream, 8.0)
        stream.state.days.last_mean = 0.0


@kernel
def check_origin(auto: AutoTables, index: int, was_below: bool) -> None:
    """Move the origin if the bin that has just closed lay below it, or if most trials succeed."""
    now, kind = auto.states[index].now, auto.states[index].values
    level = now.normal_total / now.normal_exposure
    is_rate = kind.has_counts and kind.origin == 0 and _MOSTLY_FOR_MEASURES < level <= 1
    if was_below:
        set_origin(auto, index, values.origin_below(kind, kind.last_mean), False)
    elif kind.is_measure and is_rate:
        set_origin(auto, index, 1.0, True)
    elif not kind.is_measure and level > _MOSTLY and now.normal_exposure >= 20:
        set_origin(auto, index, 1 - kind.origin, not kind.is_flipped)


@kernel
def set_origin(auto: AutoTables, index: int, origin: float, is_flipped: bool) -> None:
    """All is learnt anew, but for the level of coin flips."""
    stream = stream_of(auto, index)
    state, kind = stream.state, stream.state.values
    exposure = 0.0 if kind.is_measure else state.now.normal_exposure
    kind.origin, kind.is_flipped, kind.zeros, kind.smallest = origin, is_flipped, 0.0, 0.0
    if len(auto.shapes):
        zero(auto.shapes[index : index + 1])
    marks.restart(state, max(0.0, exposure - state.now.normal_total), exposure)
    relearn(stream, 0.0)


@kernel
def clocks_have_changed(auto: AutoTables, index: int, found: Finding, ts: float) -> bool:
    """Whether the stream's shape, an hour earlier or later, explains an alarm. If so it moves."""
    stream = stream_of(auto, index)
    state, mark = stream.state, stream.marks[found.mark]
    if len(auto.shapes) == 0 or state.age < _KNOWN_FROM_DAY or not ts >= mark.ts:
        return False
    own, window = auto.shapes[index], noise.against_normal(mark, state.now)
    if state.clock_change and state.age - state.clock_changed_at < 1:  # so that was no such change
        shape.change_clock(own, -state.clock_change)
        state.clock_change = 0
        return False
    level, slots = noise.means(window)[0], int((ts - mark.ts) / SLOT_SECONDS)
    for shift in (-SLOTS_AN_HOUR, SLOTS_AN_HOUR):
        ratio = shape.ratio_on_other_clock(own, slots, shift, level, stream.shared.scratch.days)
        moved = noise.since(mark, state.now, window.past_total * ratio, window.past_exposure)
        if noise.score(stream, moved) < min(found.score / 5, 3.0):
            shape.change_clock(own, shift)
            state.clock_change, state.clock_changed_at = shift, state.age
            marks.restart(state, window.past_total, window.past_exposure)
            return True
    return False
