"""The distribution of the delay from a choice to its reward, for all arms and for each.

Young trials can have brought only their quick rewards. So the rewards of each delay are set against
those at risk of it: the rewards, seen or still expected, of the trials that are old enough. That is
one step of EM, and each fit starts from the last.
"""

import math
from typing import Any

from ....kernels.jit import expanded, inlined, kernel
from .cohorts import size_of_rewards
from .state import BINS, Arm, MaturityTables, Shared

_PER_DOUBLING = 1.5  # bins
# Past the oldest trials, the tail is taken to fall on as it did, and at least by this factor.
_TAIL = 0.6
_TAIL_REWARDS, _TAIL_SHARE = 10.0, 0.03  # that prior weighs ten rewards, plus this share of all
POOLED_REWARDS = 20.0  # the weight of an arm's prior, which is the distribution of all arms
_MEMORY = 2000.0  # rewards of one arm, beside those of its open trials


@inlined
def place_of(delay: float) -> float:
    """In bins: the whole part is its bin, and the rest says how far into it the delay lies."""
    return 1 + _PER_DOUBLING * math.log2(delay) if delay > 1 else max(0.0, delay)


@inlined
def note(maturity: MaturityTables, arm: int, delay: float, size: float) -> None:
    shared = maturity.shared[0]
    maturity.arms[arm].delays[min(int(place_of(delay)), BINS - 1)] += size
    shared.sizes += size
    shared.gains += 1
    shared.unfitted += 1


@expanded
def arrived_of(shared: Shared, row: Arm) -> Any:
    """An arm with no rewards has the delays of all."""
    return row.arrived if row.rewards else shared.arrived


@inlined
def share_by(arrived: Any, place: float, end: float) -> float:
    """The share of reward that comes by this place. `end` is the place of the window's end."""
    if place >= end:
        return arrived[BINS - 1]
    bin = int(place)
    before = arrived[bin - 1] if bin else 0.0
    return before + (arrived[bin] - before) * _part_of_bin(place, end)


@inlined
def interpolation_error(arrived: Any, place: float) -> float:
    """By how much `share_by` may be off because a bin's rewards are not spread evenly over it."""
    bin = min(int(place), BINS - 1)
    neighbours = _mass(arrived, bin - 1) + _mass(arrived, bin + 1)
    return max(0.0, _mass(arrived, bin) - neighbours / 2) / 3


@kernel
def quantile(arrived: Any, share: float, window: float) -> float:
    """The delay, in seconds, by which this share of the reward has come. NaN if none has."""
    for bin in range(BINS):
        if arrived[bin] >= share:
            part = 1 - (arrived[bin] - share) / _mass(arrived, bin)
            place = bin + part * min(1.0, place_of(window) - bin)
            return min(window, 2 ** ((place - 1) / _PER_DOUBLING) if place > 1 else place)
    return math.nan


@kernel
def set_ages(shared: Shared) -> None:
    """Rewards are read a little after they happen, so trials are as good as a little younger."""
    cohorts = shared.cohorts
    for cohort in range(cohorts.count):
        shared.ages[cohort] = place_of(shared.now - shared.lag.seconds / 3 - cohorts.time[cohort])


@kernel
def fit(maturity: MaturityTables, window: float) -> None:
    shared, size, end = maturity.shared[0], size_of_rewards(maturity), place_of(window)
    set_ages(shared)
    _fit_all_arms(maturity, size, end)
    memory = 0.0 if window > shared.window else _MEMORY  # a shorter window hid the slow rewards
    for row in maturity.arms:
        _fit_arm(shared, row, size, end, memory)
    shared.unfitted, shared.window = 0.0, window


@kernel
def _fit_arm(shared: Shared, row: Arm, size: float, end: float, memory: float) -> None:
    """From the longest delay down: of the reward that has come by a bin's end, which part came in
    that bin? Where the arm's own trials do not tell, it is like all arms."""
    forgotten = max(0.0, _count_at_risk(shared, row, size, end) - memory * size)
    prior = POOLED_REWARDS * size
    last_fit, arrived, rewards = arrived_of(shared, row), 1.0, 0.0
    for bin in range(BINS - 1, -1, -1):
        at_risk, in_bin = shared.at_risk[bin], row.delays[bin] + prior * _mass(shared.arrived, bin)
        by_its_end = at_risk * last_fit[bin] + prior * shared.arrived[bin]
        row.arrived[bin] = arrived if shared.rewards else 0.0
        arrived *= 1 - min(1.0, in_bin / by_its_end) if by_its_end and bin <= end else 1.0
        row.delays[bin] *= 1 - forgotten / at_risk if forgotten else 1.0
        rewards += row.delays[bin] / size
    row.rewards = rewards


@kernel
def _fit_all_arms(maturity: MaturityTables, size: float, end: float) -> None:
    shared, reward, matured = maturity.shared[0], 0.0, 0.0
    for row in maturity.arms:
        own_reward, own_matured = _open_sums(shared, row, end)
        reward, matured = reward + own_reward, matured + own_matured
    shared.rate, shared.rewards = reward / size / (1 + matured) if matured else 0.0, 0.0
    for bin in range(BINS):
        shared.masses[bin] = shared.pooled_at_risk[bin] = 0.0
    for row in maturity.arms:
        _count_at_risk(shared, row, size, end)
        for bin in range(0 if row.is_retired else BINS):
            shared.masses[bin] += row.delays[bin]
            shared.pooled_at_risk[bin] += shared.at_risk[bin]
    prior, last, guess = _TAIL_REWARDS * size + _TAIL_SHARE * shared.pooled_at_risk[0], 0.0, 0.0
    for bin in range(BINS):
        shared.rewards += shared.masses[bin] / size
        mass = (shared.masses[bin] + prior * guess) / (shared.pooled_at_risk[bin] + prior)
        guess = mass * (mass / last if mass < _TAIL * last else _TAIL)
        last = shared.masses[bin] = mass
    _accumulate(shared.masses, shared.arrived, end)


@kernel
def _count_at_risk(shared: Shared, row: Arm, size: float, end: float) -> float:
    """Set `at_risk` for this arm. Returns the part that is from closed trials."""
    reward, matured = _open_sums(shared, row, end)
    rate = (reward + size) / (matured + 1 / shared.rate) if shared.rate else 0.0
    closed = -reward
    for bin in range(BINS):
        shared.at_risk[bin] = 0.0
        closed += row.delays[bin]
    for cohort in range(shared.cohorts.count):
        age = shared.ages[cohort]
        to_come = rate * row.exposure[cohort] * (1 - share_by(arrived_of(shared, row), age, end))
        expected, bin = abs(row.reward[cohort]) + to_come, int(min(age, end))
        part = _part_of_bin(age, end) if age < end else 1.0
        shared.at_risk[bin] += expected * part
        shared.at_risk[max(0, bin - 1)] += expected * (1 - part) * (bin > 0)
    older = closed = max(0.0, closed)
    for bin in range(BINS - 1, -1, -1):
        older = shared.at_risk[bin] = shared.at_risk[bin] + older
    return closed


@inlined
def _open_sums(shared: Shared, row: Arm, end: float) -> tuple[float, float]:
    """The reward of the arm's open trials, and their matured exposure."""
    reward, matured = 0.0, 0.0
    for cohort in range(shared.cohorts.count):
        reward += abs(row.reward[cohort])
        matured += row.exposure[cohort] * share_by(
            arrived_of(shared, row), shared.ages[cohort], end
        )
    return reward, matured


@inlined
def _accumulate(masses: Any, arrived: Any, end: float) -> None:
    """Over the bins in the window, so that they come to 1, or to 0 with no rewards."""
    whole, so_far = 0.0, 0.0
    for bin in range(int(end) + 1):
        whole += masses[bin]
    for bin in range(BINS):
        so_far += masses[bin] if bin <= end else 0.0
        arrived[bin] = so_far / whole if whole > 0 else 0.0


@inlined
def _part_of_bin(place: float, end: float) -> float:
    """The window cuts its last bin short."""
    return (place - int(place)) / min(1.0, end - int(place))


@inlined
def _mass(arrived: Any, bin: int) -> float:
    if not 0 <= bin < BINS:
        return 0.0
    return arrived[bin] - (arrived[bin - 1] if bin else 0.0)
