"""Weights: how a policy would spread its next pulls, with no feedback in between."""

import math

from ..detectors.jit import kernel
from . import beliefs, curiosity, exp3
from .indexes import best_arm, index, pulls_to_reach
from .state import BELIEFS, EQUAL, EXP3, THOMPSON, Bandit

MOST_PULLS = 1000  # that one set of weights is planned for, with up to 100 arms
_LEAST_SHARE = 1e-4  # spread evenly, so that every live arm's propensity is above 0
_DRAWS = 64


@kernel
def plan(bandit: Bandit) -> None:
    """Set each arm's weight, and the number of pulls that the weights are good for."""
    core = bandit.core[0]
    if core.memory == BELIEFS:
        beliefs.update(bandit)
    pulls = core.due = core.unserved = _useful_life(bandit)
    for row in bandit.arms:
        row.planned = 0.0
    if core.memory == BELIEFS:
        whole = curiosity.plan(bandit, pulls)
    elif core.index == EXP3 or core.index == EQUAL:
        for row in bandit.arms:
            row.planned = row.preference if core.index == EXP3 else 1.0
        whole = exp3.preference_sum(bandit) if core.index == EXP3 else float(core.live)
    elif core.index == THOMPSON:
        whole = float(_DRAWS)
        for _ in range(_DRAWS):
            bandit.arms[best_arm(bandit)].planned += 1
    else:
        whole = _level_indexes(bandit, pulls)
    even = max(core.explore, _LEAST_SHARE)
    for row in bandit.arms:
        row.weight = (1 - even) * row.planned / whole + even / core.live if row.live else 0.0


@kernel
def _useful_life(bandit: Bandit) -> float:
    """Weights go stale once a few rewards have come, or a fair share of the evidence is new."""
    core = bandit.core[0]
    n, total, age = 0.0, 0.0, math.inf
    for row in bandit.arms:
        if row.live:
            n, total, age = n + row.n, total + row.total, min(age, core.t - row.since)
    if core.memory != BELIEFS:  # beliefs ask for new weights themselves, at any surprise
        age = min(age, core.remembered)
    pulls = max((n + 2) / (total + 1) * max(2.0, core.live / 3), age / 100)
    return math.ceil(min(pulls, MOST_PULLS * max(1.0, core.live / 100)))


@kernel
def _level_indexes(bandit: Bandit, pulls: float) -> float:
    """Pulls lower an arm's index, so they go to the arms above some level until all are down to
    it. Finds that level by bisection, and returns the sum of the planned pulls."""
    core = bandit.core[0]
    low = high = -math.inf
    for row in bandit.arms:
        if row.live:
            low = max(low, index(core, row, row.pending + pulls, low))
            high = max(high, index(core, row, row.pending + pulls / core.live, high))
    for row in bandit.arms:
        row.planned = 1.0 if row.live else 0.0
    whole = _fill(bandit, low, pulls, True)
    for _ in range(40):
        if whole < 1.01 * pulls or high - low < 1e-13:
            break
        middle = (low + high) / 2
        if _fill(bandit, middle, pulls, False) >= pulls:
            low, whole = middle, _fill(bandit, middle, pulls, True)
        else:
            high = middle
    return whole


@kernel
def _fill(bandit: Bandit, level: float, most: float, keep: bool) -> float:
    """The pulls that bring all indexes down to `level`. Levels that are kept only rise, so an
    arm that needed none before needs none now."""
    whole = 0.0
    for row in bandit.arms:
        if row.planned > 0:
            needed = min(most, pulls_to_reach(bandit.core[0], row, level))
            whole += needed
            if keep:
                row.planned = needed
    return whole
