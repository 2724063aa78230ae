"""Pulls that ignore the index, so that a change in a poor arm is seen too."""

from ..detectors.jit import inlined, kernel
from . import chance
from .state import IN_TURN, Bandit


@inlined
def forced_arm(bandit: Bandit) -> int:
    """The arm that this pull must explore, or -1."""
    core = bandit.core[0]
    if core.explore == 0:
        return -1
    if core.exploration == IN_TURN:
        turn = core.chosen % int(min(core.live / core.explore, 2.0**62))
        return _live_arm(bandit, (turn + core.rotation) % core.live) if turn < core.live else -1
    if chance.uniform(core) < core.explore:
        return _live_arm(bandit, int(chance.uniform(core) * core.live))
    return -1


@kernel
def _live_arm(bandit: Bandit, rank: int) -> int:
    for arm in range(len(bandit.arms)):
        rank -= bandit.arms[arm].live
        if rank < 0:
            return arm
    return -1
