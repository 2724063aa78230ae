"""An append-only log of ids, with a hash index that needs no deleting.

Each entry links back to the previous one in its bucket. A chain simply ends where it reaches
entries that are forgotten.
"""

from typing import Annotated, Any, NamedTuple

from ...kernels.jit import inlined, kernel
from ...kernels.tables import Record, Table

SERVED, REWARD, EARLY, SEEN = range(4)


class Entry(Record):
    key: int  # the hash of an id, and of its kind
    ts: float  # the event's own time
    time: float  # the time that the watermark gave it, by which its window closes
    trial: int  # a choice's number among its arm's
    value: float  # a choice's propensity, or a reward
    back: Annotated[int, "<u4"]  # how far back the chain goes on; 0 ends it
    version: Annotated[int, "<u4"]
    arm: Annotated[int, "<i4"]
    kind: Annotated[int, "u1"]
    holdout: bool
    leapt: bool  # whether `ts` was not believed, though it may be right


class Bounds(Record):
    """Entries are numbered from the start of the experiment."""

    first: int  # the oldest that is remembered
    final: int  # the oldest that is within the allowed lateness
    open: int  # the oldest whose window is open
    end: int
    observed: int  # the oldest that the monitor has not seen; it is not before `open`
    offset: int  # the number of the entry in row 0
    lift_from: int  # the oldest that the lift has counted
    last_leap: int = -1  # the latest entry whose `ts` was not believed
    observed_at: float  # the time of the choice that the monitor saw last


class Log(NamedTuple):
    bounds: Table[Bounds]  # one row
    entries: Table[Entry]
    buckets: Any  # the newest entry in each, or -1


@inlined
def entry_at(log: Log, number: int) -> Entry:
    return log.entries[number - log.bounds[0].offset]


@inlined
def key_of(id_hash: int, kind: int) -> int:
    """Gives each kind of entry its own keys. Applying it again gives `id_hash` back."""
    return id_hash ^ (kind * 0x1E3779B97F4A7C15)


@inlined
def find(log: Log, key: int) -> int:
    """The newest entry with this key, or -1."""
    return _follow(log, key, log.buckets[key & (len(log.buckets) - 1)])


@inlined
def find_before(log: Log, number: int) -> int:
    """The entry before this one that has its key, or -1."""
    entry = entry_at(log, number)
    return _follow(log, entry.key, number - entry.back if entry.back else -1)


@inlined
def _follow(log: Log, key: int, number: int) -> int:
    while number >= log.bounds[0].first:
        entry = entry_at(log, number)
        if entry.key == key:
            return number
        number = number - entry.back if entry.back else -1
    return -1


@inlined
def append(log: Log, key: int, kind: int, ts: float, time: float, value: float) -> Entry:
    """The caller has made room."""
    bounds = log.bounds[0]
    entry = entry_at(log, bounds.end)
    entry.key, entry.kind, entry.ts, entry.time, entry.value = key, kind, ts, time, value
    entry.trial, entry.arm, entry.version, entry.holdout = 0, 0, 0, False
    entry.leapt = bounds.end == bounds.last_leap
    _link(log, bounds.end)
    bounds.end += 1
    return entry


@kernel
def find_served(log: Log, id_hash: int) -> int:
    return find(log, key_of(id_hash, SERVED))


@kernel
def note_early(log: Log, id_hash: int, ts: float, time: float) -> int:
    """For a reward that waits for its choice. Returns the number of its entry."""
    append(log, key_of(id_hash, EARLY), EARLY, ts, time, 0.0)
    return log.bounds[0].end - 1


@kernel
def note_leap(log: Log) -> None:
    """The next entry's own time is not believed for now."""
    log.bounds[0].last_leap = log.bounds[0].end


@kernel
def move_leap(log: Log, count: int, time: float) -> int:
    """Give the last entries their own times after all, up to `time`. Returns the first's number."""
    bounds = log.bounds[0]
    start = max(bounds.first, bounds.end - count)
    for number in range(start, bounds.end):
        entry = entry_at(log, number)
        entry.time = max(entry.time, min(entry.ts, time))
    return start


@inlined
def _link(log: Log, number: int) -> None:
    entry = entry_at(log, number)
    bucket = entry.key & (len(log.buckets) - 1)
    previous = log.buckets[bucket]
    entry.back = number - previous if previous >= log.bounds[0].first else 0
    log.buckets[bucket] = number


@kernel
def reindex(log: Log) -> None:
    """Fill new, empty buckets."""
    for number in range(log.bounds[0].first, log.bounds[0].end):
        _link(log, number)


@kernel
def drop_forgotten(log: Log) -> None:
    bounds = log.bounds[0]
    for row in range(bounds.end - bounds.first):
        log.entries[row] = entry_at(log, bounds.first + row)  # pyright: ignore[reportIndexIssue]
    bounds.offset = bounds.first
