"""The join's interface for Python. It owns the id log, grows it, and stores what is new in it."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct
from xxhash import xxh3_64_intdigest

from ...kernels import storage
from ...kernels.jit import Direct
from ...kernels.storage import StoredTable
from ...kernels.tables import as_bytes, grown, table
from .. import limits
from ..refusals import Refusal
from . import id_log, windows
from .early import EarlyReward, EarlyRewards
from .id_log import Bounds, Entry, Log
from .watermark import Timing, Watermark
from .windows import ArmWindows, JoinTables, Served

SEGMENT = 4096  # entries that are stored together

_expire, _deadlines = Direct(windows.expire), Direct(windows.deadlines)
_note_seen = Direct(windows.note_seen)
_note_leap, _move_leap = Direct(id_log.note_leap), Direct(id_log.move_leap)
_note_early, _find = Direct(id_log.note_early), Direct(id_log.find_served)


class StoredJoin(Struct):
    bounds: StoredTable
    arms: StoredTable
    watermark: Watermark


class Segment(Struct):
    start: int
    entries: StoredTable
    early: dict[int, EarlyReward]


class _Numbers(NamedTuple):
    """`Bounds`, as Python's numbers."""

    first: int
    final: int
    open: int
    end: int
    observed: int
    offset: int
    lift_from: int
    last_leap: int
    observed_at: float


def hash_id(id: str | int) -> int:
    return xxh3_64_intdigest(f"{id}".encode()) - 2**63


class Join:
    """For each event: read its time, close the windows that are due, `reserve`, and note it."""

    __slots__ = ("_room", "_saved", "_stored_from", "early", "tables", "watermark")

    def __init__(self) -> None:
        log = Log(table(Bounds, 1), table(Entry, 0), np.full(1, -1))
        self.tables: Any = JoinTables(log, table(ArmWindows, 0))
        self.watermark = Watermark()
        self.early: EarlyRewards | None = None  # made for the first
        self._room = 0  # this many entries surely fit
        self._saved = 0  # entries before this one are stored as they are
        self._stored_from = 0  # the first segment in storage

    def reserve(self, limited: bool = True) -> None:
        """Make sure of room for one more entry."""
        if self._room <= 1:
            self.make_room()
            if limited and self._bounds.end - self._bounds.open >= limits.WAITING:
                self._room = 0
                reason = f"the limit of {limits.WAITING:,} waiting choices and rewards is reached"
                raise Refusal("limit", f"{reason}; shorten the `reward_window`")
        self._room -= 1

    def note_seen(self, id: str | int, ts: float, time: float) -> int:
        return _note_seen.run(self.tables.log, hash_id(id), ts, time)

    def keep_early(self, early: EarlyReward, time: float) -> bool:
        """Let a reward wait for its choice. False if it is a repeat."""
        waiting = self.early = self.early or EarlyRewards()
        if is_new := not waiting.is_repeat(early.id_hash, early.ts, early.reward):
            waiting.add(_note_early.run(self.tables.log, early.id_hash, early.ts, time), early)
        return is_new

    def served(self, id_hash: int) -> Served:
        """A choice or an exposure, as it was first seen."""
        entry = self.tables.log.entries[_find.run(self.tables.log, id_hash) - self._bounds.offset]
        return Served(*(entry[field].item() for field in ("arm", "value", "version", "holdout")))

    def note_leap(self) -> None:
        _note_leap.run(self.tables.log)

    def move_leap(self, events: int, time: float) -> None:
        """The last events have turned out to be right."""
        self._saved = min(self._saved, _move_leap.run(self.tables.log, events, time))

    def expire(self, final_to: float, timing: Timing) -> Iterator[EarlyReward]:
        """Let go of what is past its time. Yields the rewards whose choices never came."""
        _expire.run(self.tables, final_to, self.watermark.expiry_time, *timing[:3])
        return self.early.take_before(self._bounds.final) if self.early else iter(())

    def deadlines(self, timing: Timing, wait: float) -> tuple[float, float]:
        """The times past which the next trial comes out, and the next entry expires. A trial is
        observed at the age `wait`."""
        return _deadlines.run(self.tables.log, self.watermark.expiry_time, wait, *timing[:3])

    @property
    def observed_at(self) -> float:
        """The time of the trial that was observed last."""
        return self._bounds.observed_at

    def grow(self, arms: int) -> None:
        if arms > len(self.tables.arms):
            self.tables = self.tables._replace(arms=grown(ArmWindows, self.tables.arms, arms))

    def waiting(self) -> Any:
        """Each arm's choices in open windows."""
        return self.tables.arms["served"] - self.tables.arms["closed"]

    def open_reward(self) -> Any:
        """Their reward so far."""
        return self.tables.arms["open_reward"]

    def unobserved(self) -> Any:
        """Those of them that the monitor has yet to see."""
        return self.tables.arms["served"] - self.tables.arms["observed"]

    @property
    def observed(self) -> int:
        """The number of the first entry that it has yet to see."""
        return self._bounds.observed

    def rewarded_at(self) -> Any:
        """The time of each arm's latest choice that has had a reward before it was observed."""
        return self.tables.arms["rewarded_at"]

    def arms_in_use(self) -> list[int]:
        """Those with choices that can still get a reward."""
        return (self.tables.arms["served"] > self.tables.arms["final"]).nonzero()[0].tolist()

    def reset(self, arms: list[int]) -> None:
        """The trials of these arms so far are no longer `current`."""
        self.tables.arms["reset_at"][arms] = self._bounds.end

    def start_over(self, learning: bool, lift: bool) -> None:
        """These have forgotten the trials that they had, and so must get no corrections of them."""
        if learning:
            self.tables.arms["reset_at"] = self.tables.arms["reset_at"].clip(self.observed)
        if lift:
            self.tables.log.bounds["lift_from"] = self._bounds.open

    @property
    def _bounds(self) -> _Numbers:
        return _Numbers(*self.tables.log.bounds.item())

    def make_room(self, extra: int = 0) -> None:
        """Fit the tables to what is remembered, to a quarter more, and to `extra` entries."""
        first, _, open, end, _, offset, *_ = self._bounds
        _, entries, buckets = self.tables.log
        size = (end - first) * 5 // 4 + 8 + extra
        if end + extra - offset >= len(entries) - size // 64 or size < len(entries) // 2:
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

    @property
    def unsaved_bytes(self) -> int:
        return (self._bounds.end - self._saved // SEGMENT * SEGMENT) * Entry.dtype.itemsize

    def store(self) -> tuple[StoredJoin, dict[int, Segment | None]]:
        """Also returns the segments that have changed, or are gone."""
        first, _, _, end, _, offset, *_ = self._bounds
        log, waiting = self.tables.log, self.early.by_number if self.early else {}
        segments: dict[int, Segment | None] = dict.fromkeys(self.stored_segments(first))
        for segment in range(max(first, self._saved) // SEGMENT, -(-end // SEGMENT)):
            numbers = range(max(first, segment * SEGMENT), min(end, (segment + 1) * SEGMENT))
            rows = log.entries[numbers.start - offset : numbers.stop - offset]
            rows = grown(Entry, rows, len(rows))
            rows["back"] = rows["trial"] = 0  # these are rebuilt on loading
            early = {n: waiting[n] for n in numbers if n in waiting} if waiting else {}
            segments[segment] = Segment(numbers.start, storage.store(rows), early)
        self._saved, self._stored_from = end, first // SEGMENT
        stored = map(storage.store, (log.bounds, self.tables.arms))
        return StoredJoin(*stored, watermark=self.watermark), segments

    def stored_segments(self, before: int | None = None) -> range:
        stop = -(-self._bounds.end // SEGMENT) + 1 if before is None else before // SEGMENT
        return range(self._stored_from, stop)

    def load(self, stored: StoredJoin, read_segment: Callable[[int], Segment]) -> None:
        log = self.tables.log._replace(bounds=storage.load(Bounds, stored.bounds))
        self.tables = JoinTables(log, storage.load(ArmWindows, stored.arms))
        first, final, _, end, *_ = self._bounds
        self.watermark, self._saved, self._stored_from = stored.watermark, end, first // SEGMENT
        log.bounds["offset"] = first
        log.entries.resize(end - first, refcheck=False)
        came_early: dict[int, EarlyReward] = {}
        for number in range(first // SEGMENT, -(-end // SEGMENT)):
            segment = read_segment(number)
            rows = storage.load(Entry, segment.entries)[max(0, first - segment.start) :]
            start = max(0, segment.start - first)
            as_bytes(log.entries[start : start + len(rows)])[:] = as_bytes(rows)
            came_early |= segment.early
        self._index(1 << (end - first).bit_length())
        windows.recount(self.tables)
        for number, early in came_early.items():  # a segment may be older than the exposure
            if number >= final and _find.run(self.tables.log, early.id_hash) < 0:
                self.early = self.early or EarlyRewards()
                self.early.add(number, early)
