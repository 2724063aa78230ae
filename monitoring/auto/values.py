"""What kind of numbers a stream has had.

The tests see ±(value − origin), which is never below 0 for long. So a stream of successes is
watched by its failures, and one that goes below 0 is watched from far below.
"""

import math

from ...kernels.jit import inlined, kernel
from ...kernels.tables import Record

_SPARSE = 0.05  # the share of zeros from which values are taken for counts of events
_OVERCOUNT = 0.02  # Prometheus can count more successes than trials
_FAR_BELOW = 20.0  # times the size of the values


class Values(Record):
    is_measure: bool  # and not a whole number of successes among the trials
    has_counts: bool  # whether trials have come other than one at a time
    is_flipped: bool
    origin: float
    rows: float  # that were other than a single 0 or 1
    last_mean: float
    last_total: float
    smallest: float  # total above 0, or step between two totals
    finest: float  # step between two means
    zeros: float  # their share among the latest rows


@inlined
def is_single_flip(values: Values) -> bool:
    """Whether the stream is single trials of 0 or 1, whose sampling noise needs no learning."""
    return not (values.is_measure or values.has_counts)


@inlined
def is_count(value: float, trials: float) -> bool:
    return 0 <= value <= trials and value == math.floor(value)


@inlined
def counted(values: Values, value: float, trials: float) -> float:
    total = value - values.origin * trials
    return -total if values.is_flipped else total


@inlined
def in_own_units(values: Values, mean: float) -> float:
    return values.origin + (-mean if values.is_flipped else mean)


@inlined
def event_size(values: Values) -> float:
    """What one event adds to a total, or 0 where values are not made of events."""
    if not values.is_measure:
        return 1.0
    return values.smallest if values.zeros > _SPARSE else 0.0


@inlined
def is_below_origin(values: Values, counted_mean: float) -> bool:
    return counted_mean < -_OVERCOUNT * values.is_flipped


@inlined
def origin_below(values: Values, mean: float) -> float:
    """So far below that a change by a factor is as good as a change by an amount."""
    return mean - _FAR_BELOW * max(abs(mean), abs(values.last_mean), abs(values.origin))


@kernel
def note(values: Values, value: float, trials: float, is_normal: bool) -> None:
    values.has_counts |= trials != 1
    values.is_measure |= not is_count(value, trials)
    mean, total = value / trials, counted(values, value, trials)
    for size in (total, abs(total - values.last_total)):
        if size > 1e-12 * abs(total):
            values.smallest = min(size, values.smallest or size)
    step = abs(mean - values.last_mean)
    if values.rows > 0 and step > 1e-12 * abs(mean):
        values.finest = min(step, values.finest or step)
    if values.rows > 0 and is_normal:  # a row late, so that an outage's first zero is not in it
        values.zeros += ((values.last_total == 0) - values.zeros) / min(200.0, values.rows)
    values.rows += 1
    values.last_mean, values.last_total = mean, total


@inlined
def note_flips(values: Values, trials: float, total: float) -> None:
    """Before the first row of another kind: the single trials so far were rows, too."""
    values.rows, values.zeros = trials, 1 - total / trials
    values.smallest = values.finest = 1.0 * (0 < total < trials)
    values.last_mean = in_own_units(values, total / trials)
