"""`auto`'s index of an arm: its rate, plus one standard deviation of how much better it may be.

An index needs no knowledge of the other arms, so the highest is a good choice among any set.
That of an arm that is not played grows with the chance that it has changed.
"""

import math

from ...kernels.jit import kernel
from ..state import PolicyTables
from . import beliefs
from .state import HYPOTHESES


@kernel
def index(policy: PolicyTables, arm: int) -> float:
    """Pulls that await feedback count as made."""
    auto, belief, variance = policy.shared[0].auto, policy.beliefs[arm], 0.0
    for h in range(HYPOTHESES):
        mean = beliefs.posterior_mean(auto, belief, h)
        n = auto.prior_n + belief.n[h] + policy.arms[arm].pending
        upside = max(0.0, mean - belief.rate)
        variance += belief.probability[h] * (upside**2 + mean * (1 - mean) / n)
    return belief.rate + math.sqrt(variance)
