"""`auto`'s index of an arm: the best rate against which it would still be explored.

Like the Gittins index, it needs no knowledge of the other arms. So the highest index is the right
choice among any set of them.
"""

import math

from ...kernels.jit import kernel
from ..state import PolicyTables
from . import beliefs, exploration

_NEXT_PULLS = 0.25  # of a plan's pulls: the first of a ranking gets many, and must be worth them
_NARROWEST, _STEPS = 1e-3, 7


@kernel
def index(policy: PolicyTables, arm: int) -> float:
    shared, constants, belief = policy.shared[0], policy.settings[0].constants, policy.beliefs[arm]
    lifetime = constants.lifetime * beliefs.age(policy)
    pulls = policy.arms[arm].pending + _NEXT_PULLS * shared.pulls_left
    # Bisect the logarithm of the index's lead over the arm's rate.
    high = min(0.99 * (1 - belief.rate), 3 * max(belief.rate, shared.auto.typical))
    low = _NARROWEST * high
    for _ in range(_STEPS):
        middle = math.sqrt(low * high)
        rival = belief.rate + middle
        if exploration.worth_pulling(constants, shared.auto, belief, rival, lifetime) > pulls:
            low = middle
        else:
            high = middle
    return belief.rate + math.sqrt(low * high)
