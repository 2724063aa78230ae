"""The join's interface for Python. It owns the id log, grows it, and stores what is new in it."""

import math
from collections import OrderedDict
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from ...kernels import storage
from ...kernels.jit import Direct
from ...kernels.storage import StoredTable
from ...kernels.tables import as_bytes, grown, table
from .. import limits
from ..refusals import RAW_BYTES, Refusal, Source
from . import id_log, windows
from .event_time import EventTime, SourceTime
from .id_log import Bounds, Entry, Log
from .windows import ArmWindows, JoinTables

SEGMENT = 4096  # entries that are stored together
_MOST_EARLY = limits.WAITING // 20

_forget_ids = Direct(windows.forget_ids)
_note_seen, _note_reward = Direct(windows.note_seen), Direct(windows.note_reward)


class StoredJoin(Struct):
    first: int
    open: int
    end: int
    time: EventTime
    closed_to: float
    arms: StoredTable


class Segment(Struct):
    start: int
    entries: StoredTable
    early: dict[int, tuple[Source, bytes]]


class _Numbers(NamedTuple):
    """`Bounds`, as Python's integers."""

    first: int
    open: int
    end: int
    offset: int


class Served(NamedTuple):
    """A choice or exposure, as it was first seen. What an exposure did not say is 0."""

    arm: int
    propensity: float
    version: int
    holdout: bool


def hash_id(id: str | int) -> int:
    return xxh3_64_intdigest(f"{id}".encode()) - 2**63


class Join:
    """For each event: `read_time`, close windows if `is_due`, `reserve`, and then note it."""

    __slots__ = (
        "_early",
        "_jumping",
        "_room",
        "_saved",
        "_stored_from",
        "_time",
        "closed_to",
        "tables",
    )

    def __init__(self) -> None:
        self.closed_to = -math.inf  # the whole second of the watermark at the last closing
        log = Log(table(Bounds, 1), table(Entry, 0), np.full(1, -1))
        self.tables: Any = JoinTables(log, table(ArmWindows, 0))
        self._time = EventTime()
        self._jumping: SourceTime | None = None  # the source whose jump the next entry is under
        self._room = 0  # this many entries surely fit
        self._early = OrderedDict[int, tuple[Source, bytes]]()  # rewards before their exposures
        self._saved = 0  # entries before this one are stored as they are
        self._stored_from = 0  # the first segment in storage

    def read_time(self, source: int, ts: float, arrival: float | None, tolerance: float) -> float:
        """Returns the next entry's event time."""
        clock = self._time.by_source.get(source)
        if clock is None:
            clock = self._time.by_source[source] = SourceTime()
        if arrival is not None:
            ts = self._time.skew_guard.correct(ts, arrival, tolerance)
        time = clock.read(ts, arrival, tolerance)
        if clock.claimed_entry >= 0:
            self._settle_jump(clock, time)
        self._jumping = clock if clock.claimed < math.inf else None
        return time

    def is_due(self, time: float) -> bool:
        """Windows close once in each second of event time. True if a new one has begun."""
        if time < self.closed_to + 1.0:
            return False
        now = self._time.watermark()
        if due := now >= self.closed_to + 1 and now > -math.inf:
            self.closed_to = now // 1
        return due

    def pass_idle(self, seconds: float, window: float) -> float:
        """Returns the watermark up to which windows may close."""
        for clock in self._time.pass_idle(seconds):
            if clock.now > -math.inf:
                self._settle_jump(clock, clock.now)
        return self._time.idle_watermark(window)

    def expect(self, sources: list[int]) -> None:
        """Hold the windows open for partitions whose events are still to come."""
        self._time.expect(sources)

    @property
    def shift(self) -> float:
        """What was added to timestamps to give the times of entries."""
        return max(clock.shift for clock in self._time.by_source.values())

    def reserve(self, window: float) -> None:
        """Make sure of room for one more entry."""
        if self._room <= 1:
            self._make_room()
            _, open, end, _ = self._bounds
            if window and end - open >= limits.WAITING:
                self._room = 0
                reason = f"the limit of {limits.WAITING:,} waiting choices and rewards is reached"
                raise Refusal("limit", f"{reason}; shorten the `reward_window`")
        self._room -= 1
        if self._jumping:
            self._jumping.claimed_entry = self._bounds.end

    def note_seen(self, id: str | int, time: float) -> int:
        return _note_seen.run(self.tables.log, hash_id(id), time)

    def note_reward(self, choice: str | int, time: float, reward: float, window: float) -> int:
        return _note_reward.run(self.tables.log, hash_id(choice), time, reward, window)

    def keep_early(self, source: Source, raw: bytes) -> None:
        """Keep what a reject would need, for the reward that was just noted."""
        kept = raw[:RAW_BYTES] if len(self._early) < _MOST_EARLY else b""
        self._early[self._bounds.end - 1] = (source, kept)

    def served(self, id: str | int) -> Served:
        entry = self._entry(id_log.find(self.tables.log, id_log.key_of(hash_id(id), id_log.SERVED)))
        return Served(*(entry[field].item() for field in ("arm", "value", "version", "holdout")))

    def ready_to_close(self) -> JoinTables:
        """The tables, with room for the entry that an unmatched reward adds."""
        if self._room <= 0:
            self._make_room()
        return self.tables

    def take_unmatched(self) -> tuple[Source, bytes]:
        """The reward that `close_next` has just found unmatched."""
        self._room -= 1
        return self._early.get(self._bounds.open - 1, ({}, b""))

    def forget(self, window: float) -> None:
        """Let go of what the closed windows no longer need."""
        _forget_ids.run(self.tables.log, self.closed_to, window)
        open = self._bounds.open if self._early else 0
        while self._early and next(iter(self._early)) < open:
            self._early.popitem(last=False)

    @property
    def has_open_windows(self) -> bool:
        bounds = self._bounds
        return bounds.open < bounds.end

    def grow(self, arms: int) -> None:
        if arms > len(self.tables.arms):
            self.tables = self.tables._replace(arms=grown(ArmWindows, self.tables.arms, arms))

    def waiting(self) -> Any:
        """Each arm's choices in open windows."""
        return self.tables.arms["waiting"].copy()

    def reset(self, arms: list[int]) -> None:
        """The trials of these arms that wait now are no longer `current`."""
        self.tables.arms["reset_at"][arms] = self._bounds.end

    @property
    def _bounds(self) -> _Numbers:
        return _Numbers(*self.tables.log.bounds.item())

    def _entry(self, number: int) -> Any:
        return self.tables.log.entries[number - self._bounds.offset]

    def _make_room(self) -> None:
        """Fit the tables to what is remembered, and to a quarter more."""
        first, open, end, offset = self._bounds
        _, entries, buckets = self.tables.log
        size = (end - first) * 5 // 4 + 8
        if end - offset >= len(entries) - size // 64 or size < len(entries) // 2:
            id_log.drop_forgotten(self.tables.log)
            entries.resize(size, refcheck=False)  # in place: a copy would double the peak
            wanted = 1 << (size // 2).bit_length()
            if not wanted <= len(buckets) <= 2 * wanted:
                self._index(wanted)
        free = len(entries) - (end - self._bounds.offset)
        self._room = min(free, max(1, limits.WAITING - (end - open)))

    def _index(self, buckets: int) -> None:
        log = self.tables.log._replace(buckets=np.full(buckets, -1))
        self.tables = self.tables._replace(log=log)
        id_log.reindex(log)

    def _settle_jump(self, clock: SourceTime, time: float) -> None:
        """What was filed under a jump moves back to `time`, if the jump turned out to be wild."""
        number, clock.claimed_entry = clock.claimed_entry, -1
        first, _, end, _ = self._bounds
        if first <= number < end and self._entry(number)["time"] > time:
            self._entry(number)["time"] = time
            self._saved = min(self._saved, number)

    @property
    def unsaved_bytes(self) -> int:
        return (self._bounds.end - self._saved // SEGMENT * SEGMENT) * Entry.dtype.itemsize

    def store(self) -> tuple[StoredJoin, dict[int, Segment | None]]:
        """Also returns the segments that have changed, or are gone."""
        first, open, end, offset = self._bounds
        segments: dict[int, Segment | None] = dict.fromkeys(self.stored_segments(first))
        for segment in range(max(first, self._saved) // SEGMENT, -(-end // SEGMENT)):
            numbers = range(max(first, segment * SEGMENT), min(end, (segment + 1) * SEGMENT))
            rows = self.tables.log.entries[numbers.start - offset : numbers.stop - offset]
            rows = grown(Entry, rows, len(rows))
            rows["back"] = 0  # the index is rebuilt on loading
            early = {n: self._early[n] for n in numbers if n in self._early} if self._early else {}
            segments[segment] = Segment(numbers.start, storage.store(rows), early)
        self._saved, self._stored_from = end, first // SEGMENT
        arms = storage.store(self.tables.arms)
        return StoredJoin(first, open, end, self._time, self.closed_to, arms), segments

    def stored_segments(self, before: int | None = None) -> range:
        stop = -(-self._saved // SEGMENT) + 1 if before is None else before // SEGMENT
        return range(self._stored_from, stop)

    def load(self, stored: StoredJoin, read_segment: Callable[[int], Segment]) -> None:
        first, end, log = stored.first, stored.end, self.tables.log
        self._time, self.closed_to = stored.time, stored.closed_to
        self._saved, self._stored_from = end, first // SEGMENT
        self.tables = JoinTables(log, storage.load(ArmWindows, stored.arms))
        bounds = log.bounds[0]
        bounds.first, bounds.open, bounds.end, bounds.offset = first, stored.open, end, first
        log.entries.resize(end - first, refcheck=False)
        for number in range(first // SEGMENT, -(-end // SEGMENT)):
            segment = read_segment(number)
            rows = storage.load(Entry, segment.entries)[max(0, first - segment.start) :]
            start = max(0, segment.start - first)
            as_bytes(log.entries[start : start + len(rows)])[:] = as_bytes(rows)
            self._early |= {n: kept for n, kept in segment.early.items() if n >= stored.open}
        self._index(1 << (end - first).bit_length())
