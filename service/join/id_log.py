"""The log of remembered ids: choices, their rewards, and rewards that wait for their choices."""

from typing import Annotated

from ...kernels import keyed_log
from ...kernels.jit import inlined, kernel
from ...kernels.keyed_log import Keyed, Log, Span, entry_at, find

SERVED, REWARD, EARLY, SEEN = range(4)


class Entry(Keyed):
    """Its key is the hash of an id, and of its kind."""

    version: Annotated[int, "<u4"]
    ts: float  # the event's own time
    time: float  # the time that the watermark gave it, by which its window closes
    trial: int  # a choice's number among its arm's
    value: float  # a choice's propensity, or a reward
    unit: int  # the hash of a choice's unit, or 0
    arm: Annotated[int, "<i4"]
    kind: Annotated[int, "u1"]
    design: Annotated[int, "u1"]  # of a choice; only the results read it
    holdout: bool
    leapt: bool  # whether `ts` was not believed, though it may be right


class Bounds(Span):
    final: int  # the oldest entry that is within the allowed lateness
    awaited: int  # the oldest whose reward, if it has come early, still waits
    open: int  # the oldest whose window is open
    observed: int  # the oldest that the monitor has not seen; it is not before `open`
    last_leap: int = -1  # the latest entry whose `ts` was not believed
    observed_at: float  # the time of the choice that the monitor saw last


IdLog = Log[Bounds, Entry]


@inlined
def key_of(id_hash: int, kind: int) -> int:
    """Gives each kind of entry its own keys. Applying it again gives `id_hash` back."""
    return id_hash ^ (kind * 0x1E3779B97F4A7C15)


@inlined
def append(log: IdLog, key: int, kind: int, ts: float, time: float, value: float) -> Entry:
    """The caller has made room."""
    entry = keyed_log.append(log, key)
    entry.kind, entry.ts, entry.time, entry.value = kind, ts, time, value
    entry.trial = entry.arm = entry.version = entry.unit = entry.design = 0
    entry.holdout, entry.leapt = False, log.bounds[0].end - 1 == log.bounds[0].last_leap
    return entry


@kernel
def find_served(log: IdLog, id_hash: int) -> int:
    return find(log, key_of(id_hash, SERVED))


@kernel
def note_leap(log: IdLog) -> None:
    """The next entry's own time is not believed for now."""
    log.bounds[0].last_leap = log.bounds[0].end


@kernel
def move_leap(log: IdLog, count: int, time: float) -> None:
    """Give the last entries their own times after all, up to `time`."""
    bounds = log.bounds[0]
    start = max(bounds.first, bounds.end - count)
    for number in range(start, bounds.end):
        entry = entry_at(log, number)
        entry.time = max(entry.time, min(entry.ts, time))
    bounds.saved = min(bounds.saved, start)
