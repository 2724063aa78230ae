"""Weights: how a policy would spread its next pulls, with no feedback in between."""

import math

from ..detectors.jit import kernel
from . import exp3
from .indexes import best_arm, index
from .state import EQUAL, EXP3, THOMPSON, Bandit

MOST_PULLS = 1000  # that one set of weights is planned for, with up to 100 arms
_LEAST_SHARE = 1e-4  # spread evenly, so that every live arm's propensity is above 0
_ROUNDS = 32


@kernel
def plan(bandit: Bandit) -> float:
    """Set each arm's weight. Returns the number of pulls that the weights are good for."""
    core = bandit.core[0]
    pulls = _useful_life(bandit)
    for row in bandit.arms:
        row.planned = 0.0
    if core.index == EXP3 or core.index == EQUAL:
        for row in bandit.arms:
            row.planned = row.preference if core.index == EXP3 else 1.0
        whole = exp3.preference_sum(bandit) if core.index == EXP3 else float(core.live)
    elif core.index == THOMPSON:
        whole = 2.0 * _ROUNDS
        for _ in range(2 * _ROUNDS):
            bandit.arms[best_arm(bandit)].planned += 1
    else:
        whole = pulls
        _level_indexes(bandit, pulls)
    even = max(core.explore, _LEAST_SHARE)
    for row in bandit.arms:
        row.weight = (1 - even) * row.planned / whole + even / core.live if row.live else 0.0
    return pulls


@kernel
def _useful_life(bandit: Bandit) -> float:
    """Weights go stale once a few rewards have come, or a fair share of the evidence is new."""
    core = bandit.core[0]
    n, total, age = 0.0, 0.0, math.inf
    for row in bandit.arms:
        if row.live:
            n, total, age = n + row.n, total + row.total, min(age, core.t - row.since)
    per_reward = (n + 2) / (total + 1)
    pulls = max(2 * per_reward, min(age, core.remembered) / 64, core.live / 4)
    return math.ceil(min(pulls, MOST_PULLS * max(1.0, core.live / 100)))


@kernel
def _level_indexes(bandit: Bandit, pulls: float) -> None:
    """Hand out the pulls in portions to the arms with the highest index, which lowers it."""
    core = bandit.core[0]
    rounds = max(_ROUNDS, core.live)
    for row in bandit.arms:
        row.index = index(core, row, row.pending, -math.inf) if row.live else -math.inf
    for _ in range(rounds):
        highest, ties = -math.inf, 0
        for row in bandit.arms:
            if row.index >= highest:
                highest, ties = row.index, ties + 1 if row.index == highest else 1
        for row in bandit.arms:
            if row.index == highest:
                row.planned += pulls / rounds / ties
                row.index = index(core, row, row.pending + row.planned, -math.inf)
