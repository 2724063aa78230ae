"""EXP3 and EXP3.S (Auer and others, 2002), which keep preferences where others keep means."""

import math

from ...kernels import sampling
from ...kernels.jit import kernel
from ..state import PolicyTables

_LEAST = 1e-200  # a preference stays above this, so that it cannot underflow


@kernel
def reinforce(policy: PolicyTables, arm: int, total: float, trials: float) -> None:
    tuning, live, played = policy.settings[0].tuning, policy.shared[0].live, policy.arms[arm]
    whole = preference_sum(policy)
    propensity = (1 - tuning.explore) * played.preference / whole + tuning.explore / live
    played.preference *= math.exp(min(400.0, tuning.explore * total / propensity / live))
    handed_out = math.e * tuning.sharing * trials / live * whole
    whole = preference_sum(policy) + handed_out * live
    for row in policy.arms:
        if row.live:
            row.preference = max(_LEAST, (row.preference + handed_out) / whole)


@kernel
def draw(policy: PolicyTables) -> int:
    """An arm, in proportion to the preferences."""
    left, drawn = sampling.uniform(policy.shared[0].random) * preference_sum(policy), -1
    for arm in range(len(policy.arms)):
        if policy.arms[arm].live and left >= 0:
            left, drawn = left - policy.arms[arm].preference, arm
    return drawn


@kernel
def preference_sum(policy: PolicyTables) -> float:
    whole = 0.0
    for row in policy.arms:
        if row.live:
            whole += row.preference
    return whole
