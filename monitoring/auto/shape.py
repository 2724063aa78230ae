"""A stream's daily and weekly shape: the factor by which it is expected to differ from its level.

The broad shape is the one of three that has lately predicted best. A five-minute slot that has
clearly differed from it on most days, as with a nightly job, has a sharp factor of its own.
"""

import math
from typing import Annotated, Any

from ...kernels.jit import inlined, kernel
from ...kernels.tables import Record
from . import votes, week
from .votes import RunningQuantile, Scratch, Votes
from .week import HOURS, LOWEST_FACTOR, Week

FLAT, BORROWED, OWN = range(3)  # the broad shapes; the second is the experiment's
SLOT_SECONDS, SLOTS_AN_HOUR = 300, 12

_SLOTS = HOURS * SLOTS_AN_HOUR
_HOUR_DAYS, _SLOT_DAYS = 5, 3  # so that what came two days running is no alarm on the third
_NOISE_QUANTILE, _CLEAR, _THIN = 0.85, 1.25, 0.3
_SHARP_SLACK, _OWN_SLACK = 0.35, 0.02  # shares of a factor's distance from 1
_STEEP = 0.15
_LEVEL_HOURS, _LOSS_HOURS = 36.0, 120.0
_YOUNG_HOURS = 48  # in which an incident is likelier a cycle, and so has a say in the choice
_ForEachShape = Annotated[Any, ("<f8", 3)]


class Contest(Record):
    """How well each broad shape has predicted the hours."""

    totals: _ForEachShape  # fading sums, which give each its own level
    exposures: _ForEachShape
    losses: _ForEachShape
    hours: float


class Shape(Record):
    chosen: int  # the broad shape
    contest: Contest
    clock: int  # slots by which the stream's clocks have been changed
    slot: int  # the open one, since the epoch
    factor: float  # for that slot, or 0 if it has yet to be set
    slack: float  # by how much that may be off
    broad: _ForEachShape  # each broad shape's factor for the slot
    usual: float  # the mean that the chosen one expects there, but for the week's part
    slot_total: float
    slot_trials: float
    hour_total: float
    hour_trials: float
    last_hour_trials: float
    hour_exposures: _ForEachShape
    hour_position: float  # the trials' slots within the hour, summed
    centre: float  # the slot in which an hour's trials lie on average
    unit: float  # the means below are ratios to this, with the week's part taken out
    hours: Annotated[Any, ("<i2", (HOURS, _HOUR_DAYS))]  # newest first
    slots: Annotated[Any, ("<i2", (_SLOTS, _SLOT_DAYS))]
    medians: Annotated[Any, ("<f8", 2)]  # of the hour `median_hour`, and of the next
    median_hour: int
    typical: float  # the mean that the factor 1 stands for in `OWN`, or 0 on the first day
    noise: RunningQuantile  # the difference between a slot and the same one a day before
    week: Week


@inlined
def slot_at(shape: Shape, ts: float) -> int:
    """A row that is out of order by less than a day counts for the open slot."""
    slot = math.floor(ts / SLOT_SECONDS) + shape.clock
    return shape.slot if shape.slot - _SLOTS < slot < shape.slot else slot


@inlined
def add(shape: Shape, total: float, trials: float) -> None:
    shape.slot_total += total
    shape.slot_trials += trials


@kernel
def close_slot(shape: Shape, next_slot: int, is_normal: bool) -> None:
    """This may choose another broad shape."""
    total, trials = max(0.0, shape.slot_total), shape.slot_trials
    shape.slot_total = shape.slot_trials = 0.0
    if trials > 0:
        shape.unit = shape.unit or total / trials
        mean, days = total / trials / shape.week.factor, shape.slots[shape.slot % _SLOTS]
        yesterday = shape.unit * votes.decode(days[0]) if days[0] else shape.usual
        votes.track_difference(shape.noise, mean, yesterday, _NOISE_QUANTILE)
        _push(days, mean / shape.unit)
        shape.hour_total += total
        shape.hour_trials += trials
        shape.hour_position += trials * (shape.slot % SLOTS_AN_HOUR)
        for each in range(3):
            shape.hour_exposures[each] += trials * shape.broad[each]
    if next_slot // SLOTS_AN_HOUR != shape.week.hour and shape.hour_trials > 0:
        _close_hour(shape, is_normal)


@kernel
def open_slot(
    shape: Shape, slot: int, level: float, borrowed: tuple[float, float], scratch: Scratch
) -> None:
    """Set the slot's factor. `borrowed` is the experiment's, with its slack."""
    shape.slot, hour = slot, slot // SLOTS_AN_HOUR
    if hour != shape.week.hour or shape.week.factor == 0:
        week.open_hour(shape.week, hour, shape.centre > 1, shape.noise.value, scratch)
    if shape.typical == 0 and shape.hours[hour % HOURS, 0]:
        shape.typical, shape.contest.hours = level, 0.0
    own = _own_mean(shape, slot, scratch.days) if shape.typical else level
    weekly = shape.week.factor
    shape.broad[BORROWED] = borrowed[0] if weekly == 1 else weekly
    shape.broad[FLAT] = weekly
    shape.broad[OWN] = weekly * (max(LOWEST_FACTOR, own / shape.typical) if shape.typical else 1.0)
    broad = shape.broad[shape.chosen]
    shape.usual = own if shape.chosen == OWN else level * broad / weekly
    sharp, slack = _sharp_factor(shape, slot, shape.usual, scratch.days)
    shape.factor = max(LOWEST_FACTOR, broad * sharp)
    shape.slack = broad * (slack + sharp * shape.week.slack / weekly)
    if shape.chosen == OWN:
        shape.slack += _OWN_SLACK * abs(broad - 1) + max(0.0, shape.noise.value / 4 - broad)
        # A job or an edge lies somewhere between two hours that differ this much.
        step = votes.difference(shape.medians[0], shape.medians[1])
        excess = step - max(_STEEP, shape.noise.value)
        shape.slack += broad * excess if excess > 0 and shape.centre > 1 and sharp == 1 else 0.0
    elif shape.chosen == BORROWED:
        shape.slack = max(shape.slack, borrowed[1])


@kernel
def ratio_on_other_clock(shape: Shape, slots: int, shift: int, level: float, days: Votes) -> float:
    """By what factor the last `slots` would be expected higher, had the clocks moved by `shift`."""
    moved = unmoved = 0.0
    for slot in range(shape.slot - min(slots, _SLOTS - 1), shape.slot + 1):
        moved += _daily_mean(shape, slot + shift, level, days)
        unmoved += _daily_mean(shape, slot, level, days)
    return moved / unmoved if unmoved > 0 else 1.0


@inlined
def change_clock(shape: Shape, shift: int) -> None:
    shape.clock, shape.slot, shape.factor = shape.clock + shift, shape.slot + shift, 0.0


@kernel
def move_level(shape: Shape, factor: float, slots_ago: int) -> None:
    """The level has moved for good. The means from before that are brought into line."""
    shape.typical, shape.median_hour = shape.typical * factor, 0
    for slot in range(shape.slot - _SLOTS, shape.slot):
        newer = max(0, (slot - shape.slot + slots_ago) // _SLOTS + 1)
        _rescale(shape.slots[slot % _SLOTS], newer, factor)
        if slot % SLOTS_AN_HOUR == SLOTS_AN_HOUR - 1:
            _rescale(shape.hours[slot % _SLOTS // SLOTS_AN_HOUR], newer, factor)
    for each in range(3):
        shape.contest.totals[each] *= factor


@kernel
def _rescale(codes: Any, first: int, factor: float) -> None:
    for day in range(first, len(codes)):
        if codes[day]:
            codes[day] = votes.encode(votes.decode(codes[day]) * factor)


@kernel
def _push(codes: Any, ratio: float) -> None:
    for day in range(len(codes) - 1, 0, -1):
        codes[day] = codes[day - 1]
    codes[0] = votes.encode(ratio)


@kernel
def _close_hour(shape: Shape, is_normal: bool) -> None:
    mean = shape.hour_total / shape.hour_trials
    week.close_hour(shape.week, mean)
    if shape.hour_trials > shape.last_hour_trials / 4 > 0:  # and not the stub of an hour
        _push(shape.hours[shape.week.hour % HOURS], mean / shape.week.factor / shape.unit)
    shape.last_hour_trials = shape.hour_trials
    shape.centre += (shape.hour_position / shape.hour_trials - shape.centre) / 8
    if is_normal or shape.contest.hours < _YOUNG_HOURS:
        _score_hour(shape, shape.contest)
        _choose(shape, shape.contest)
    shape.hour_total = shape.hour_trials = shape.hour_position = 0.0
    for each in range(3):
        shape.hour_exposures[each] = 0.0


@inlined
def _score_hour(shape: Shape, contest: Contest) -> None:
    if contest.hours == 0:  # the own shape is new, and its level with it
        contest.exposures[OWN] = shape.hour_exposures[OWN]
        contest.totals[OWN] = shape.typical * contest.exposures[OWN]
    contest.hours = min(contest.hours + 1, _LOSS_HOURS)
    usual = shape.hour_trials * contest.totals[FLAT] / contest.exposures[FLAT]
    cap = 25 * max(contest.losses[FLAT], contest.losses[OWN]) if contest.hours > 4 else 0.0
    for each in range(3 if shape.typical else 2):
        exposure, loss = shape.hour_exposures[each], 0.0
        if contest.totals[each] > 0 and usual > 0:
            expected = exposure * contest.totals[each] / contest.exposures[each]
            loss = min(((shape.hour_total - expected) / usual) ** 2, cap or math.inf)
        contest.losses[each] += (loss - contest.losses[each]) / contest.hours
        contest.totals[each] += shape.hour_total - contest.totals[each] / _LEVEL_HOURS
        contest.exposures[each] += exposure - contest.exposures[each] / _LEVEL_HOURS


@inlined
def _choose(shape: Shape, contest: Contest) -> None:
    """A rival must do better by more than chance would in the hours that were compared. The
    experiment's shape has the other streams' word for it, so it needs less to beat a flat one."""
    best = shape.chosen
    for each in range(3 if shape.typical else 2):
        best = each if contest.losses[each] < contest.losses[best] else best
    margin = 1.0 if best == BORROWED and shape.chosen == FLAT else 3.0
    to_beat = contest.losses[shape.chosen] * math.exp(-margin / math.sqrt(contest.hours))
    if contest.hours >= 4 and contest.losses[best] < to_beat:
        shape.chosen = best


@kernel
def _own_mean(shape: Shape, slot: int, days: Votes) -> float:
    """On the line between the medians of the two nearest hours."""
    position = (slot - shape.centre) / SLOTS_AN_HOUR
    hour = math.floor(position)
    if hour != shape.median_hour:
        shape.median_hour = hour
        for side in range(2):
            shape.medians[side] = _hour_median(shape, hour + side, days)
    left, right = shape.medians[0], shape.medians[1]
    if math.isnan(left) or math.isnan(right):
        mean = right if math.isnan(left) else left
        return shape.typical if math.isnan(mean) else mean
    return left + (right - left) * (position - hour)


@kernel
def _hour_median(shape: Shape, hour: int, days: Votes) -> float:
    votes.cast_codes(days, shape.hours[hour % HOURS])
    if days.count == 0:
        return math.nan
    prior = votes.encode(shape.typical / shape.unit) if days.count % 2 == 0 else 0
    return shape.unit * votes.decode(votes.middle(days, float(prior))[0])


@kernel
def _sharp_factor(shape: Shape, slot: int, usual: float, days: Votes) -> tuple[float, float]:
    """The factor and its slack. The slot's past days vote, and so does the broad shape. In a tie,
    both outcomes pass."""
    if not (usual > 0 and shape.unit > 0):
        return 1.0, 0.0
    prior, clear = float(votes.encode(usual / shape.unit)), _CLEAR * shape.noise.value
    votes.cast(days, prior)
    votes.cast_codes(days, shape.slots[slot % _SLOTS])
    nearer, further = votes.middle(days, prior)
    near = shape.unit * votes.decode(nearer) / usual
    far = near if further == nearer else shape.unit * votes.decode(further) / usual
    is_chance = near < 1 and shape.noise.value > _THIN  # a thin slot is often empty
    factor = near if votes.difference(near, 1.0) > clear and not is_chance else 1.0
    tie = abs(far - factor) if votes.difference(far, factor) > clear else 0.0
    size = abs(factor - 1)
    return factor, tie + max(_SHARP_SLACK * size, min(factor / 4, size))


@kernel
def _daily_mean(shape: Shape, slot: int, level: float, days: Votes) -> float:
    usual = _own_mean(shape, slot, days) if shape.chosen == OWN else level
    return usual * _sharp_factor(shape, slot, usual, days)[0]
