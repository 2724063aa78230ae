"""Kernels of the reward join. Windows close in the order in which the choices were served."""

import math

from ...detectors.jit import Table, inlined, kernel
from ...policies.scope import patience, weigh
from ...policies.state import Bandit
from .. import limits
from .chains import REWARD, SEEN, SERVED, VOID, Log, append, entry_at, find, key_of
from .tally import (
    ALERT,
    EARLY,
    HELD_OUT,
    LATE,
    NOTHING,
    REPEAT,
    UNMATCHED,
    Books,
    Tally,
    count,
    count_served,
)

_MOST_REMEMBERED, _ID_MEMORY = limits.REMEMBERED_IDS, limits.ID_MEMORY


@kernel
def note_served(
    log: Log,
    books: Table[Books],
    bandit: Bandit,
    id_hash: int,
    time: float,
    arm: int,
    propensity: float,
    version: int,
    holdout: bool,
) -> int:
    if find(log, key_of(id_hash, SERVED)) >= 0:
        return REPEAT
    entry = append(log, key_of(id_hash, SERVED), SERVED, time, propensity)
    entry.arm, entry.version, entry.holdout = arm, version, holdout
    return count_served(books, bandit, arm)


@kernel
def note_seen(log: Log, id_hash: int, time: float) -> int:
    """For a reward by arm. HELD_OUT if a choice with the same id was in the holdout."""
    if find(log, key_of(id_hash, SEEN)) >= 0:
        return REPEAT
    append(log, key_of(id_hash, SEEN), SEEN, time, 0.0)
    served = find(log, key_of(id_hash, SERVED))
    return HELD_OUT if served >= 0 and entry_at(log, served).holdout else NOTHING


@kernel
def note_reward(log: Log, id_hash: int, time: float, reward: float, window: float) -> int:
    """Only a larger reward is written down, so a choice's newest one is its largest."""
    served, known = find(log, key_of(id_hash, SERVED)), find(log, key_of(id_hash, REWARD))
    served_at = entry_at(log, served).time if served >= 0 else time
    if served >= 0 and (served < log.marks[0].open or time - served_at > window):
        return LATE
    if _counts_for(log, known, served_at, window) and entry_at(log, known).value >= reward:
        return REPEAT
    append(log, key_of(id_hash, REWARD), REWARD, time, reward)
    return NOTHING if served >= 0 else EARLY


@inlined
def _counts_for(log: Log, reward: int, served_at: float, window: float) -> bool:
    if reward < 0:
        return False
    return entry_at(log, reward).kind == REWARD and served_at - entry_at(log, reward).time <= window


@kernel
def close_windows(
    log: Log,
    books: Table[Books],
    tallies: Table[Tally],
    bandit: Bandit,
    now: float,
    window: float,
    shift: float,
) -> int:
    """Stops early at an outcome other than NOTHING. UNMATCHED is that of entry `open - 1`."""
    marks = log.marks[0]
    while marks.open < marks.end and entry_at(log, marks.open).time + window < now:
        number, entry = marks.open, entry_at(log, marks.open)
        marks.open += 1
        if entry.kind == SERVED:
            found = find(log, key_of(entry.key, REWARD))
            reward = (
                entry_at(log, found).value if _counts_for(log, found, entry.time, window) else 0.0
            )
            current = number >= tallies[entry.arm].reset_at
            outcome = count(
                books,
                tallies,
                bandit,
                entry.arm,
                reward,
                1.0,
                entry.time - shift,
                entry.holdout,
                current,
            )
            if outcome != NOTHING:
                return outcome
        elif entry.kind == REWARD:
            served = find(log, key_of(entry.key, REWARD))
            if served < 0 or not _counts_for(log, number, entry_at(log, served).time, window):
                if find(log, entry.key) == number:  # so that no later exposure picks it up
                    append(log, entry.key, VOID, entry_at(log, marks.end - 1).time, 0.0)
                return UNMATCHED
    inquiry, quiet = bandit.core[0].inquiry, now - shift - window - books[0].ts
    if inquiry.open and quiet > patience(bandit):
        weigh(bandit, math.nan, True)
        books[0].judged = -1
        return ALERT
    return NOTHING


@kernel
def forget_ids(log: Log, now: float, window: float) -> None:
    marks = log.marks[0]
    if window == 0:
        marks.open = marks.end
    marks.first = max(marks.first, marks.open - _MOST_REMEMBERED)
    oldest = now - window - max(window, _ID_MEMORY)
    while marks.first < marks.open and entry_at(log, marks.first).time < oldest:
        marks.first += 1
