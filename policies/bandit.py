"""A policy together with the monitor that tells it of changes. Either may be absent.

The Python API, the simulator and the engine all run these kernels.
"""

from typing import NamedTuple

from ..kernels.jit import expanded, inlined, kernel
from ..monitoring import step as monitor
from ..monitoring.config import MonitorConfig
from ..monitoring.monitor import NO_MONITOR, Monitor
from ..monitoring.step import UNDECIDED, MonitorTables, Report
from . import step as policy
from .config import PolicyConfig
from .recommender import NO_POLICY, Recommender
from .state import PolicyTables


class Bandit(NamedTuple):
    monitor: MonitorTables
    policy: PolicyTables


def tables_of(monitor: Monitor | None, recommender: Recommender | None) -> Bandit:
    return Bandit(
        monitor.tables if monitor else NO_MONITOR, recommender.tables if recommender else NO_POLICY
    )


def start(
    config: PolicyConfig, arms: int, seed: int | None, watched: bool = False
) -> tuple[Monitor | None, Recommender]:
    """The parts of a bandit that has seen nothing, with all its arms live. It has a monitor if its
    policy needs one, or if it is to be `watched` anyway."""
    watching = MonitorConfig(config.detector, config.restarts_all, has_arms=True)
    monitor = Monitor(watching) if watched or config.detector or config.is_auto else None
    recommender = Recommender.new(config, seed)
    for part in filter(None, (monitor, recommender)):
        part.grow(arms)
        part.set_live([True] * arms)
    _reset_policy(recommender.tables, arms)
    return monitor, recommender


@kernel
def _reset_policy(tables: PolicyTables, arms: int) -> None:
    for arm in range(arms):
        policy.reset(tables, arm)


@expanded
def learn(bandit: Bandit, arm: int, total: float, trials: float, ts: float) -> Report:
    """Take the summed reward of `trials` pulls. `ts` is NaN if they have no time."""
    return learn_scaled(bandit, arm, total, total, trials, ts, True)


@expanded
def learn_scaled(
    bandit: Bandit, arm: int, total: float, scaled: float, trials: float, ts: float, teach: bool
) -> Report:
    """The monitor gets `total`, and the policy gets the same reward as `scaled` to [0, 1]. Without
    `teach`, the policy has these trials from elsewhere, and hears only what the monitor finds."""
    report = Report(trials, False, False, UNDECIDED, False, 0)
    if monitor.exists(bandit.monitor):
        report = monitor.observe(bandit.monitor, arm, total, trials, ts)
    if policy.exists(bandit.policy):
        if report.new_baseline:
            policy.note_new_baseline(bandit.policy)
        policy.settle(bandit.policy, arm, trials)
        if teach:
            policy.learn(bandit.policy, arm, scaled, trials, report.exposure)
        if report.alarmed:
            policy.note_alarm(bandit.policy, arm)
        if report.scope != UNDECIDED:
            policy.note_scope(bandit.policy)
    return report


@kernel
def conclude(bandit: Bandit) -> int:
    """Settle the scope of any alarm that waits for it, on the evidence so far. Returns that."""
    scope = monitor.conclude(bandit.monitor)
    if scope != UNDECIDED and policy.exists(bandit.policy):
        policy.note_scope(bandit.policy)
    return scope


@inlined
def plan(bandit: Bandit) -> None:
    plan_on(bandit, bandit.policy)


@kernel
def plan_on(bandit: Bandit, ahead: PolicyTables) -> None:
    """Set the weights of the policy, or of its copy `ahead`, with the pulls that the monitor wants.
    That copy knows of trials that the monitor has yet to see, and those are wanted no longer."""
    for arm in range(monitor.count_streams(bandit.monitor)):
        to_alarm, to_verdict, as_reference = monitor.wanted_pulls(bandit.monitor, arm)
        known = policy.pending(bandit.policy, arm) - policy.pending(ahead, arm)
        policy.request_pulls(ahead, arm, to_alarm - known, to_verdict - known, as_reference)
    policy.plan(ahead)


@inlined
def choose(bandit: Bandit) -> int:
    if policy.must_plan_to_choose(bandit.policy):
        plan(bandit)
    return policy.choose(bandit.policy)
