"""The join's interface for kernels. Windows close in the order in which choices were served."""

from typing import Any, NamedTuple

import numpy as np

from ...kernels.jit import inlined, kernel
from ...kernels.tables import Record, Table
from .. import limits
from .id_log import REWARD, SEEN, SERVED, VOID, Log, append, entry_at, find, key_of

# What the join makes of a reward
COUNTS, REPEAT, LATE, EARLY, HELD_OUT = range(5)

UNMATCHED = -1  # in place of an arm

_MOST_REMEMBERED, _ID_MEMORY = limits.REMEMBERED_IDS, limits.ID_MEMORY


class ArmWindows(Record):
    waiting: int  # choices in open windows
    reset_at: int  # the number of the first entry after the arm's last reset


class JoinTables(NamedTuple):
    log: Log
    arms: Table[ArmWindows]


class Trial(NamedTuple):
    """A choice whose window has closed."""

    arm: int  # or UNMATCHED, for a reward whose choice never came
    reward: float
    time: float
    holdout: bool
    current: bool  # whether it was served after its arm's last reset


@inlined
def note_served(
    join: JoinTables,
    id_hash: int,
    time: float,
    window: float,
    arm: int,
    propensity: float,
    version: int,
    holdout: bool,
) -> bool:
    """For a choice or an exposure. False if its id is known."""
    if find(join.log, key_of(id_hash, SERVED)) >= 0:
        return False
    entry = append(join.log, key_of(id_hash, SERVED), SERVED, time, propensity)
    entry.arm, entry.version, entry.holdout = arm, version, holdout
    join.arms[arm].waiting += window > 0
    return True


@kernel
def note_seen(log: Log, id_hash: int, time: float) -> int:
    """For a reward by arm. HELD_OUT if a choice with the same id was in the holdout."""
    if find(log, key_of(id_hash, SEEN)) >= 0:
        return REPEAT
    append(log, key_of(id_hash, SEEN), SEEN, time, 0.0)
    served = find(log, key_of(id_hash, SERVED))
    return HELD_OUT if served >= 0 and entry_at(log, served).holdout else COUNTS


@kernel
def note_reward(log: Log, id_hash: int, time: float, reward: float, window: float) -> int:
    """Only a larger reward is written down, so a choice's newest one is its largest."""
    served, known = find(log, key_of(id_hash, SERVED)), find(log, key_of(id_hash, REWARD))
    served_at = entry_at(log, served).time if served >= 0 else time
    if served >= 0 and (served < log.bounds[0].open or time - served_at > window):
        return LATE
    if _counts_for(log, known, served_at, window) and entry_at(log, known).value >= reward:
        return REPEAT
    append(log, key_of(id_hash, REWARD), REWARD, time, reward)
    return COUNTS if served >= 0 else EARLY


@inlined
def _counts_for(log: Log, reward: int, served_at: float, window: float) -> bool:
    if reward < 0:
        return False
    return entry_at(log, reward).kind == REWARD and served_at - entry_at(log, reward).time <= window


@inlined
def close_next(join: JoinTables, watermark: float, window: float) -> Trial | None:
    """Close the oldest window, if it ended before the watermark."""
    log, bounds = join.log, join.log.bounds[0]
    while bounds.open < bounds.end and entry_at(log, bounds.open).time + window < watermark:
        number, entry = bounds.open, entry_at(log, bounds.open)
        bounds.open += 1
        other = find(log, key_of(entry.key, REWARD))  # a choice's reward, or a reward's choice
        if entry.kind == SERVED:
            rewarded = _counts_for(log, other, entry.time, window)
            reward, arm = entry_at(log, other).value if rewarded else 0.0, join.arms[entry.arm]
            arm.waiting -= 1
            slot: Any = np.int64(entry.arm)
            return Trial(slot, reward, entry.time, entry.holdout, number >= arm.reset_at)
        matched = other >= 0 and _counts_for(log, number, entry_at(log, other).time, window)
        if entry.kind == REWARD and not matched:
            if find(log, entry.key) == number:  # so that no later exposure picks it up
                append(log, entry.key, VOID, entry_at(log, bounds.end - 1).time, 0.0)
            return Trial(UNMATCHED, entry.value, entry.time, False, False)
    return None


@kernel
def forget_ids(log: Log, watermark: float, window: float) -> None:
    bounds = log.bounds[0]
    if window == 0:
        bounds.open = bounds.end
    bounds.first = max(bounds.first, bounds.open - _MOST_REMEMBERED)
    oldest = watermark - window - max(window, _ID_MEMORY)
    while bounds.first < bounds.open and entry_at(log, bounds.first).time < oldest:
        bounds.first += 1
