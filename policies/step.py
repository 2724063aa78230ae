"""The two verbs of every policy. The Python API, the simulator and the engine all run these."""

from ..detectors.jit import kernel
from ..detectors.step import observe
from . import exp3, memory
from .exploration import forced_arm
from .indexes import best_arm
from .state import EXP3, Bandit


@kernel
def choose(bandit: Bandit) -> int:
    core = bandit.core[0]
    arm = forced_arm(bandit)
    if arm < 0:
        arm = exp3.draw(bandit) if core.index == EXP3 else best_arm(bandit)
    core.chosen += 1
    bandit.arms[arm].pending += 1
    return arm


@kernel
def learn(bandit: Bandit, arm: int, total: float, trials: float, ts: float) -> bool:
    """Take the summed reward of `trials` pulls. True if the arm's test alarms."""
    row = bandit.arms[arm]
    row.pending = max(0.0, row.pending - trials)
    memory.remember(bandit, arm, total, trials)
    if bandit.core[0].index == EXP3:
        exp3.reinforce(bandit, arm, total, trials)
    alarm = observe(row.test, bandit.points[arm], total, trials, ts)
    if alarm:
        memory.react_to_alarm(bandit, arm)
    return alarm
