"""The open trials, summed into a fixed number of cohorts by the time when they were served."""

import math
from typing import Any

from ....kernels.jit import inlined, kernel
from .state import COHORTS, NEVER, MaturityTables

NONE = -1  # in place of a cohort

_TRIALS = 64  # in a new cohort, or one for each arm
_PER_WINDOW = 256  # a new cohort spans at most this fraction of the window
_BY_CHANCE = 4.0  # the χ² between two cohorts up to which their rates count as the same


@inlined
def add_trial(
    maturity: MaturityTables, number: int, arm: int, time: float, factor: float, window: float
) -> None:
    """`number` is its entry's, and `factor` is that of the time of day."""
    cohorts, arms = maturity.shared[0].cohorts, len(maturity.arms)
    last = cohorts.count - 1
    trials = cohorts.trials[last]
    # A cohort costs a pass over the arms, so one of very many arms needs some trials first.
    is_old = time - cohorts.start[last] > window / _PER_WINDOW and 16 * trials >= arms
    if last == NONE or is_old or trials >= max(_TRIALS, arms):
        last = _begin(maturity, number, time)
    cohorts.last[last], cohorts.end[last] = number, max(cohorts.end[last], time)
    cohorts.trials[last] += 1
    cohorts.time[last] += (time - cohorts.time[last]) / cohorts.trials[last]
    maturity.arms[arm].trials[last] += 1
    maturity.arms[arm].exposure[last] += factor


@inlined
def find(maturity: MaturityTables, number: int) -> int:
    """The cohort that holds this entry, or NONE."""
    cohorts = maturity.shared[0].cohorts
    cohort = cohorts.count - 1
    while cohort > NONE and cohorts.first[cohort] > number:
        cohort -= 1
    return cohort


@inlined
def oldest_is_before(maturity: MaturityTables, number: int) -> bool:
    cohorts = maturity.shared[0].cohorts
    return cohorts.count > 0 and cohorts.last[0] < number


@kernel
def held_trials(maturity: MaturityTables, arm: int) -> float:
    trials = 0.0
    for cohort in range(maturity.shared[0].cohorts.count):
        trials += maturity.arms[arm].trials[cohort]
    return trials


@kernel
def remove(maturity: MaturityTables, cohort: int) -> None:
    cohorts = maturity.shared[0].cohorts
    for values in (cohorts.first, cohorts.last):
        _close_gap(values, cohort, cohorts.count)
    for values in (cohorts.trials, cohorts.time, cohorts.start, cohorts.end):
        _close_gap(values, cohort, cohorts.count)
    for row in maturity.arms:
        _close_gap(row.trials, cohort, cohorts.count)
        _close_gap(row.exposure, cohort, cohorts.count)
        _close_gap(row.reward, cohort, cohorts.count)
    cohorts.count -= 1


@kernel
def remove_all(maturity: MaturityTables) -> None:
    """It is as if the trials so far had never been held."""
    cohorts = maturity.shared[0].cohorts
    while cohorts.count:
        remove(maturity, cohorts.count - 1)
    cohorts.held_from = NEVER


@kernel
def _begin(maturity: MaturityTables, number: int, time: float) -> int:
    cohorts = maturity.shared[0].cohorts
    if cohorts.count == COHORTS:
        _merge_with_next(maturity, _least_loss(maturity, time))
    new, cohorts.held_from = cohorts.count, min(cohorts.held_from, number)
    cohorts.first[new], cohorts.start[new], cohorts.end[new] = number, time, time
    cohorts.count += 1
    return new


@kernel
def _least_loss(maturity: MaturityTables, now: float) -> int:
    """The cohort that is best merged with the next: the two are short for their age, and no arm's
    rate differs between them. An arm is left soon after it falls, so its few trials since then
    must not be mixed with the many before."""
    cohorts, size = maturity.shared[0].cohorts, size_of_rewards(maturity)
    differences = maturity.shared[0].ages
    for cohort in range(COHORTS):
        differences[cohort] = _BY_CHANCE
    for row in maturity.arms:
        for cohort in range(COHORTS - 1):
            n, next_n = row.exposure[cohort], row.exposure[cohort + 1]
            reward, next_reward = row.reward[cohort], row.reward[cohort + 1]
            variance = n * next_n * (abs(reward) + abs(next_reward)) * size
            if variance > 0:
                square = (reward * next_n - next_reward * n) ** 2 / variance
                differences[cohort] = max(differences[cohort], square)
    best, least, later_trials = 0, math.inf, 1.0
    for cohort in range(COHORTS - 2, -1, -1):
        span, age = cohorts.end[cohort + 1] - cohorts.start[cohort], now - cohorts.end[cohort + 1]
        trials = cohorts.trials[cohort] + cohorts.trials[cohort + 1]
        length = span / (1 + abs(age)) + trials / later_trials  # many trials may share one time
        loss = length * (differences[cohort] / _BY_CHANCE) ** 2
        if loss < least:
            best, least = cohort, loss
        later_trials += cohorts.trials[cohort + 1]
    return best


@kernel
def _merge_with_next(maturity: MaturityTables, cohort: int) -> None:
    cohorts, next = maturity.shared[0].cohorts, cohort + 1
    cohorts.trials[cohort] += cohorts.trials[next]
    share = cohorts.trials[next] / cohorts.trials[cohort]
    cohorts.time[cohort] += share * (cohorts.time[next] - cohorts.time[cohort])
    cohorts.last[cohort] = cohorts.last[next]
    cohorts.end[cohort] = max(cohorts.end[cohort], cohorts.end[next])
    for row in maturity.arms:
        row.trials[cohort] += row.trials[next]
        row.exposure[cohort] += row.exposure[next]
        row.reward[cohort] += row.reward[next]
    remove(maturity, next)


@inlined
def size_of_rewards(maturity: MaturityTables) -> float:
    """The mean one, by which a sum of rewards becomes a count."""
    shared = maturity.shared[0]
    return shared.sizes / shared.gains if shared.gains else 1.0


@inlined
def _close_gap(values: Any, gap: int, count: int) -> None:
    for index in range(gap, count - 1):
        values[index] = values[index + 1]
    values[count - 1] = 0
