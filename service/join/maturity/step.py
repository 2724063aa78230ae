"""Maturity's interface for kernels: trials and rewards in, and early figures out."""

import math
from typing import NamedTuple

import numpy as np

from ....kernels.jit import inlined, kernel
from . import cohorts, delays, lag
from .state import MaturityTables

# What the passing of time can lead to
NOTHING, REFITTED, NEW_CUTOFF = range(3)

add_trial, oldest_is_before = cohorts.add_trial, cohorts.oldest_is_before
held_trials, remove, remove_all = cohorts.held_trials, cohorts.remove, cohorts.remove_all

_SHORTEST_CUTOFF = 300.0
_FEWEST_REWARDS = 30.0  # that a cutoff must rest on
_SHARED_ERROR = 3.0  # cohorts that share one error in the share that has come


class Figures(NamedTuple):
    """An arm's, in one cohort."""

    exposure: float
    matured: float  # the part of that whose reward has come
    reward: float
    weight: float  # what `matured` and `reward` count for, from 0 to 1


@inlined
def exists(maturity: MaturityTables) -> bool:
    return len(maturity.shared) > 0


@inlined
def count_cohorts(maturity: MaturityTables) -> int:
    return maturity.shared[0].cohorts.count if exists(maturity) else 0


@inlined
def went_into_cohort(maturity: MaturityTables, number: int) -> bool:
    """For the trial of this entry."""
    return number >= maturity.shared[0].cohorts.held_from


@kernel
def add_reward(
    maturity: MaturityTables, number: int, arm: int, served: float, delay: float, gain: float
) -> bool:
    """The trial of this entry has gained. True if it is still in a cohort."""
    if gain == 0 or not went_into_cohort(maturity, number):
        return False
    shared, cohort = maturity.shared[0], cohorts.find(maturity, number)
    delays.note(maturity, arm, delay, abs(gain))
    lag.note(shared.lag, shared.now, served, served + delay)
    if cohort != cohorts.NONE:
        maturity.arms[arm].reward[cohort] += gain
    return cohort != cohorts.NONE


@inlined
def cutoff(maturity: MaturityTables, window: float) -> float:
    """The monitor sees each trial with the reward that has happened within this delay."""
    return min(window, maturity.shared[0].cutoff or window)


@inlined
def wait(maturity: MaturityTables, window: float) -> float:
    """The age at which it does."""
    return min(window, cutoff(maturity, window) + maturity.shared[0].lag.seconds)


@inlined
def pass_time(maturity: MaturityTables, now: float, window: float) -> int:
    """The delays are fitted again after some new rewards, and at ever longer intervals of
    time. Only the second is worth new weights, since rewards call for those themselves."""
    shared = maturity.shared[0]
    if now <= shared.now:
        return NOTHING
    shared.now, is_due = now, now >= next_fit(maturity)
    if not (is_due or shared.unfitted > max(min(shared.rewards / 32, 64), len(maturity.arms) / 8)):
        return NOTHING
    if is_due:
        shared.fit_at = shared.now + shared.fit_interval
        shared.fit_interval *= 2
    delays.fit(maturity, window)
    return NEW_CUTOFF if _move_cutoff(maturity, window) else REFITTED * is_due


@inlined
def next_fit(maturity: MaturityTables) -> float:
    shared = maturity.shared[0]
    return shared.fit_at if shared.sizes and shared.cohorts.count else math.inf


@kernel
def _move_cutoff(maturity: MaturityTables, window: float) -> bool:
    """It lies at twice the upper quartile of the slowest arm's delays. The monitor starts over
    when it moves, so it stays while it is roughly right."""
    shared, before = maturity.shared[0], cutoff(maturity, window)
    if shared.rewards < _FEWEST_REWARDS:
        return False
    wanted = max(_SHORTEST_CUTOFF, 2 * delays.quantile(shared.arrived, 0.75, window))
    for row in maturity.arms:
        if row.rewards >= delays.POOLED_REWARDS and not row.is_retired:
            wanted = max(wanted, 2 * delays.quantile(row.arrived, 0.75, window))
    if wanted > 2 * before or (3 * wanted < before and _has_seen_up_to(maturity, 2 * wanted)):
        shared.cutoff = wanted
    return cutoff(maturity, window) != before


@inlined
def _has_seen_up_to(maturity: MaturityTables, delay: float) -> bool:
    """After a fit: whether enough trials are so old that such a delay would have shown."""
    at_risk = maturity.shared[0].pooled_at_risk[int(delays.place_of(delay))]
    return at_risk >= _FEWEST_REWARDS * cohorts.size_of_rewards(maturity)


@inlined
def final_figures(maturity: MaturityTables, arm: int) -> tuple[float, float, float]:
    """The arm's trials, exposure and reward in the oldest cohort."""
    row = maturity.arms[arm]
    return np.float64(row.trials[0]), np.float64(row.exposure[0]), row.reward[0]


@inlined
def begin_figures(maturity: MaturityTables) -> None:
    delays.set_ages(maturity.shared[0])


@kernel
def figures(maturity: MaturityTables, cohort: int, arm: int, window: float) -> Figures:
    """After `begin_figures`. They weigh less the noisier they are than those of coin flips:
    rewards trickle in like a Poisson process, and the share that has come is an estimate."""
    shared, row = maturity.shared[0], maturity.arms[arm]
    exposure, age = np.float64(row.exposure[cohort]), shared.ages[cohort]
    if exposure == 0:
        return Figures(0.0, 0.0, 0.0, 0.0)
    arrived = delays.arrived_of(shared, row)
    share = delays.share_by(arrived, age, delays.place_of(window))
    if share == 0 or shared.now - shared.cohorts.time[cohort] < shared.lag.seconds:
        return Figures(exposure, 0.0, 0.0, 0.0)
    rate = min(0.9, shared.rate)
    error = share * (1 - share) / (row.rewards + delays.POOLED_REWARDS)
    error += delays.interpolation_error(arrived, age) ** 2
    dispersion = (1 - rate * share + _SHARED_ERROR * rate * exposure * error / share) / (1 - rate)
    return Figures(exposure, exposure * share, row.reward[cohort], 1 / dispersion)


@inlined
def span_of(maturity: MaturityTables, cohort: int) -> tuple[float, float]:
    """The times of its first and last trials."""
    return maturity.shared[0].cohorts.start[cohort], maturity.shared[0].cohorts.end[cohort]


@kernel
def reweigh(maturity: MaturityTables, cohort: int, factor: float) -> None:
    """The cohort's trials count for this much by their time of day, after all."""
    for row in maturity.arms:
        row.exposure[cohort] = row.trials[cohort] * factor
