"""The kernels that pass each trial from the join to the results, the monitor and the policy."""

from functools import lru_cache
from typing import Any, NamedTuple

from ...kernels.jit import inlined, kernel
from ...kernels.pinning import Pinned, unpin, write
from ...kernels.tables import Record, Table
from ...monitoring import step as monitor
from ...policies import bandit, shares
from ...policies import step as policy
from ...policies.bandit import Bandit
from ..join import windows
from ..join.windows import JoinTables, Served
from ..results import lift, totals
from ..results.lift import Groups
from ..results.totals import Total
from .definition import Range

# The kernels return the actions that Python must take, as a sum of these flags.
NOTHING = 0
SCOPE = 3  # these two bits hold the scope of an attribution that has closed
VERDICT, ALARM, SAMPLE, NEW_WEIGHTS, ONLY_CLICKS, REPEAT = (4 << n for n in range(6))
NEWS = 256  # the monitor's news is multiplied by this


class Terms(NamedTuple):
    """What the definition says of rewards."""

    lowest: float  # that is accepted
    highest: float
    origin: float  # a scaled reward is (reward − origin) / span
    span: float
    monitor_is_scaled: bool
    windowed: bool

    @staticmethod
    @lru_cache(maxsize=256)  # so that experiments share them
    def of(accepted: Range, scale: Range, monitor_scale: Range, windowed: bool) -> "Terms":
        return Terms(*accepted, scale[0], scale[1] - scale[0], monitor_scale == scale, windowed)


class Traffic(Record):
    """An experiment's running figures, over all its arms."""

    saw_zero: bool
    warned: bool  # that only clicks come
    served: float  # choices and exposures
    trials: float
    ts: float  # of the latest trial
    next_sample: float  # `trials` at which the timeline takes one


class Parts(NamedTuple):
    terms: Terms
    traffic: Table[Traffic]  # one row
    totals: Table[Total]
    groups: Table[Groups]  # one row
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
    terms, traffic = parts.terms, parts.traffic[0]
    traffic.trials, traffic.ts = traffic.trials + trials, ts
    if trials == 0:  # only a sign of life
        is_live = monitor.is_live(parts.bandit.monitor, arm)
        return NEWS * monitor.hear(parts.bandit.monitor, arm, ts) if is_live else NOTHING
    monitored, scaled = _rescale(terms, reward, trials)
    traffic.saw_zero |= reward == 0 or scaled == 0 or (trials > 1 and scaled < trials)
    totals.add(parts.totals, arm, reward, trials)
    lift.add(parts.groups[0], holdout, scaled, trials)
    if not (current and monitor.is_live(parts.bandit.monitor, arm)):
        if policy.exists(parts.bandit.policy):
            policy.settle(parts.bandit.policy, arm, trials)
        return NOTHING
    report = bandit.learn_scaled(parts.bandit, arm, monitored, scaled, trials, ts)
    actions = report.scope | VERDICT * report.retest_ended | NEWS * report.news
    if not actions:
        due = traffic.trials >= traffic.next_sample
        actions = SAMPLE if due else _periodic_actions(parts)
    return actions | ALARM * report.alarmed


@kernel
def count_served(
    pinned: Pinned[Parts],
    join: JoinTables,
    id_hash: int,
    ts: float,
    time: float,
    window: float,
    arm: int,
    propensity: float,
    version: int,
    holdout: bool,
) -> int:
    """For a choice or an exposure."""
    served = Served(arm, propensity, version, holdout)
    if not windows.note_served(join, id_hash, ts, time, window, served):
        return REPEAT
    parts = unpin(pinned)
    parts.traffic[0].served += 1
    if policy.exists(parts.bandit.policy):
        policy.serve(parts.bandit.policy, arm)
    return _periodic_actions(parts)


@kernel
def count_closed(
    pinned: Pinned[Parts], join: JoinTables, watermark: float, window: float
) -> tuple[int, int]:
    """Close windows up to the watermark, or until there are actions. Returns those, and the arm."""
    while True:
        trial = windows.close_next(join, watermark, window)
        if trial is None:
            break
        arm = trial.arm
        actions = count(pinned, arm, trial.reward, 1.0, trial.ts, trial.holdout, trial.current)
        if actions:
            return actions, arm
    parts = unpin(pinned)
    quiet = windows.seconds_without_trials(join, watermark, window)
    if monitor.is_stalled(parts.bandit.monitor, quiet):
        return bandit.conclude(parts.bandit), 0
    return NOTHING, 0


@kernel
def count_late(
    pinned: Pinned[Parts], join: JoinTables, id_hash: int, time: float, reward: float
) -> tuple[int, int, float, float]:
    """Correct a closed trial. Returns the actions, the arm, and for its monitor the trial's
    position and gain. That gain is 0 if the trial is not learnt from."""
    parts = unpin(pinned)
    trial, age, in_lift = windows.correct(join, id_hash, time, reward)
    monitored_before, before = _rescale(parts.terms, trial.reward, 1.0)
    monitored, after = _rescale(parts.terms, reward, 1.0)
    totals.add(parts.totals, trial.arm, reward - trial.reward, 0.0)
    if in_lift:
        lift.correct(parts.groups[0], trial.holdout, before, after)
    if not (trial.current and monitor.is_live(parts.bandit.monitor, trial.arm)):
        return NOTHING, trial.arm, 0.0, 0.0
    gain = monitored - monitored_before
    position = bandit.correct(parts.bandit, trial.arm, gain, after - before, age)
    return _periodic_actions(parts), trial.arm, position, gain


@kernel
def allocate(pinned: Pinned[Parts], floor: float) -> int:
    """Plan the shares of the traffic. Returns the arm that looks best."""
    parts = unpin(pinned)
    bandit.plan(parts.bandit)
    return shares.adjust(parts.bandit.policy, floor, _zeros_are_missing(parts, 2))


@inlined
def _rescale(terms: Terms, reward: float, trials: float) -> tuple[float, float]:
    """The reward as the monitor sees it, and as the policy and the lift do."""
    # A reward that has waited in a window may be from before the range was changed.
    clipped = min(terms.highest * trials, max(terms.lowest * trials, reward))
    most = (terms.highest - terms.origin) / terms.span * trials  # rounding must not pass it
    scaled = min(most, (clipped - terms.origin * trials) / terms.span)
    return scaled if terms.monitor_is_scaled else clipped, scaled


@inlined
def _periodic_actions(parts: Parts) -> int:
    traffic, tables = parts.traffic[0], parts.bandit.policy
    enough = traffic.served >= 100 and traffic.trials >= 3
    if enough and not traffic.warned and _zeros_are_missing(parts, 5):
        traffic.warned = True
        return ONLY_CLICKS
    return NEW_WEIGHTS if policy.exists(tables) and policy.weights_are_stale(tables) else NOTHING


@inlined
def _zeros_are_missing(parts: Parts, choices_per_reward: float) -> bool:
    """Without a window, zeros must be sent. Learning from the clicks alone would be wrong."""
    traffic = parts.traffic[0]
    few_rewards = traffic.served > choices_per_reward * traffic.trials
    return few_rewards and not (parts.terms.windowed or traffic.saw_zero)
