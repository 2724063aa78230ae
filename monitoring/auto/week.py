"""The weekly shape: how each hour of the week differs from that hour on the days around it.

Each past hour is set against the median of its own week, so growth and lasting steps cancel.
"""

import math
from typing import Annotated, Any

from ...kernels.jit import inlined, kernel
from ...kernels.tables import Record
from . import votes
from .votes import RunningQuantile, Scratch, Votes

WEEKS, HOURS = 3, 24
LOWEST_FACTOR = 0.02

_AROUND = 3  # days, or hours, on each side
_DAYS = 7 * WEEKS + _AROUND + 2
_NOISE_QUANTILE = 0.65  # below 5/7, so that the weekend's own two steps are not in it
_CLEAR, _CLEAR_FOR_HOURS = 3.0, 1.1  # times the noise, for one hour and for seven together


class Estimate(Record):
    factor: float
    slack: float  # by how much it may be off


class Week(Record):
    hour: int  # the open one, since the epoch
    factor: float  # for that hour, or 0 before the first
    slack: float
    this: Estimate  # the same, before the neighbouring hours add to the slack
    next: Estimate
    ratios: Annotated[Any, ("<f4", (WEEKS, 2 * _AROUND + 1))]  # of past weeks, around the next hour
    unit: float
    means: Annotated[Any, ("<i2", (_DAYS, HOURS))]  # as ratios to `unit`
    day_of: Annotated[Any, ("<i4", _DAYS)]  # each row's, since the epoch
    noise: RunningQuantile  # the difference between an hour and the same one a day before


@kernel
def close_hour(week: Week, mean: float) -> None:
    day = week.hour // HOURS
    if week.day_of[day % _DAYS] != day:
        week.day_of[day % _DAYS] = day
        for hour in range(HOURS):
            week.means[day % _DAYS, hour] = 0
    week.unit = week.unit or mean
    week.means[day % _DAYS, week.hour % HOURS] = votes.encode(mean / week.unit)
    yesterday = _code(week, week.hour - HOURS)
    if yesterday:
        before = week.unit * votes.decode(yesterday)
        votes.track_difference(week.noise, mean, before, _NOISE_QUANTILE)


@kernel
def open_hour(week: Week, hour: int, is_dense: bool, noise: float, scratch: Scratch) -> None:
    """Set the hour's factor. A stream `is_dense` if it has rows all through an hour. A single
    hour's difference must stand out from `noise`, too. Where that is 0, as for many streams
    together, even an unclear first week gives slack."""
    follows, this, next = hour == week.hour + 1 and week.factor > 0, week.this, week.next
    last_factor, last_slack = this.factor, this.slack
    for ahead in range(1 if follows else -2 * _AROUND, 2):
        _slide(week, hour + ahead, scratch.days)
        if ahead >= 0:
            this.factor, this.slack = next.factor, next.slack
            next.factor, next.slack = _estimate(week, noise, scratch)
    week.hour, week.factor, week.slack = hour, max(this.factor, LOWEST_FACTOR), this.slack
    if follows and is_dense:  # a weekend may begin within an hour
        backward = abs(this.factor - last_factor) + last_slack
        week.slack = max(this.slack, backward, abs(this.factor - next.factor) + next.slack)


@kernel
def _slide(week: Week, hour: int, days: Votes) -> None:
    """Move `ratios` on by one hour, so that they lie around this one."""
    for ago in range(WEEKS):
        for place in range(2 * _AROUND):
            week.ratios[ago, place] = week.ratios[ago, place + 1]
        then = hour + _AROUND - (ago + 1) * 7 * HOURS
        week.ratios[ago, 2 * _AROUND] = _against_its_week(week, then, days)


@kernel
def _estimate(week: Week, noise: float, scratch: Scratch) -> tuple[float, float]:
    for ago in range(WEEKS):
        for place in range(2 * _AROUND + 1):
            ratio = float(week.ratios[ago, place])
            if not math.isnan(ratio):
                votes.cast(scratch.hours, ratio)
                if place == _AROUND:
                    votes.cast(scratch.sharp, ratio)
        if scratch.hours.count:
            votes.cast(scratch.broad, votes.middle(scratch.hours, 1.0)[0])
    weeks, first_week = scratch.broad.count, scratch.broad.values[0]
    broad = _agreed(
        scratch.broad, 1.0, _CLEAR_FOR_HOURS * week.noise.value / math.sqrt(max(1, weeks - 1))
    )
    if weeks == 1:  # it may have been an accident, so both outcomes pass
        scratch.sharp.count = 0
        doubt = abs(first_week - 1) if broad == 1 and noise == 0 else 0.6 * abs(broad - 1)
        return (1 + broad) / 2, doubt
    return _agreed(scratch.sharp, broad, max(noise, _CLEAR * week.noise.value)), abs(broad - 1) / 8


@kernel
def _agreed(weeks: Votes, prior: float, clear: float) -> float:
    """The weeks' median, if it clearly differs from the prior. The prior settles a tie."""
    if weeks.count == 2:
        votes.cast(weeks, prior)
    median = votes.middle(weeks, prior)[0]
    return median if votes.difference(median, prior) > clear else prior


@kernel
def _against_its_week(week: Week, hour: int, days: Votes) -> float:
    """Where earlier days are missing, later ones make up the week."""
    own = _code(week, hour)
    if own == 0:
        return math.nan
    for offset in range(-_AROUND, 7):
        code = _code(week, hour + offset * HOURS) if days.count < 7 else 0
        if code:
            votes.cast(days, float(code))
    typical = votes.decode(votes.middle(days, float(own))[0])
    return votes.decode(own) / typical if typical > 0 else math.nan


@inlined
def _code(week: Week, hour: int) -> int:
    day = hour // HOURS
    return week.means[day % _DAYS, hour % HOURS] if week.day_of[day % _DAYS] == day else 0
