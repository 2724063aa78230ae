"""The join's interface for kernels. Windows close in the order in which choices were served.

A closed window still takes rewards, as corrections, until the allowed lateness has passed too.
"""

from typing import Any, NamedTuple

import numpy as np

from ...kernels.jit import inlined, kernel
from ...kernels.tables import Record, Table
from .. import limits
from .id_log import REWARD, SEEN, SERVED, Entry, Log, append, entry_at, find, key_of

# What the join makes of a reward
COUNTS, REPEAT, HELD_OUT, NO_CHOICE, CORRECTS, AFTER_WINDOW, AFTER_LATENESS = range(7)

_MOST_REMEMBERED = limits.REMEMBERED_IDS


class ArmWindows(Record):
    """An arm's choices, counted from any start."""

    served: int
    closed: int
    final: int  # those that can get no more rewards
    reset_at: int  # the number of the first entry that its learning takes
    rewarded_at: float  # the time of the latest that had a reward before its window closed


class JoinTables(NamedTuple):
    log: Log
    arms: Table[ArmWindows]


class Served(NamedTuple):
    """A choice or an exposure. What an exposure did not say is 0."""

    arm: int
    propensity: float
    version: int
    holdout: bool


class Trial(NamedTuple):
    """A choice whose window has closed."""

    arm: int
    reward: float
    ts: float
    holdout: bool
    current: bool  # whether it was served after its arm's last reset


class Correction(NamedTuple):
    """A larger reward for a trial that has been counted."""

    trial: Trial  # as it was counted
    age: float  # the trials of its arm that have closed since
    in_lift: bool  # whether it closed after the lift last started over


@inlined
def note_served(
    join: JoinTables, id_hash: int, ts: float, time: float, window: float, served: Served
) -> bool:
    """False if its id is known."""
    if find(join.log, key_of(id_hash, SERVED)) >= 0:
        return False
    entry = append(join.log, key_of(id_hash, SERVED), SERVED, ts, time, served.propensity)
    entry.arm, entry.version, entry.holdout = served.arm, served.version, served.holdout
    if window:
        _number_trial(join, entry)
    else:
        _only_remember(join.log)
    return True


@kernel
def note_seen(log: Log, id_hash: int, ts: float, time: float) -> int:
    """For a reward by arm. HELD_OUT if a choice with the same id was in the holdout."""
    if find(log, key_of(id_hash, SEEN)) >= 0:
        return REPEAT
    append(log, key_of(id_hash, SEEN), SEEN, ts, time, 0.0)
    served = find(log, key_of(id_hash, SERVED))
    _only_remember(log)
    return HELD_OUT if served >= 0 and entry_at(log, served).holdout else COUNTS


@inlined
def _only_remember(log: Log) -> None:
    """Without a window, nothing waits."""
    bounds = log.bounds[0]
    bounds.final = bounds.open = bounds.end
    bounds.first = max(bounds.first, bounds.end - _MOST_REMEMBERED)


@kernel
def note_reward(
    join: JoinTables,
    id_hash: int,
    ts: float,
    arrival: float,
    time: float,
    reward: float,
    window: float,
) -> int:
    """Only a larger reward is written down, so a choice's newest one is its largest. If it
    CORRECTS a trial, the caller goes on with `correct`."""
    log = join.log
    served, known = find(log, key_of(id_hash, SERVED)), find(log, key_of(id_hash, REWARD))
    if served < 0:
        return NO_CHOICE
    # A reward cannot happen after it arrives, by a clock that is as fast as its choice's.
    choice = entry_at(log, served)
    if min(ts, arrival + max(0.0, choice.ts - choice.time)) - choice.ts > window:
        return AFTER_WINDOW
    if known >= 0 and entry_at(log, known).value >= reward:
        return REPEAT
    if served < log.bounds[0].open:
        return AFTER_LATENESS if served < log.bounds[0].final else CORRECTS
    append(log, key_of(id_hash, REWARD), REWARD, ts, time, reward)
    arm = join.arms[choice.arm]
    arm.rewarded_at = max(arm.rewarded_at, min(choice.ts, choice.time))
    return COUNTS


@inlined
def correct(join: JoinTables, id_hash: int, time: float, reward: float) -> Correction:
    number = find(join.log, key_of(id_hash, SERVED))
    trial = _trial(join, number)
    append(join.log, key_of(id_hash, REWARD), REWARD, time, time, reward)
    age = join.arms[trial.arm].closed - 1 - entry_at(join.log, number).trial
    return Correction(trial, float(age), number >= join.log.bounds[0].lift_from)


@inlined
def close_next(join: JoinTables, watermark: float, window: float) -> Trial | None:
    """Close the oldest window, if it ended before the watermark."""
    log, bounds = join.log, join.log.bounds[0]
    while bounds.open < bounds.end and entry_at(log, bounds.open).time + window < watermark:
        number, entry = bounds.open, entry_at(log, bounds.open)
        bounds.open += 1
        if entry.kind == SERVED:
            join.arms[entry.arm].closed += 1
            bounds.closed_at = entry.time
            return _trial(join, number)
    return None


@inlined
def seconds_without_trials(join: JoinTables, watermark: float, window: float) -> float:
    return watermark - window - join.log.bounds[0].closed_at


@inlined
def _trial(join: JoinTables, number: int) -> Trial:
    entry = entry_at(join.log, number)
    rewarded = find(join.log, key_of(entry.key, REWARD))
    reward = entry_at(join.log, rewarded).value if rewarded >= 0 else 0.0
    arm: Any = np.int64(entry.arm)
    current = number >= join.arms[arm].reset_at
    return Trial(arm, reward, min(entry.ts, entry.time), entry.holdout, current)


@kernel
def expire(
    join: JoinTables, final_to: float, now: float, window: float, lateness: float, memory: float
) -> None:
    """Make final what is past the allowed lateness at `final_to`, and forget the ids that are past
    their time `now`. The cap on remembered ids does both sooner."""
    log, bounds = join.log, join.log.bounds[0]
    oldest, least = final_to - window - lateness, bounds.open - _MOST_REMEMBERED
    while bounds.final < bounds.open:
        entry = entry_at(log, bounds.final)
        if _kept_from(entry, now, lateness) >= oldest and bounds.final >= least:
            break
        join.arms[entry.arm].final += entry.kind == SERVED
        bounds.final += 1
    bounds.first, oldest = max(bounds.first, least), now - memory
    while bounds.first < bounds.final:
        if _kept_from(entry_at(log, bounds.first), now, lateness) >= oldest:
            break
        bounds.first += 1


@kernel
def deadlines(
    log: Log, now: float, window: float, lateness: float, memory: float
) -> tuple[float, float]:
    """The times past which the next window closes, and the next entry expires."""
    bounds, closes, expires = log.bounds[0], np.inf, np.inf
    if bounds.open < bounds.end:
        closes = entry_at(log, bounds.open).time + window
    if bounds.final < bounds.open:
        expires = _kept_from(entry_at(log, bounds.final), now, lateness) + window + lateness
    if bounds.first < bounds.final:
        expires = min(expires, _kept_from(entry_at(log, bounds.first), now, lateness) + memory)
    return closes, expires


@inlined
def _kept_from(entry: Entry, now: float, lateness: float) -> float:
    """A leap that was not believed keeps its entry all the same, unless it still looks wild."""
    plausible = entry.leapt and entry.ts <= max(now, entry.time) + lateness
    return max(entry.ts, entry.time) if plausible else entry.time


@kernel
def recount(join: JoinTables) -> None:
    """After loading: the arms' counts and the trials' numbers follow from the log."""
    bounds = join.log.bounds[0]
    for row in join.arms:
        row.served = row.closed = row.final = 0
    for number in range(bounds.final, bounds.end):
        entry = entry_at(join.log, number)
        if entry.kind == SERVED:
            _number_trial(join, entry)
            join.arms[entry.arm].closed += number < bounds.open


@inlined
def _number_trial(join: JoinTables, entry: Entry) -> None:
    entry.trial = join.arms[entry.arm].served
    join.arms[entry.arm].served += 1
