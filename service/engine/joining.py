"""What becomes of a reward for a choice: it waits, counts, corrects a trial, or is refused."""

from msgspec import Struct

from ...kernels.jit import Direct
from ..join import windows
from ..join.early import EarlyReward
from ..join.join import Join, hash_id
from ..join.watermark import Timing
from ..refusals import Refusal
from . import acting, closing, windowed
from .events import Name
from .learner import Learner
from .records import Cursor, Output

_count_reward = Direct(windowed.count_reward)


class JoinedReward(Struct, gc=False):
    choice: Name
    ts: float
    arrival: float  # infinite in a file
    time: float  # that the watermark gave it
    value: float


def take_reward(
    join: Join,
    learner: Learner,
    timing: Timing,
    out: list[Output],
    cursor: Cursor,
    reward: JoinedReward,
) -> None:
    id_hash, ts, arrival, time = hash_id(reward.choice), reward.ts, reward.arrival, reward.time
    outcome = _count(join, learner, id_hash, ts, arrival, time, reward.value)
    if outcome == windows.COUNTS:
        if learner.alerts.reviews.are_confirming:  # that may have waited for this reward
            closing.catch_up(join, learner, timing, out)
    elif outcome == windows.NO_CHOICE:
        early = EarlyReward(id_hash, ts, arrival, reward.value, *cursor.event())
        if not join.keep_early(early, time):
            learner.counts.add("repeats")
    elif outcome == windows.CORRECTS:
        learner.counts.add("corrections")
    elif outcome == windows.REPEAT:
        learner.counts.add("repeats")
    else:
        learner.counts.add("late")
        raise Refusal("late", _why_late(outcome, reward.choice, timing))


def take_early(
    join: Join, learner: Learner, timing: Timing, out: list[Output], id_hash: int, time: float
) -> None:
    """Take the rewards that have waited for this choice."""
    for early in join.early.take(id_hash) if join.early else ():
        join.reserve(limited=False)
        outcome = _count(join, learner, id_hash, early.ts, early.arrival, time, early.reward)
        if outcome == windows.REPEAT:
            learner.counts.add("repeats")
        elif outcome != windows.COUNTS:
            why = "its choice has come, but it lies after that choice's window"
            closing.reject_unmatched(early, why, learner, out)


def _count(
    join: Join, learner: Learner, id_hash: int, ts: float, arrival: float, time: float, value: float
) -> int:
    """Returns what the join makes of the reward."""
    found = _count_reward.run(learner.parts, join.tables, id_hash, ts, arrival, time, value)
    outcome, actions, arm, missed, position = found
    if missed:
        acting.note_late_reward(learner, arm, position, missed, time)
    if actions:
        acting.act(learner, actions, arm, time)
    return outcome


def _why_late(outcome: int, choice: Name, timing: Timing) -> str:
    window = f"the {timing.window:g} s window of {choice!r}"
    if outcome == windows.AFTER_WINDOW:
        return f"late reward: its time lies after {window}"
    limit = f"the `allowed_lateness` of {timing.lateness:g} s"
    return f"late reward: {window} ended longer ago than {limit}"
