"""The time of day: a factor that all streams share, learnt from event time.

Each day's hourly rates become a few harmonics. The profile is their median over the last week,
without those that noise or real changes could explain. So a day with a real change does not bend
it, and traffic with no cycle keeps a flat one.
"""

import math
from typing import Annotated, Any

from ..kernels.jit import inlined, kernel
from ..kernels.tables import Record, Table, zero
from . import mix
from .mix import HOURS, ArmDay

HARMONICS, DAYS, KNOTS = 11, 7, 48

_FEWEST_REWARDS = 200.0  # a thinner day runs on into the next
_SIGNIFICANT = 8.0  # times the variance of a harmonic's estimate
_LOWEST_LEVEL = 0.1


class DailyCycle(Record):
    """The profile of a day, and what it is learnt from."""

    known: bool  # whether the profile is other than flat
    disturbed: bool  # whether a stream has changed on its own
    hour: int  # the latest, since the epoch
    hours: int  # passed today
    days: int
    noise: float  # the variance of one day's harmonics
    offsets: float  # sums over today's trials, of the fraction of the hour
    squared_offsets: float
    trials: Annotated[Any, ("<f8", HOURS)]
    rewards: Annotated[Any, ("<f8", HOURS)]
    waves: Annotated[Any, ("<f4", (2 * HARMONICS, DAYS))]  # cosines and sines, by day
    fitted: Annotated[Any, ("<f4", 2 * HARMONICS)]  # scratch, while the profile is fitted
    profile: Annotated[Any, ("<f4", KNOTS)]  # the factor, less 1


@inlined
def level_at(cycle: DailyCycle, ts: float) -> float:
    """What a trial counts for at this time; 1 on average."""
    if not cycle.known:
        return 1.0
    position = ts * (KNOTS / 86400)
    knot = math.floor(position)
    part = position - knot
    return 1 + cycle.profile[knot % KNOTS] * (1 - part) + cycle.profile[(knot + 1) % KNOTS] * part


@inlined
def note(
    cycle: DailyCycle, arms: Table[ArmDay], arm: int, total: float, trials: float, ts: float
) -> bool:
    """True if a day has ended, and the profile has moved so far that older evidence is off.
    `arms` may be empty."""
    time = ts / 3600
    hour = math.floor(time)
    moved = hour != cycle.hour and _advance(cycle, arms, hour)
    if len(arms):
        arms[arm].trials[hour % HOURS] += trials
        arms[arm].rewards += total
    cycle.trials[hour % HOURS] += trials
    cycle.rewards[hour % HOURS] += total
    cycle.offsets += trials * (time - hour)
    cycle.squared_offsets += trials * (time - hour) ** 2
    return moved


@kernel
def _advance(cycle: DailyCycle, arms: Table[ArmDay], hour: int) -> bool:
    """Move on to a new hour. A wild timestamp, or a long pause, counts as no time."""
    passed = hour - cycle.hour
    if -2 * HOURS <= passed < 0:
        return False
    cycle.hour = hour
    cycle.hours += passed if 0 < passed <= 2 * HOURS else 0
    if cycle.hours < HOURS or mix.sum_of(cycle.rewards) < _FEWEST_REWARDS:
        return False
    mix_variance = mix.allow_for_arms(arms, cycle.trials, cycle.rewards)
    _close_day(cycle, 0.0 if cycle.days else mix_variance)  # later days have a median to lean on
    zero(arms)
    # One day alone is believed only if no stream changed in it.
    moved = (cycle.days > 1 or not cycle.disturbed) and _fit(cycle)
    for slot in range(HOURS):
        cycle.trials[slot] = cycle.rewards[slot] = 0.0
    cycle.hours, cycle.offsets, cycle.squared_offsets = 0, 0.0, 0.0
    return moved


@kernel
def _close_day(cycle: DailyCycle, mix_variance: float) -> None:
    """Write the day down as harmonics of each hour's rate over the mean rate. They vary by
    `mix_variance` on top of their sampling noise."""
    trials, rewards = mix.sum_of(cycle.trials), mix.sum_of(cycle.rewards)
    mean, weights, variance = 0.0, 0.0, 0.0
    for slot in range(HOURS):
        weight = _weight(cycle, slot, rewards / trials)
        if weight > 0:
            mean += weight * cycle.rewards[slot] / cycle.trials[slot]
            weights += weight
            variance += weight**2 / (cycle.trials[slot] * rewards / trials)
    mean /= weights
    # Where in their hour the trials lie: at its start for hourly counts, all over it for events.
    centre = cycle.offsets / trials
    offset_variance = cycle.squared_offsets / trials - centre**2
    day = cycle.days % DAYS
    for k in range(HARMONICS):
        frequency = 2 * math.pi * (k + 1) / HOURS
        cosine = sine = 0.0
        for slot in range(HOURS):
            if cycle.trials[slot] > 0:
                excess = cycle.rewards[slot] / cycle.trials[slot] / mean - 1
                excess *= _weight(cycle, slot, rewards / trials)
                cosine += excess * math.cos(frequency * (slot + centre))
                sine += excess * math.sin(frequency * (slot + centre))
        gain = 2 / HOURS * math.exp(frequency**2 * offset_variance / 2)
        cycle.waves[2 * k, day], cycle.waves[2 * k + 1, day] = gain * cosine, gain * sine
    cycle.days += 1
    cycle.noise += (2 * variance / HOURS**2 + mix_variance - cycle.noise) / min(cycle.days, DAYS)


@inlined
def _weight(cycle: DailyCycle, slot: int, rate: float) -> float:
    """An hour counts in full once three rewards are to be expected in it."""
    return min(1.0, cycle.trials[slot] * rate / 3)


@kernel
def _fit(cycle: DailyCycle) -> bool:
    """Set the profile from the last days. True if it has moved by much more than noise."""
    days = min(cycle.days, DAYS)
    of_median = (1.4 if days > 2 else 1.0) / days  # a median is noisier than a mean
    kept, disagreement = 0.0, 0.0
    for k in range(HARMONICS):
        cosine, sine = _typical(cycle, 2 * k, days), _typical(cycle, 2 * k + 1, days)
        spread = (_spread(cycle, 2 * k, days, cosine) + _spread(cycle, 2 * k + 1, days, sine)) / 2
        excess = max(0.0, spread - 3 * cycle.noise)  # from real changes on those days
        variance, power = (cycle.noise + excess) * of_median, cosine**2 + sine**2
        gain = 1 - 2 * variance / power if power > _SIGNIFICANT * variance else 0.0
        cycle.fitted[2 * k], cycle.fitted[2 * k + 1] = gain * cosine, gain * sine
        kept, disagreement = kept + gain * power, disagreement + excess * of_median
    if kept < 4 * disagreement:  # days that differ this much agree on some harmonic by chance
        for wave in range(2 * HARMONICS):
            cycle.fitted[wave] = 0.0
    moved, size = 0.0, 0.0
    for knot in range(KNOTS):
        excess = 0.0
        for k in range(HARMONICS):
            angle = 2 * math.pi * (k + 1) * knot / KNOTS
            excess += cycle.fitted[2 * k] * math.cos(angle) + cycle.fitted[2 * k + 1] * math.sin(
                angle
            )
        excess = max(excess, _LOWEST_LEVEL - 1)
        moved += (excess - cycle.profile[knot]) ** 2 / KNOTS
        size += excess**2
        cycle.profile[knot] = excess
    cycle.known = size > 0
    return moved > 20 * cycle.noise


@kernel
def _typical(cycle: DailyCycle, wave: int, days: int) -> float:
    """The median over the days. If the two middle values differ by more than noise, it is the
    value between them that is nearest 0."""
    low, high = -math.inf, math.inf
    for day in range(days):
        value, below, above = cycle.waves[wave, day], 0, 0
        for other in range(days):
            below += cycle.waves[wave, other] < value
            above += cycle.waves[wave, other] > value
        low = max(low, value) if 2 * below < days else low
        high = min(high, value) if 2 * above < days else high
    if (high - low) ** 2 > 25 * cycle.noise:
        return min(max(0.0, low), high)
    return (low + high) / 2


@kernel
def _spread(cycle: DailyCycle, wave: int, days: int, typical: float) -> float:
    """The variance between the days, from their mean deviation. Of four days or more the oddest is
    left out, or one outage would wipe out the profile."""
    deviation, oddest = 0.0, 0.0
    for day in range(days):
        deviation += abs(cycle.waves[wave, day] - typical)
        oddest = max(oddest, abs(cycle.waves[wave, day] - typical))
    if days >= 4:
        deviation, days = deviation - oddest, days - 2  # the rest are the smaller ones
    return math.pi / 2 * (deviation / (days - 0.7)) ** 2 if days > 1 else 0.0
