"""A change of spread: CUSUM tests on the steps from one row to the next.

A step's weight is capped, so that a spike or a shift of the level does not pass for one.
"""

import math

from ...kernels.jit import inlined, kernel
from . import level, noise, peaks, values
from .state import ACCEPTED, RECOVERED, SPREAD_PEAKS, Spread, Stream, StreamState

_WIDER, _NARROWER = 6.0, 1 / 12  # the variances that are tested for, against the normal one
_TO_RISE, _TO_FALL, _TO_END = 20.0, 40.0, 10.0  # log likelihood ratios
_JUMP = 12.0  # squared standard deviations
_ABOVE_USUAL = 1.5
_MEMORY, _FEWEST_STEPS = 2000.0, 100
_FEWEST_EVENTS = 8.0  # in a row; with fewer, the spread follows from the level


@kernel
def observe(stream: Stream) -> bool:
    """Take the open bin. True if an incident of the spread has begun or ended."""
    state, spread = stream.state, stream.state.spread
    if spread.direction and state.age - spread.opened >= 1:
        stream.peaks[SPREAD_PEAKS + (spread.direction > 0)].rising = 0.0
        noise.forget(stream, 0.0)
        return _end(spread, ACCEPTED)
    square, mean = _next_square(state), state.now.normal_total / state.now.normal_exposure
    if math.isnan(square):
        return False
    usual = max(spread.roughness, noise.sampling(state, mean))
    step = square / usual
    if not (state.incident.direction or spread.direction):
        _learn(state, step, min(square, noise.OUTLIER * usual) if spread.steps >= 8 else square)
    is_sparse = mean * spread.last_exposure < _FEWEST_EVENTS * values.event_size(state.values)
    if spread.steps < _FEWEST_STEPS or is_sparse:
        return False
    spread.recent += (min(step, _JUMP * max(1.0, spread.recent)) - spread.recent) / 16
    rise, fall = _log_ratio(min(step, _JUMP), _WIDER), _log_ratio(min(step, 1.0), _NARROWER)
    if spread.direction:  # `rise` now sums the evidence that the spread is back
        spread.rise = max(0.0, spread.rise - max(rise if spread.direction > 0 else fall, -1.0))
        return spread.rise >= _TO_END and _end(spread, RECOVERED)
    has_lulls = spread.still >= 0.2 or noise.is_bursty(state)
    return _test(stream, rise, -math.inf if has_lulls else fall)


@inlined
def _next_square(state: StreamState) -> float:
    """The step from the last bin, as one trial's relative variance. NaN if that is in doubt."""
    now, start, spread = state.now, state.bin, state.spread
    exposure, last_mean, last_exposure = (
        now.exposure - start.exposure,
        spread.last_mean,
        spread.last_exposure,
    )
    spread.last_mean = (now.total - start.total) / exposure
    spread.last_exposure = exposure if now.slack - start.slack <= exposure / 10 else 0.0
    if not (last_exposure > 0 and spread.last_exposure > 0 and now.normal_total > 0):
        return math.nan
    step = (spread.last_mean - last_mean) * now.normal_exposure / now.normal_total
    return min(step**2 / (1 / exposure + 1 / last_exposure), 1e30)


@inlined
def _learn(state: StreamState, step: float, square: float) -> None:
    spread = state.spread
    if spread.steps > _FEWEST_STEPS / 2:
        spread.tallied = min(spread.tallied + 1, _MEMORY)
        spread.jumps += ((step > _JUMP) - spread.jumps) / max(spread.tallied, 200.0)
    spread.steps = min(spread.steps + 1, _MEMORY)
    spread.roughness += (square - spread.roughness) / spread.steps
    spread.still += ((step < 0.01) - spread.still) / spread.steps
    # Steps that are large where the shape is high, and small where it is low, raise the exponent.
    slope = (min(step, 4.0) - 0.9) * max(-1.0, min(1.0, math.log(state.factor)))
    spread.exponent = min(1.0, max(0.0, spread.exponent + 0.01 * slope))


@inlined
def _test(stream: Stream, rise: float, fall: float) -> bool:
    state, spread = stream.state, stream.state.spread
    if max(spread.rise, spread.fall) == 0:
        spread.start = state.bin
    spread.rise, spread.fall = max(0.0, spread.rise + rise), max(0.0, spread.fall + fall)
    if state.incident.direction:  # the level's incident speaks for both
        spread.rise, spread.fall = min(spread.rise, _TO_RISE / 2), 0.0
    is_wider = spread.rise / _TO_RISE > spread.fall / _TO_FALL
    statistic, needed = (spread.rise, _TO_RISE) if is_wider else (spread.fall, _TO_FALL)
    if statistic < needed / 3 or state.incident.direction:
        return False
    past = stream.peaks[SPREAD_PEAKS + is_wider]
    peaks.note(past, statistic, state.age, state.now.bins, 12.0)
    needed = max(needed, _ABOVE_USUAL * level.usual_height(state, past))
    if statistic < needed or not _describe(stream, is_wider, statistic, needed):
        return False
    spread.direction, spread.opened = 1 if is_wider else -1, state.age
    spread.rise = spread.fall = 0.0
    return True


@kernel
def _describe(stream: Stream, is_wider: bool, statistic: float, needed: float) -> bool:
    """Write down the alarm, with a row's standard deviations for its means. False if they
    differ by less than `min_shift`."""
    state, spread, alarm = stream.state, stream.state.spread, stream.shared.spread_alarm
    mean = state.now.normal_total / state.now.normal_exposure
    variance = max(spread.roughness, noise.sampling(state, mean)) / spread.last_exposure
    alarm.before = mean * state.factor * math.sqrt(variance)
    recent = max(spread.recent, 2.0) if is_wider else min(spread.recent, 0.5)
    alarm.after = alarm.before * math.sqrt(recent)
    alarm.at, alarm.change, alarm.change_ts = state.now.trials, spread.start.trials, spread.start.ts
    alarm.statistic, alarm.threshold, alarm.head, alarm.tail = statistic, needed, 0.0, 0.0
    return abs(alarm.after - alarm.before) >= level.least_shift(stream, mean * state.factor)


@inlined
def _log_ratio(step: float, variance: float) -> float:
    return (step * (1 - 1 / variance) - math.log(variance)) / 2


@inlined
def _end(spread: Spread, ending: int) -> bool:
    spread.direction, spread.ending, spread.rise = 0, ending, 0.0
    return True
