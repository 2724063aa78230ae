"""What becomes of a reward for a choice or a unit: it waits, counts, or is refused."""

from msgspec import Struct
from msgspec.structs import asdict

from ...kernels.jit import Direct
from ..join import windows
from ..join.early import EarlyReward
from ..join.join import Join
from ..join.units import Visit
from ..join.watermark import CLOCK_ERROR, Timing
from ..refusals import Refusal
from ..results.state import Assignment
from . import acting, closing, windowed
from .events import Name
from .learner import Learner
from .outcomes import Trial
from .records import Cursor, Output

_BEFORE_UNIT = -1  # an outcome beside those of the join: the unit was not in the test yet

_count_reward = Direct(windowed.count_reward)


class JoinedReward(Struct, gc=False):
    id_hash: int  # of its choice, or of its unit
    ts: float
    arrival: float  # infinite in a file
    reward: float
    by_unit: bool = False
    metric: str | None = None  # a further one
    own_id: int = 0  # a hash


def take_reward(
    join: Join,
    learner: Learner,
    timing: Timing,
    out: list[Output],
    cursor: Cursor,
    reward: JoinedReward,
    name: Name,
    time: float,
) -> None:
    """`name` is its choice or unit, and `time` is the one that the watermark gave it."""
    outcome = _match(join, learner, timing, reward, time, name)
    if outcome == windows.COUNTS:
        if learner.alerts.reviews.are_confirming:  # that may have waited for this reward
            closing.catch_up(join, learner, timing, out)
    elif outcome == windows.NO_CHOICE:
        source, raw = cursor.event()
        early = EarlyReward(**asdict(reward), source=source, raw=raw)
        if not join.keep_early(early, time, timing.window):
            learner.counts.add("repeats")
    elif outcome == windows.CORRECTS:
        learner.counts.add("corrections")
    elif outcome == windows.REPEAT:
        learner.counts.add("repeats")
    elif outcome == _BEFORE_UNIT:
        learner.counts.add("unmatched")
        raise Refusal("unmatched", f"unmatched reward: it lies before the first choice of {name!r}")
    else:
        learner.counts.add("late")
        raise Refusal("late", _why_late(outcome, name, reward.by_unit, timing))


def take_early(
    join: Join, learner: Learner, timing: Timing, out: list[Output], id_hash: int, time: float
) -> None:
    """Take the rewards that have waited for this choice or unit."""
    for early in join.take_early(id_hash):
        join.reserve(limited=False)
        outcome = _match(join, learner, timing, early, time)
        if outcome == windows.REPEAT:
            learner.counts.add("repeats")
        elif outcome == _BEFORE_UNIT:
            closing.reject_unmatched(early, "it lies before its unit's first choice", learner, out)
        elif outcome != windows.COUNTS:
            why = "its choice has come, but it lies after that choice's window"
            closing.reject_unmatched(early, why, learner, out)


def _match(
    join: Join,
    learner: Learner,
    timing: Timing,
    reward: JoinedReward | EarlyReward,
    time: float,
    name: Name | None = None,
) -> int:
    """Count the reward if it has a choice. Returns what the join makes of it."""
    if reward.by_unit:
        if not (visit := join.units and join.units.latest(reward.id_hash)):
            return windows.NO_CHOICE
        if reward.ts < visit.ts - CLOCK_ERROR:
            return _BEFORE_UNIT
    elif reward.metric:
        outcome, visit = join.visit(reward.id_hash, reward.ts, reward.arrival, timing.window)
        if outcome != windows.COUNTS:
            return outcome
    else:
        return _count(join, learner, reward.id_hash, reward.ts, reward.arrival, time, reward.reward)
    if reward.own_id and join.known_units().is_repeat(reward.own_id):
        return windows.REPEAT
    if reward.metric:
        _credit(learner, visit, reward, reward.metric, min(reward.ts, time), name)
        return windows.COUNTS
    outcome = _count(join, learner, visit.choice, reward.ts, reward.arrival, time, reward.reward)
    return windows.AFTER_LATENESS if outcome == windows.NO_CHOICE else outcome


def _credit(
    learner: Learner,
    visit: Visit,
    reward: JoinedReward | EarlyReward,
    metric: str,
    ts: float,
    name: Name | None,
) -> None:
    if metric not in learner.results.further:  # it has gone while the reward waited
        learner.counts.add("uncompared")
        return
    is_max, outcomes = learner.definition.metrics[metric].combine == "max", learner.outcomes
    if (
        outcomes
        and not outcomes.credit(visit.number, metric, reward.reward, is_max)
        and reward.by_unit
    ):
        arm, metrics = learner.arms.names[visit.arm] or "", {metric: reward.reward}
        outcomes.publish(
            Trial(None, str(name), arm, None, False, ts, visit.design, metrics=metrics)
        )
    trial = Assignment(visit.number, visit.arm, visit.unit or visit.choice, visit.design)
    if learner.results.further[metric].credit(trial, reward.reward, is_max):
        learner.checks.note_event(ts)
    else:
        learner.counts.add("uncompared")


def _count(
    join: Join, learner: Learner, id_hash: int, ts: float, arrival: float, time: float, value: float
) -> int:
    """Returns what the join makes of the reward."""
    found = _count_reward.run(learner.parts, join.tables, id_hash, ts, arrival, time, value)
    outcome, actions, arm, missed, position = found
    if learner.outcomes and outcome in (windows.COUNTS, windows.CORRECTS):
        learner.outcomes.reward(join.number_of(id_hash), value)
    if missed:
        acting.note_late_reward(learner, arm, position, missed, time)
    if actions:
        acting.act(learner, join, actions, arm, time)
    return outcome


def _why_late(outcome: int, name: Name, by_unit: bool, timing: Timing) -> str:
    window = f"the {timing.window:g} s window of {'the latest choice of ' * by_unit}{name!r}"
    if outcome == windows.AFTER_WINDOW:
        return f"late reward: its time lies after {window}"
    limit = f"the `allowed_lateness` of {timing.lateness:g} s"
    return f"late reward: {window} ended longer ago than {limit}"
