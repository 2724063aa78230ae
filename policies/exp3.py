"""EXP3 and EXP3.S (Auer and others, 2002), which keep preferences where others keep means."""

import math

from ..detectors.jit import kernel
from . import chance
from .state import Bandit

_LEAST = 1e-200  # a preference stays above this, so that it cannot underflow


@kernel
def reinforce(bandit: Bandit, arm: int, total: float, trials: float) -> None:
    core, played = bandit.core[0], bandit.arms[arm]
    whole = preference_sum(bandit)
    propensity = (1 - core.explore) * played.preference / whole + core.explore / core.live
    played.preference *= math.exp(min(400.0, core.explore * total / propensity / core.live))
    shared = math.e * core.sharing * trials / core.live * whole
    whole = preference_sum(bandit) + shared * core.live
    for row in bandit.arms:
        if row.live:
            row.preference = max(_LEAST, (row.preference + shared) / whole)


@kernel
def draw(bandit: Bandit) -> int:
    """An arm, in proportion to the preferences."""
    left, drawn = chance.uniform(bandit.core[0]) * preference_sum(bandit), -1
    for arm in range(len(bandit.arms)):
        if bandit.arms[arm].live and left >= 0:
            left, drawn = left - bandit.arms[arm].preference, arm
    return drawn


@kernel
def preference_sum(bandit: Bandit) -> float:
    whole = 0.0
    for row in bandit.arms:
        if row.live:
            whole += row.preference
    return whole
