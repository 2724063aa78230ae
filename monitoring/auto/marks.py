"""Bins, and the marks between them at which a window can start.

A bin is a row, or about two events' worth of trials. Marks thin out with age, so that there are
two for each doubling of a window's length.
"""

from ...kernels.jit import inlined, kernel
from . import noise, values
from .state import DAY, SCALES, Mark, Stream, StreamState

_BIN_EVENTS, _BIN_TRIALS = 2.0, 4.0
_LEVEL_DAYS = 4.0  # the memory of a level that wanders
# Age counts by the bin where rows are far apart, and where they have no times to speak of.
_MOST_DAYS, _UNTIMED_DAYS = 1 / 8, 1 / 1024


@inlined
def is_valid(state: StreamState, mark: Mark) -> bool:
    return mark.bins >= state.first_bin and state.now.exposure > mark.exposure


@inlined
def bin_is_full(state: StreamState) -> bool:
    now, start = state.now, state.bin
    needed = _BIN_EVENTS * values.event_size(state.values)
    exposure, total = now.exposure - start.exposure, now.total - start.total
    is_expected = now.normal_total * exposure >= needed * now.normal_exposure > 0
    if state.incident.direction > 0:  # or the calm after it would never be tested
        is_expected |= state.incident.level * exposure >= needed
    return (is_expected or abs(total) >= needed) and has_trials(state)


@inlined
def has_trials(state: StreamState) -> bool:
    trials = state.now.trials - state.bin.trials
    return trials >= _BIN_TRIALS if values.is_single_flip(state.values) else trials > 0


@inlined
def bin_mean(state: StreamState) -> float:
    return (state.now.total - state.bin.total) / (state.now.exposure - state.bin.exposure)


@inlined
def is_below_origin(state: StreamState) -> bool:
    return values.is_below_origin(state.values, bin_mean(state))


@kernel
def close_bin(stream: Stream, ts: float) -> None:
    """Leave a mark. Outside an incident, the bin also goes into the level and the noise."""
    state, now = stream.state, stream.state.now
    days = min((ts - state.bin.ts) / DAY, _MOST_DAYS) if ts > state.bin.ts else 0.0
    days = days if ts - state.first_ts > 3600 else max(days, _UNTIMED_DAYS)
    state.age += days
    bins = int(now.bins)
    due = _scale_of(bins)
    if not state.incident.direction:
        for scale in range(due + 1 if state.spread.direction <= 0 else 0):
            mark = stream.marks[_place(bins - (1 << scale))]
            if is_valid(state, mark):
                noise.learn(stream, scale, noise.against_normal(mark, now), days * (1 << scale))
        _learn_level(state, days / _LEVEL_DAYS if noise.wanders(stream) else 0.0)
    noise.renew(stream, due)
    now.ts = ts
    state.bin = stream.marks[_place(bins)] = now  # pyright: ignore[reportIndexIssue]
    now.bins += 1


@kernel
def restart(state: StreamState, normal_total: float, normal_exposure: float) -> None:
    """Go on with this as normal. No window reaches back past this moment."""
    state.now.normal_total, state.now.normal_exposure = normal_total, normal_exposure
    state.days.start.total -= state.now.total
    state.now.total = 0.0  # so that one huge value does not cost the sums their precision for good
    state.first_bin, state.to_alarm = state.now.bins, 0.0
    state.bin = state.split = state.now


@inlined
def _learn_level(state: StreamState, fade: float) -> None:
    """A bin counts for little while its shape is in doubt."""
    now, start = state.now, state.bin
    exposure = now.exposure - start.exposure
    trust = 1 / (1 + (10 * (now.slack - start.slack) / exposure) ** 2) if exposure > 0 else 0.0
    keep = 1 - fade * max(trust, 0.1)
    now.normal_total = keep * now.normal_total + trust * max(0.0, now.total - start.total)
    now.normal_exposure = keep * now.normal_exposure + trust * exposure


@inlined
def _scale_of(bins: int) -> int:
    """That of the longest block that ends after this many bins."""
    scale = 0
    while scale < SCALES - 1 and not bins >> scale & 1:
        scale += 1
    return scale


@inlined
def _place(bins: int) -> int:
    """Where the mark is kept that was left after this many bins."""
    scale = _scale_of(bins)
    return 2 * scale + (bins >> (scale + (scale < SCALES - 1)) & 1)
