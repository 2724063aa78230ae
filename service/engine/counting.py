"""The kernels that pass each trial from the join to the results, the monitor and the policy."""

from typing import Any, NamedTuple

from ...kernels.jit import inlined, kernel
from ...kernels.pinning import Pinned, unpin, write
from ...kernels.tables import Record, Table
from ...monitoring import step as monitor
from ...policies import bandit, shares
from ...policies import step as policy
from ...policies.bandit import Bandit
from ...policies.step import PolicyTables
from ..join import windows
from ..join.windows import JoinTables
from ..results import lift, totals
from ..results.lift import Groups
from ..results.totals import Total

# The kernels return what Python must do next, as a sum of these flags.
NOTHING = 0
SCOPE = 3  # these two bits hold the scope of an attribution that has closed
VERDICT, ALARM, SAMPLE, NEW_WEIGHTS, ONLY_CLICKS, REPEAT, UNMATCHED = (4 << n for n in range(7))


class Traffic(Record):
    """An experiment's running figures, over all its arms."""

    low: float  # the parts see a reward as (reward − low) / span
    span: float
    unbounded: bool  # whether that may lie outside [0, 1]
    windowed: bool
    saw_zero: bool
    warned: bool  # that only clicks come
    served: float  # choices and exposures
    trials: float
    ts: float  # of the latest trial
    next_sample: float  # `trials` at which the timeline takes one
    groups: Groups


class Parts(NamedTuple):
    traffic: Table[Traffic]  # one row
    totals: Table[Total]
    bandit: Bandit


@kernel
def pin(parts: Parts, memory: Any) -> int:
    return write(parts, memory)


@kernel
def count(
    pinned: Pinned[Parts],
    arm: int,
    reward: float,
    trials: float,
    ts: float,
    holdout: bool,
    current: bool,
) -> int:
    """Add `trials` of an arm to the results. They are learnt from only if they are `current`."""
    parts = unpin(pinned)
    traffic = parts.traffic[0]
    traffic.trials, traffic.ts = traffic.trials + trials, ts
    scaled = (reward - traffic.low * trials) / traffic.span
    if not traffic.unbounded:  # a waiting reward may be from before the range was changed
        scaled = min(trials, max(0.0, scaled))
    traffic.saw_zero |= reward == 0 or scaled == 0 or (trials > 1 and scaled < trials)
    totals.add(parts.totals, arm, reward, trials)
    lift.add(traffic.groups, holdout, scaled, trials)
    if not (current and monitor.is_live(parts.bandit.monitor, arm)):
        if policy.exists(parts.bandit.policy):
            policy.settle(parts.bandit.policy, arm, trials)
        return NOTHING
    report = bandit.learn(parts.bandit, arm, scaled, trials, ts)
    duty = report.scope | VERDICT * report.retest_ended
    if not duty:
        due = traffic.trials >= traffic.next_sample
        duty = SAMPLE if due else _routine_duty(traffic, parts.bandit.policy)
    return duty | ALARM * report.alarmed


@kernel
def count_served(
    pinned: Pinned[Parts],
    join: JoinTables,
    id_hash: int,
    time: float,
    window: float,
    arm: int,
    propensity: float,
    version: int,
    holdout: bool,
) -> int:
    """For a choice or an exposure."""
    if not windows.note_served(join, id_hash, time, window, arm, propensity, version, holdout):
        return REPEAT
    traffic, tables = unpin(pinned).traffic[0], unpin(pinned).bandit.policy
    traffic.served += 1
    if policy.exists(tables):
        policy.serve(tables, arm)
    return _routine_duty(traffic, tables)


@kernel
def count_closed(
    pinned: Pinned[Parts], join: JoinTables, watermark: float, window: float, shift: float
) -> tuple[int, int]:
    """Close windows up to the watermark, or up to a duty. Returns that duty, and its arm."""
    while True:
        trial = windows.close_next(join, watermark, window)
        if trial is None:
            break
        if trial.arm == windows.UNMATCHED:
            return UNMATCHED, 0
        ts = trial.time - shift
        duty = count(pinned, trial.arm, trial.reward, 1.0, ts, trial.holdout, trial.current)
        if duty:
            return duty, trial.arm
    parts = unpin(pinned)
    if monitor.is_stalled(parts.bandit.monitor, watermark - shift - window - parts.traffic[0].ts):
        return bandit.conclude(parts.bandit), 0
    return NOTHING, 0


@kernel
def allocate(pinned: Pinned[Parts], floor: float) -> int:
    """Plan the shares of the traffic. Returns the arm that looks best."""
    parts = unpin(pinned)
    bandit.plan(parts.bandit)
    return shares.adjust(parts.bandit.policy, floor, _hears_only_clicks(parts.traffic[0], 2))


@inlined
def _routine_duty(traffic: Traffic, tables: PolicyTables) -> int:
    enough = traffic.served >= 100 and traffic.trials >= 3
    if enough and not traffic.warned and _hears_only_clicks(traffic, 5):
        traffic.warned = True
        return ONLY_CLICKS
    return NEW_WEIGHTS if policy.exists(tables) and policy.weights_are_stale(tables) else NOTHING


@inlined
def _hears_only_clicks(traffic: Traffic, choices_per_reward: float) -> bool:
    """Without a window, zeros must be sent. Learning from the clicks alone would be wrong."""
    few_rewards = traffic.served > choices_per_reward * traffic.trials
    return few_rewards and not (traffic.windowed or traffic.saw_zero)
