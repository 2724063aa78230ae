"""The kernels for choices and their rewards, which pass through the join.

With a window, each part gets a trial when it suits that part. `auto` plans on it from the start,
through its cohort. The monitor and a published policy see it once most rewards are in. The results
count it when its window closes.
"""

import math

from ...kernels.jit import inlined, kernel
from ...kernels.pinning import Pinned, unpin
from ...monitoring import step as monitor
from ...policies import bandit
from ...policies import step as policy
from ..join import windows
from ..join.maturity import step as maturity
from ..join.windows import JoinTables, Served, Trial
from ..results import step as comparison
from ..results import totals
from ..results.state import Assignment
from . import counting
from .counting import NEW_CUTOFF, NEW_WEIGHTS, NOTHING, REPEAT, Parts, rescale


@kernel
def count_served(
    pinned: Pinned[Parts],
    join: JoinTables,
    id_hash: int,
    ts: float,
    time: float,
    arm: int,
    propensity: float,
    version: int,
    holdout: bool,
    unit: int,
    design: int,
) -> int:
    """For a choice or an exposure."""
    parts, served = unpin(pinned), Served(arm, propensity, version, holdout, unit, design)
    window = parts.terms.window
    if not windows.note_served(join, id_hash, ts, time, window, served):
        return REPEAT
    parts.traffic[0].served += 1
    if policy.exists(parts.bandit.policy):
        policy.serve(parts.bandit.policy, arm)
    if window and time > -math.inf:  # until the watermark believes a time, a trial has no age
        time = _served_at(ts, time, window)
        factor = monitor.factor_at(parts.bandit.monitor, time)
        maturity.add_trial(parts.maturity, windows.last_number(join), arm, time, factor, window)
    return counting.periodic_actions(parts)


@kernel
def count_reward(
    pinned: Pinned[Parts],
    join: JoinTables,
    id_hash: int,
    ts: float,
    arrival: float,
    time: float,
    reward: float,
) -> tuple[int, int, int, float, float]:
    """Pass a reward to each part that has had its trial.

    Returns what the join makes of it, the actions, the arm, the gain that the monitor has missed
    because the reward was read late (or 0), and the trial's position in the monitor's stream.
    """
    parts = unpin(pinned)
    terms, tables = parts.terms, parts.bandit.policy
    outcome = windows.judge_reward(join.log, id_hash, ts, arrival, reward, terms.window)
    if outcome not in (windows.COUNTS, windows.CORRECTS):
        return outcome, NOTHING, 0, 0.0, 0.0
    gain = windows.note_reward(join, id_hash, ts, arrival, time, reward)
    number, arm, before = gain.trial.number, gain.trial.arm, gain.trial.reward
    monitored_before, scaled_before = rescale(terms, before, 1.0)
    monitored, scaled = rescale(terms, reward, 1.0)
    room = _correct(parts, gain.trial, reward) if outcome == windows.CORRECTS else NOTHING
    is_timely = gain.delay <= maturity.cutoff(parts.maturity, terms.window)
    if gain.observed_since >= 0:
        slow = 0.0 if is_timely else reward - before
        counting.chart(parts, arm, gain.trial.ts, 0.0, reward - before, slow)
        room |= counting.room_needed(parts)
    if not gain.trial.current:
        return outcome, room, arm, 0.0, 0.0
    served = _served_at(gain.trial.ts, gain.served, terms.window)
    is_held = maturity.add_reward(parts.maturity, number, arm, served, gain.delay, reward - before)
    if not monitor.is_live(parts.bandit.monitor, arm):
        return outcome, room, arm, 0.0, 0.0
    if _goes_by_cohort(parts, number):
        if is_held:
            policy.note_reward(tables, arm, scaled - scaled_before)
        else:
            age = gain.served_since - maturity.held_trials(parts.maturity, arm)
            policy.correct(tables, arm, scaled - scaled_before, age)
    elif policy.exists(tables) and gain.observed_since >= 0:
        policy.correct(tables, arm, scaled - scaled_before, gain.observed_since)
    missed = position = 0.0
    if gain.observed_since >= 0:
        missed = monitored - monitored_before
        position = monitor.correct(parts.bandit.monitor, arm, missed, gain.observed_since)
        missed *= is_timely
    return outcome, room | counting.periodic_actions(parts), arm, missed, position


@kernel
def count_due(
    pinned: Pinned[Parts], join: JoinTables, watermark: float, now: float
) -> tuple[int, int, float]:
    """Observe and close trials up to the watermark, or until there are actions. Returns those,
    their arm and their time. `now` is the event time that waits for no rewards."""
    parts = unpin(pinned)
    window = parts.terms.window
    news = maturity.pass_time(parts.maturity, now, window)
    if news:
        return NEW_CUTOFF if news == maturity.NEW_CUTOFF else NEW_WEIGHTS, 0, now
    wait = maturity.wait(parts.maturity, window)
    while True:
        observes, closes = windows.due_times(join.log, wait, window)
        if not min(observes, closes) < watermark:
            break
        is_observed = observes <= closes
        trial = windows.observe_next(join) if is_observed else windows.close_next(join)
        if trial is not None:
            actions = _observe(pinned, join, trial) if is_observed else _close(parts, trial)
            if actions:
                return actions, trial.arm, trial.ts + (wait if is_observed else window)
    quiet = windows.seconds_without_trials(join, watermark, wait)
    if monitor.is_stalled(parts.bandit.monitor, quiet):
        return bandit.conclude(parts.bandit), 0, parts.traffic[0].ts + wait
    return NOTHING, 0, now


@kernel
def hand_over(pinned: Pinned[Parts], observed: int) -> None:
    """Before another kind of policy takes over. It gets the trials from entry `observed` on one by
    one, so the present policy must have those before."""
    parts = unpin(pinned)
    _teach_cohorts(parts, observed)
    if policy.plans_ahead(parts.bandit.policy):
        policy.end_period(parts.bandit.policy)
    maturity.remove_all(parts.maturity)


@inlined
def _observe(pinned: Pinned[Parts], join: JoinTables, trial: Trial) -> int:
    parts = unpin(pinned)
    seen = windows.reward_within(join, trial, maturity.cutoff(parts.maturity, parts.terms.window))
    teach, arm = not _goes_by_cohort(parts, trial.number), trial.arm
    actions = counting.learn(pinned, arm, seen, trial.reward, 1.0, trial.ts, trial.current, teach)
    if seen != trial.reward and trial.current:
        unseen = rescale(parts.terms, trial.reward, 1.0)[0] - rescale(parts.terms, seen, 1.0)[0]
        monitor.correct(parts.bandit.monitor, arm, unseen, 0.0)
    return counting.room_needed(parts) | (actions or counting.periodic_actions(parts))


@inlined
def _close(parts: Parts, trial: Trial) -> int:
    first = counting.tally(
        parts, _assignment(trial), trial.reward, 1.0, trial.ts, trial.holdout, trial.current
    )
    if maturity.oldest_is_before(parts.maturity, trial.number + 1):
        _teach_cohorts(parts, trial.number + 1)
    return counting.room_needed(parts) | (first or counting.periodic_actions(parts))


@inlined
def _correct(parts: Parts, trial: Trial, reward: float) -> int:
    """A trial that has closed has a larger reward after all."""
    totals.add(parts.totals, trial.arm, reward - trial.reward, 0.0)
    if trial.current and comparison.exists(parts.results):
        comparison.correct(parts.results, _assignment(trial), trial.reward, reward)
    if comparison.exists(parts.lift):
        held = counting.in_lift(_assignment(trial), trial.holdout)
        comparison.correct(parts.lift, held, trial.reward, reward)
    return counting.room_needed(parts)


@inlined
def _assignment(trial: Trial) -> Assignment:
    return Assignment(trial.number, trial.arm, trial.unit, trial.design)


@kernel
def _teach_cohorts(parts: Parts, end: int) -> None:
    """The cohorts before this entry are final."""
    tables = parts.bandit.policy
    while maturity.oldest_is_before(parts.maturity, end):
        for arm in range(len(parts.maturity.arms) if policy.plans_ahead(tables) else 0):
            trials, exposure, reward = maturity.final_figures(parts.maturity, arm)
            if trials and monitor.is_live(parts.bandit.monitor, arm):
                policy.learn(tables, arm, rescale(parts.terms, reward, trials)[1], trials, exposure)
        maturity.remove(parts.maturity, 0)
    if policy.plans_ahead(tables) and not maturity.count_cohorts(parts.maturity):
        policy.end_early(tables)


@inlined
def _served_at(ts: float, time: float, window: float) -> float:
    """An exposure that is read late has its true age, as far as that is plausible."""
    return max(min(ts, time), time - window)


@inlined
def _goes_by_cohort(parts: Parts, number: int) -> bool:
    """Whether the policy gets the trial of this entry through its cohort."""
    return policy.plans_ahead(parts.bandit.policy) and maturity.went_into_cohort(
        parts.maturity, number
    )
