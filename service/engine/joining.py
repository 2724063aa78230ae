"""What becomes of a reward for a choice: it waits, counts, corrects a trial, or is refused."""

from msgspec import Struct

from ...kernels.jit import Direct
from ..join import windows
from ..join.early import EarlyReward
from ..join.join import Join, hash_id
from ..join.watermark import Timing
from ..refusals import Refusal
from . import closing, counting
from .events import Name
from .learner import Learner
from .records import Cursor, Output

_count_late = Direct(counting.count_late)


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
    outcome = join.note_reward(id_hash, ts, arrival, time, reward.value, timing.window)
    if outcome == windows.COUNTS:
        if learner.alerts.reviews:  # a confirmation may have waited for this reward
            closing.catch_up(join, learner, timing, out)
    elif outcome == windows.NO_CHOICE:
        early = EarlyReward(id_hash, ts, arrival, reward.value, *cursor.event())
        if not join.keep_early(early, time):
            learner.counts.add("repeats")
    elif outcome == windows.CORRECTS:
        _correct(join, learner, id_hash, time, reward.value)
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
        ts, arrival, value = early.ts, early.arrival, early.reward
        outcome = join.note_reward(id_hash, ts, arrival, time, value, timing.window)
        if outcome == windows.REPEAT:
            learner.counts.add("repeats")
        elif outcome != windows.COUNTS:
            why = "its choice has come, but it lies after that choice's window"
            closing.reject_unmatched(early, why, learner, out)


def _correct(join: Join, learner: Learner, id_hash: int, time: float, value: float) -> None:
    actions, arm, position, gain = _count_late.run(learner.parts, join.tables, id_hash, time, value)
    learner.counts.add("corrections")
    if gain:
        learner.note_late_reward(arm, position, gain, time)
    if actions:
        learner.act(actions, arm, time)


def _why_late(outcome: int, choice: Name, timing: Timing) -> str:
    window = f"the {timing.window:g} s window of {choice!r}"
    if outcome == windows.AFTER_WINDOW:
        return f"late reward: its time lies after {window}"
    limit = f"the `allowed_lateness` of {timing.lateness:g} s"
    return f"late reward: {window} ended longer ago than {limit}"
