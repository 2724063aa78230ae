"""The two verbs of every policy. The Python API, the simulator and the engine all run these."""

import math

from ..detectors.jit import inlined, kernel
from ..detectors.state import restart
from ..detectors.step import observe
from . import beliefs, chance, cycle, exp3, history, memory, scope
from .exploration import forced_arm
from .indexes import best_arm
from .state import BELIEFS, EXP3, UNDECIDED, Bandit
from .weights import plan

_AUDIT = 1024  # pulls


@kernel
def choose(bandit: Bandit) -> int:
    core = bandit.core[0]
    arm = _draw_by_weight(bandit) if core.memory == BELIEFS else forced_arm(bandit)
    if arm < 0:
        arm = exp3.draw(bandit) if core.index == EXP3 else best_arm(bandit)
    serve(bandit, arm)
    return arm


@inlined
def serve(bandit: Bandit, arm: int) -> None:
    """Count a pull that awaits its reward."""
    core, row = bandit.core[0], bandit.arms[arm]
    core.chosen += 1
    core.unserved -= 1
    row.pending += 1
    row.recent += 1
    if core.chosen % _AUDIT == 0:
        _write_off_lost_feedback(bandit)


@kernel
def _write_off_lost_feedback(bandit: Bandit) -> None:
    """Pulls that wait for ever would keep their arm from being explored. Feedback comes roughly
    in order, so once the recent pulls outnumber all that wait, older ones will get none."""
    recent, pending = 0.0, 0.0
    for row in bandit.arms:
        recent, pending = recent + row.recent, pending + row.pending
    if recent > 1.25 * pending:
        for row in bandit.arms:
            row.pending, row.recent = min(row.pending, row.recent), 0


@inlined
def weights_are_stale(bandit: Bandit) -> bool:
    return bandit.core[0].due <= 0 or bandit.core[0].unserved <= 0


@kernel
def learn(bandit: Bandit, arm: int, total: float, trials: float, ts: float) -> bool:
    """Take the summed reward of `trials` pulls; `ts` may be NaN. True if the arm's test alarms.
    If this has settled the scope of an alarm, `inquiry.scope` says so until the next call."""
    core, row = bandit.core[0], bandit.arms[arm]
    row.pending = max(0.0, row.pending - trials)
    core.due -= trials
    core.inquiry.scope = UNDECIDED
    if row.case.turned:
        scope.suspect(bandit, arm, ts)
    stalled = core.inquiry.open and ts - core.moments.latest > scope.patience(bandit)
    if core.watchful:
        row.test.level = 1.0 if math.isnan(ts) else _follow_time_of_day(bandit, total, trials, ts)
        scope.testify(bandit, row, total, trials * row.test.level, ts)
    if core.memory == BELIEFS:
        beliefs.note(core, row, total, trials * row.test.level)
    else:
        memory.remember(bandit, arm, total, trials)
    if core.index == EXP3:
        exp3.reinforce(bandit, arm, total, trials)
    alarm = observe(row.test, bandit.points[arm], total, trials, ts)
    if alarm:
        core.due = 0.0
        scope.suspect(bandit, arm, ts)
        memory.react_to_alarm(bandit, arm)
    if core.inquiry.open:
        scope.weigh(bandit, ts, stalled or row.case.turned)
    return alarm


@inlined
def _follow_time_of_day(bandit: Bandit, total: float, trials: float, ts: float) -> float:
    core = bandit.core[0]
    if cycle.note(core.cycle, total, trials, ts):
        _start_on_new_profile(bandit)
    return cycle.level_at(core.cycle, ts)


@kernel
def _start_on_new_profile(bandit: Bandit) -> None:
    """What was seen under the old profile would now look like a change."""
    core = bandit.core[0]
    core.inquiry.open = False
    for arm in range(len(bandit.arms)):
        restart(bandit.arms[arm].test)
        history.start_over(bandit.arms[arm].case)
    if core.memory == BELIEFS:
        beliefs.doubt_all(bandit)


@inlined
def _draw_by_weight(bandit: Bandit) -> int:
    if weights_are_stale(bandit):
        plan(bandit)
    leader = bandit.core[0].leader
    left = chance.uniform(bandit.core[0]) - bandit.arms[leader].weight
    for arm in range(len(bandit.arms) if left > 0 else 0):
        left -= bandit.arms[arm].weight if arm != leader else 0.0
        if left <= 0:
            return arm
    return leader
