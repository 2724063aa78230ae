"""The join's interface for kernels. Windows close in the order in which choices were served.

Each trial comes out twice: early, for the monitor, and when its window closes. A closed window
still takes rewards, as corrections, until the allowed lateness has passed too.
"""

from typing import Any, NamedTuple

import numpy as np

from ...kernels.jit import inlined, kernel
from ...kernels.keyed_log import entry_at, find, find_before
from ...kernels.tables import Record, Table
from .. import limits
from .id_log import EARLY, REWARD, SEEN, SERVED, Entry, IdLog, append, key_of

# What the join makes of a reward
COUNTS, REPEAT, NO_CHOICE, CORRECTS, AFTER_WINDOW, AFTER_LATENESS = range(6)

_MOST_REMEMBERED = limits.REMEMBERED_IDS


class ArmWindows(Record):
    """An arm's choices, counted from any start."""

    served: int
    observed: int
    closed: int
    final: int  # those that can get no more rewards
    reset_at: int  # the number of the first entry that its learning takes
    rewarded_at: float  # the time of the latest that had a reward before it was observed
    open_reward: float  # so far, of those in open windows


class JoinTables(NamedTuple):
    log: IdLog
    arms: Table[ArmWindows]


class Served(NamedTuple):
    """A choice or an exposure. What an exposure did not say is 0."""

    arm: int
    propensity: float
    version: int
    holdout: bool
    unit: int  # a hash
    design: int


class Trial(NamedTuple):
    """A choice, with its reward."""

    number: int  # of its entry
    arm: int
    reward: float
    ts: float
    holdout: bool
    current: bool  # whether it was served after its arm's last reset
    unit: int
    design: int


class Gain(NamedTuple):
    """A larger reward for a trial."""

    trial: Trial  # as it was before
    served: float  # its time, by the watermark
    delay: float  # of the reward
    served_since: float  # trials of its arm
    observed_since: float  # likewise; below 0 if it has yet to be observed itself


@inlined
def note_served(
    join: JoinTables, id_hash: int, ts: float, time: float, window: float, served: Served
) -> bool:
    """False if its id is known."""
    if find(join.log, key_of(id_hash, SERVED)) >= 0:
        return False
    entry = append(join.log, key_of(id_hash, SERVED), SERVED, ts, time, served.propensity)
    entry.arm, entry.version, entry.holdout = served.arm, served.version, served.holdout
    entry.unit, entry.design = served.unit, served.design
    if window:
        _number_trial(join, entry)
    else:
        _only_remember(join.log)
    return True


@kernel
def note_seen(log: IdLog, id_hash: int, ts: float, time: float) -> tuple[bool, bool, int, int]:
    """For a reward by arm. Returns whether it is a repeat; and the holdout, unit and design of the
    choice with the same id. The design is -1 if there is none."""
    if find(log, key_of(id_hash, SEEN)) >= 0:
        return True, False, 0, -1
    append(log, key_of(id_hash, SEEN), SEEN, ts, time, 0.0)
    served = find(log, key_of(id_hash, SERVED))
    _only_remember(log)
    if served < 0:
        return False, False, 0, -1
    entry = entry_at(log, served)
    return False, entry.holdout, entry.unit, int(entry.design)


@kernel
def note_early(log: IdLog, id_hash: int, ts: float, time: float, window: float) -> int:
    """For a reward that waits for its choice or unit. Returns the number of its entry."""
    append(log, key_of(id_hash, EARLY), EARLY, ts, time, 0.0)
    if not window:
        _only_remember(log)
    return log.bounds[0].end - 1


@kernel
def find_visit(
    log: IdLog, id_hash: int, ts: float, arrival: float, window: float
) -> tuple[int, int, int, int, int]:
    """For a further metric. Returns whether it COUNTS; and the choice's number, arm, design and
    unit."""
    number = find(log, key_of(id_hash, SERVED))
    if number < 0:
        return NO_CHOICE, 0, 0, 0, 0
    entry = entry_at(log, number)
    outcome = AFTER_WINDOW if 0 < window < _delay(entry, ts, arrival) else COUNTS
    return outcome, number, int(entry.arm), int(entry.design), entry.unit


@inlined
def _only_remember(log: IdLog) -> None:
    """Without a window, nothing waits."""
    bounds = log.bounds[0]
    bounds.final = bounds.open = bounds.observed = bounds.end
    bounds.first = max(bounds.first, bounds.end - _MOST_REMEMBERED)


@inlined
def judge_reward(
    log: IdLog, id_hash: int, ts: float, arrival: float, reward: float, window: float
) -> int:
    """If it COUNTS or CORRECTS a trial, the caller goes on with `note_reward`."""
    served, known = find(log, key_of(id_hash, SERVED)), find(log, key_of(id_hash, REWARD))
    if served < 0:
        return NO_CHOICE
    if _delay(entry_at(log, served), ts, arrival) > window:
        return AFTER_WINDOW
    if known >= 0 and entry_at(log, known).value >= reward:
        return REPEAT
    if served < log.bounds[0].open:
        return AFTER_LATENESS if served < log.bounds[0].final else CORRECTS
    return COUNTS


@inlined
def note_reward(
    join: JoinTables, id_hash: int, ts: float, arrival: float, time: float, reward: float
) -> Gain:
    """Only a larger reward is written down, so a choice's newest one is its largest."""
    bounds, number = join.log.bounds[0], find(join.log, key_of(id_hash, SERVED))
    trial, choice = _trial(join, number), entry_at(join.log, number)
    arm, delay = join.arms[trial.arm], _delay(choice, ts, arrival)
    append(join.log, key_of(id_hash, REWARD), REWARD, choice.ts + delay, time, reward)
    if number >= bounds.observed:
        arm.rewarded_at = max(arm.rewarded_at, trial.ts)
    if number >= bounds.open:
        arm.open_reward += reward - trial.reward
    served, observed = float(arm.served - 1 - choice.trial), float(arm.observed - 1 - choice.trial)
    return Gain(trial, choice.time, delay, served, observed)


@inlined
def _delay(choice: Entry, ts: float, arrival: float) -> float:
    """A reward cannot happen after it arrives, by a clock that is as fast as its choice's."""
    return max(0.0, min(ts, arrival + max(0.0, choice.ts - choice.time)) - choice.ts)


@inlined
def due_times(log: IdLog, wait: float, window: float) -> tuple[float, float]:
    """The times past which the next entry is observed, and the next one closes."""
    bounds = log.bounds[0]
    observes = entry_at(log, bounds.observed).time if bounds.observed < bounds.end else np.inf
    closes = entry_at(log, bounds.open).time if bounds.open < bounds.observed else np.inf
    return observes + wait, closes + window


@inlined
def observe_next(join: JoinTables) -> Trial | None:
    """The next entry, if it is a trial, with its reward so far."""
    bounds = join.log.bounds[0]
    entry = entry_at(join.log, bounds.observed)
    bounds.observed += 1
    if entry.kind != SERVED:
        return None
    join.arms[entry.arm].observed += 1
    bounds.observed_at = entry.time
    return _trial(join, bounds.observed - 1)


@inlined
def close_next(join: JoinTables) -> Trial | None:
    """The oldest open entry, if it is a trial, with its whole reward."""
    bounds = join.log.bounds[0]
    bounds.open += 1
    if entry_at(join.log, bounds.open - 1).kind != SERVED:
        return None
    trial = _trial(join, bounds.open - 1)
    arm = join.arms[trial.arm]
    arm.closed += 1
    arm.open_reward = arm.open_reward - trial.reward if arm.closed < arm.served else 0.0
    return trial


@inlined
def last_number(join: JoinTables) -> int:
    return join.log.bounds[0].end - 1


@inlined
def seconds_without_trials(join: JoinTables, watermark: float, wait: float) -> float:
    return watermark - wait - join.log.bounds[0].observed_at


@inlined
def reward_within(join: JoinTables, trial: Trial, delay: float) -> float:
    """The largest of its rewards that happened no later than this."""
    log, entry = join.log, entry_at(join.log, trial.number)
    rewarded = find(log, key_of(entry.key, REWARD)) if trial.reward else -1
    while rewarded >= 0 and entry_at(log, rewarded).ts > entry.ts + delay:
        rewarded = find_before(log, rewarded)
    return entry_at(log, rewarded).value if rewarded >= 0 else 0.0


@inlined
def _trial(join: JoinTables, number: int) -> Trial:
    entry = entry_at(join.log, number)
    rewarded = find(join.log, key_of(entry.key, REWARD))
    reward = entry_at(join.log, rewarded).value if rewarded >= 0 else 0.0
    arm: Any = np.int64(entry.arm)
    current = number >= join.arms[arm].reset_at
    design: Any = np.int64(entry.design)
    ts = min(entry.ts, entry.time)
    return Trial(number, arm, reward, ts, entry.holdout, current, entry.unit, design)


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
    is_over = window > 0 or final_to == np.inf
    bounds.awaited = max(bounds.awaited, bounds.final if is_over else bounds.first)


@kernel
def deadlines(
    log: IdLog, now: float, wait: float, window: float, lateness: float, memory: float
) -> tuple[float, float]:
    """The times past which the next trial comes out, and the next entry expires."""
    bounds, expires = log.bounds[0], np.inf
    if bounds.final < bounds.open:
        expires = _kept_from(entry_at(log, bounds.final), now, lateness) + window + lateness
    if bounds.first < bounds.final:
        expires = min(expires, _kept_from(entry_at(log, bounds.first), now, lateness) + memory)
    return min(due_times(log, wait, window)), expires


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
        row.served = row.observed = row.closed = row.final = row.open_reward = 0
    for number in range(bounds.final, bounds.end):
        entry = entry_at(join.log, number)
        if entry.kind == SERVED:
            _number_trial(join, entry)
            row = join.arms[entry.arm]
            row.observed += number < bounds.observed
            row.closed += number < bounds.open
            row.open_reward += _trial(join, number).reward if number >= bounds.open else 0.0


@inlined
def _number_trial(join: JoinTables, entry: Entry) -> None:
    entry.trial = join.arms[entry.arm].served
    join.arms[entry.arm].served += 1
