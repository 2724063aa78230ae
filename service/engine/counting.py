"""The kernels that pass trials to the results, the monitor and the policy."""

import math
from functools import lru_cache
from typing import Any, NamedTuple

from ...kernels.jit import inlined, kernel
from ...kernels.pinning import Pinned, unpin, write
from ...kernels.tables import Record, Table
from ...monitoring import step as monitor
from ...policies import bandit
from ...policies import step as policy
from ...policies.bandit import Bandit
from ..join.maturity import step as maturity
from ..join.maturity.state import MaturityTables
from ..results import step as comparison
from ..results import totals
from ..results.state import FIRST_SPLIT, HOLDOUT, POLICY, Assignment, ComparisonTables
from ..results.totals import Total
from ..timeline import step as timeline
from ..timeline.step import TimelineTables
from .definition import Range

# The kernels return the actions that Python must take, as a sum of these flags.
NOTHING = 0
SCOPE = 3  # these two bits hold the scope of an attribution that has closed
VERDICT, ALARM, NEW_WEIGHTS, NEW_CUTOFF, ONLY_CLICKS, REPEAT = (4 << n for n in range(6))
ROOM = 256  # the tables of a comparison or of the timeline are full
NEWS = 512  # the monitor's news is multiplied by this

_POINTS = 12  # at which the daily cycle is read for a cohort


class Terms(NamedTuple):
    """What the definition says of rewards."""

    lowest: float  # that is accepted
    highest: float
    origin: float  # a scaled reward is (reward − origin) / span
    span: float
    monitor_is_scaled: bool
    window: float  # 0 if there is none

    @staticmethod
    @lru_cache(maxsize=256)  # so that experiments share them
    def of(accepted: Range, scale: Range, monitor_scale: Range, window: float) -> Terms:
        return Terms(*accepted, scale[0], scale[1] - scale[0], monitor_scale == scale, window)


class Traffic(Record):
    """An experiment's running figures, over all its arms."""

    saw_zero: bool
    warned: bool  # that only clicks come
    served: float  # choices and exposures
    trials: float
    ts: float  # of the latest trial that the monitor has had


class Parts(NamedTuple):
    terms: Terms
    traffic: Table[Traffic]  # one row
    totals: Table[Total]
    results: ComparisonTables  # of the main metric
    lift: ComparisonTables
    timeline: TimelineTables
    maturity: MaturityTables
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
    unit: int,
    design: int,
) -> int:
    """For `trials` of an arm whose reward is final at once."""
    parts = unpin(pinned)
    if trials == 0:  # only a sign of life
        parts.traffic[0].ts = ts
        is_live = monitor.is_live(parts.bandit.monitor, arm)
        return NEWS * monitor.hear(parts.bandit.monitor, arm, ts) if is_live else NOTHING
    first = tally(parts, Assignment(0, arm, unit, design), reward, trials, ts, holdout, True)
    actions = learn(pinned, arm, reward, reward, trials, ts, True, True)
    actions |= NOTHING if actions & ~ALARM else first or periodic_actions(parts)
    return actions | room_needed(parts)


@inlined
def tally(
    parts: Parts,
    trial: Assignment,
    reward: float,
    trials: float,
    ts: float,
    holdout: bool,
    current: bool,
) -> int:
    """Add final trials to the totals and the lift, and to the results if they are `current`. The
    first ones ask for new weights."""
    traffic, scaled = parts.traffic[0], rescale(parts.terms, reward, trials)[1]
    actions = NOTHING if traffic.trials else NEW_WEIGHTS
    traffic.trials += trials
    traffic.saw_zero |= reward == 0 or scaled == 0 or (trials > 1 and scaled < trials)
    totals.add(parts.totals, trial.arm, reward, trials)
    squares = reward * reward if trials == 1 else _most_squares(parts.terms, reward, trials)
    if current and comparison.exists(parts.results):
        comparison.add_trials(parts.results, trial, ts, trials, reward, squares)
    if comparison.exists(parts.lift):
        comparison.add_trials(parts.lift, in_lift(trial, holdout), ts, trials, reward, squares)
    return actions


@inlined
def in_lift(trial: Assignment, holdout: bool) -> Assignment:
    return Assignment(trial.number, HOLDOUT if holdout else POLICY, trial.unit, FIRST_SPLIT)


@inlined
def room_needed(parts: Parts) -> int:
    is_full = comparison.is_full(parts.results) or comparison.is_full(parts.lift)
    return ROOM if is_full or timeline.needs_room(parts.timeline) else NOTHING


@inlined
def _most_squares(terms: Terms, reward: float, trials: float) -> float:
    """A sum hides its rewards. Their squares are largest if each lies at an end of the range."""
    low, high = terms.origin, terms.origin + terms.span
    if not low * trials <= reward <= high * trials:  # a monitor may have no range
        return math.inf
    return (low + high) * reward - low * high * trials


@kernel
def learn(
    pinned: Pinned[Parts],
    arm: int,
    seen: float,
    reward: float,
    trials: float,
    ts: float,
    current: bool,
    teach: bool,
) -> int:
    """Pass on trials that are `current`. The monitor gets the reward `seen`. The policy gets
    `reward` if it is to be taught them. The timeline gets all."""
    parts = unpin(pinned)
    parts.traffic[0].ts = ts
    if not (current and monitor.is_live(parts.bandit.monitor, arm)):
        if policy.exists(parts.bandit.policy):
            policy.settle(parts.bandit.policy, arm, trials)
        chart(parts, arm, ts, trials, reward, math.nan)
        return NOTHING
    monitored, scaled = (
        rescale(parts.terms, seen, trials)[0],
        rescale(parts.terms, reward, trials)[1],
    )
    report = bandit.learn_scaled(parts.bandit, arm, monitored, scaled, trials, ts, teach)
    normal = monitor.expected_mean(parts.bandit.monitor, arm, report.exposure / trials)
    if parts.terms.monitor_is_scaled:
        normal = parts.terms.origin + parts.terms.span * normal
    chart(parts, arm, ts, trials, reward, normal * trials + reward - seen)
    if report.new_baseline:
        _reweigh_cohorts(parts)
    actions = report.scope | VERDICT * report.retest_ended | NEWS * report.news
    return actions | ALARM * report.alarmed


@inlined
def chart(parts: Parts, arm: int, ts: float, trials: float, reward: float, expected: float) -> None:
    """Reward that is too slow for the monitor to see counts as expected."""
    if timeline.exists(parts.timeline):
        timeline.add(parts.timeline, arm, ts, trials, reward, expected)


@kernel
def _reweigh_cohorts(parts: Parts) -> None:
    """By the new daily cycle."""
    for cohort in range(maturity.count_cohorts(parts.maturity)):
        (start, end), factor = maturity.span_of(parts.maturity, cohort), 0.0
        for point in range(_POINTS):
            ts = start + (end - start) * (point + 0.5) / _POINTS
            factor += monitor.factor_at(parts.bandit.monitor, ts) / _POINTS
        maturity.reweigh(parts.maturity, cohort, factor)


@inlined
def rescale(terms: Terms, reward: float, trials: float) -> tuple[float, float]:
    """The reward as the monitor sees it, and as the policy does."""
    # A reward that has waited in a window may be from before the range was changed.
    clipped = min(terms.highest * trials, max(terms.lowest * trials, reward))
    most = (terms.highest - terms.origin) / terms.span * trials  # rounding must not pass it
    scaled = min(most, (clipped - terms.origin * trials) / terms.span)
    return scaled if terms.monitor_is_scaled else clipped, scaled


@inlined
def periodic_actions(parts: Parts) -> int:
    traffic, tables = parts.traffic[0], parts.bandit.policy
    enough = traffic.served >= 100 and traffic.trials >= 3
    if enough and not traffic.warned and zeros_are_missing(parts, 5):
        traffic.warned = True
        return ONLY_CLICKS
    return NEW_WEIGHTS if policy.exists(tables) and policy.weights_are_stale(tables) else NOTHING


@inlined
def zeros_are_missing(parts: Parts, choices_per_reward: float) -> bool:
    """Without a window, zeros must be sent. Learning from the clicks alone would be wrong."""
    traffic = parts.traffic[0]
    few_rewards = traffic.served > choices_per_reward * traffic.trials
    return few_rewards and not (parts.terms.window > 0 or traffic.saw_zero)
