"""Pulls that ignore the index, so that a change in a poor arm is seen too."""

from ...kernels import sampling
from ...kernels.jit import inlined, kernel
from ..state import PolicyTables
from .state import IN_TURN


@inlined
def forced_arm(policy: PolicyTables) -> int:
    """The arm that this pull must explore, or -1."""
    tuning, shared = policy.settings[0].tuning, policy.shared[0]
    if tuning.explore == 0:
        return -1
    if tuning.exploration == IN_TURN:
        turn = shared.chosen % int(min(shared.live / tuning.explore, 2.0**62))
        rank = (turn + shared.published.rotation) % shared.live
        return _live_arm(policy, rank) if turn < shared.live else -1
    if sampling.uniform(shared.random) < tuning.explore:
        return _live_arm(policy, int(sampling.uniform(shared.random) * shared.live))
    return -1


@kernel
def _live_arm(policy: PolicyTables, rank: int) -> int:
    for arm in range(len(policy.arms)):
        rank -= policy.arms[arm].live
        if rank < 0:
            return arm
    return -1
