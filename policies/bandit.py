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


def start(config: PolicyConfig, arms: int, seed: int | None) -> tuple[Monitor | None, Recommender]:
    """The parts of a bandit that has seen nothing, with all its arms live."""
    watching = MonitorConfig(config.detector, config.restarts_all, has_arms=True)
    monitor = Monitor(watching) if config.detector or config.is_auto else None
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
    return learn_scaled(bandit, arm, total, total, trials, ts)


@expanded
def learn_scaled(
    bandit: Bandit, arm: int, total: float, scaled: float, trials: float, ts: float
) -> Report:
    """The monitor gets `total`, and the policy gets the same reward as `scaled` to [0, 1]."""
    report = Report(trials, False, False, UNDECIDED, False, 0)
    if monitor.exists(bandit.monitor):
        report = monitor.observe(bandit.monitor, arm, total, trials, ts)
    if policy.exists(bandit.policy):
        if report.new_baseline:
            policy.note_new_baseline(bandit.policy)
        policy.learn(bandit.policy, arm, scaled, trials, report.exposure)
        if report.alarmed:
            policy.note_alarm(bandit.policy, arm)
        if report.scope != UNDECIDED:
            policy.note_scope(bandit.policy)
    return report


@inlined
def correct(bandit: Bandit, arm: int, gain: float, scaled: float, age: float) -> float:
    """The arm's trial before its last `age` ones has turned out better by `gain`, which the policy
    gets as `scaled`. Returns the trial's position in the monitor's stream."""
    if policy.exists(bandit.policy):
        policy.correct(bandit.policy, arm, scaled, age)
    return monitor.correct(bandit.monitor, arm, gain, age)


@kernel
def conclude(bandit: Bandit) -> int:
    """Settle the scope of any alarm that waits for it, on the evidence so far. Returns that."""
    scope = monitor.conclude(bandit.monitor)
    if scope != UNDECIDED and policy.exists(bandit.policy):
        policy.note_scope(bandit.policy)
    return scope


@kernel
def plan(bandit: Bandit) -> None:
    """Set the policy's weights, with the pulls that the monitor wants."""
    for arm in range(monitor.count_streams(bandit.monitor)):
        to_alarm, to_verdict, as_reference = monitor.wanted_pulls(bandit.monitor, arm)
        policy.request_pulls(bandit.policy, arm, to_alarm, to_verdict, as_reference)
    policy.plan(bandit.policy)


@inlined
def choose(bandit: Bandit) -> int:
    if policy.must_plan_to_choose(bandit.policy):
        plan(bandit)
    return policy.choose(bandit.policy)
