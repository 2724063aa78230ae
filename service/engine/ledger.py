"""The ids that an experiment remembers, and the choices that wait for a reward."""

import math
from collections import OrderedDict
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, msgpack
from xxhash import xxh3_64_intdigest

from ...detectors.jit import Direct, table
from .. import limits
from . import chains
from .chains import Entry, Log, Marks
from .clock import Clock, Clocks
from .join import forget_ids
from .records import RAW_BYTES, Refusal, Source

SEGMENT = 4096  # entries that are saved together
_MOST_EARLY = limits.WAITING // 20

_forget_ids = Direct(forget_ids)


class SavedLedger(Struct):
    first: int
    open: int
    end: int
    clocks: Clocks
    swept: float


class _Segment(Struct):
    start: int
    entries: bytes
    early: dict[int, tuple[Source, bytes]]


class _Numbers(NamedTuple):
    """`Marks`, as Python's integers."""

    first: int
    open: int
    end: int
    top: int


def hash_id(id: str | int) -> int:
    return xxh3_64_intdigest(f"{id}".encode()) - 2**63


class Ledger:
    """Holds the tables of `chains`, grows them, and saves what is new."""

    __slots__ = ("_claiming", "_early", "_saved", "_stored_from", "clocks", "log", "room", "swept")

    def __init__(self) -> None:
        self.clocks = Clocks()
        self._claiming: Clock | None = None  # the clock whose jump the next entry is filed under
        self.swept = -math.inf  # the whole second up to which windows were closed
        self.log: Any = Log(table(Marks, 1), table(Entry, 0), np.full(1, -1))
        self.room = 0  # this many entries surely fit
        self._early = OrderedDict[int, tuple[Source, bytes]]()  # rewards before their exposures
        self._saved = 0  # entries before this one are stored as they are
        self._stored_from = 0  # the first segment in storage

    @property
    def marks(self) -> _Numbers:
        return _Numbers(*self.log.marks.item())

    def entry(self, number: int) -> Any:
        return self.log.entries[number - self.marks.top]

    def served(self, id_hash: int) -> Any:
        return self.entry(chains.find(self.log, chains.key_of(id_hash, chains.SERVED)))

    def make_room(self) -> None:
        """Fit the tables to what is remembered, and to a quarter more."""
        first, open, end, top = self.marks
        marks, entries, buckets = self.log
        size = (end - first) * 5 // 4 + 8
        if end - top >= len(entries) - size // 64 or size < len(entries) // 2:
            chains.drop_forgotten(self.log)
            entries.resize(size, refcheck=False)  # in place: a copy would double the peak
            wanted = 1 << (size // 2).bit_length()
            if not wanted <= len(buckets) <= 2 * wanted:
                self.log = Log(marks, entries, np.full(wanted, -1))
                chains.reindex(self.log)
        self.room = min(
            len(entries) - (end - self.marks.top), max(1, limits.WAITING - (end - open))
        )

    def reserve(self, window: float) -> None:
        """Make sure of room for one more entry."""
        if self.room <= 1:
            self.make_room()
            _, open, end, _ = self.marks
            if window and end - open >= limits.WAITING:
                self.room = 0
                reason = f"the limit of {limits.WAITING:,} waiting choices and rewards is reached"
                raise Refusal("limit", f"{reason}; shorten the `reward_window`")
        self.room -= 1
        if self._claiming:
            self._claiming.claimed_entry = self.marks.end

    def read_time(self, source: int, ts: float, arrival: float | None, tolerance: float) -> float:
        """The time to file the next entry under."""
        clock = self.clocks.by_source.get(source)
        if clock is None:
            clock = self.clocks.by_source[source] = Clock()
        if arrival is not None:
            ts = self.clocks.present.correct(ts, arrival, tolerance)
        time = clock.read(ts, arrival, tolerance)
        if clock.claimed_entry >= 0:
            self._settle_claim(clock, time)
        self._claiming = clock if clock.claimed < math.inf else None
        return time

    def start_sweep(self) -> bool:
        """Windows close once in each second of event time. If one has begun, it is now `swept`."""
        now = self.clocks.slowest()
        if due := now >= self.swept + 1 and now > -math.inf:
            self.swept = now // 1
        return due

    def pass_idle(self, seconds: float, window: float) -> float:
        """Returns the time up to which windows may close."""
        for clock in self.clocks.pass_idle(seconds):
            if clock.now > -math.inf:
                self._settle_claim(clock, clock.now)
        return self.clocks.surely_past(window)

    @property
    def shift(self) -> float:
        return max(clock.shift for clock in self.clocks.by_source.values())

    def _settle_claim(self, clock: Clock, time: float) -> None:
        """What was filed under a jump moves back to `time`, if the jump turned out to be wild."""
        number, clock.claimed_entry = clock.claimed_entry, -1
        first, _, end, _ = self.marks
        if first <= number < end and self.entry(number)["time"] > time:
            self.entry(number)["time"] = time
            self._saved = min(self._saved, number)

    def forget(self, window: float) -> None:
        """Let go of what the closed windows no longer need."""
        _forget_ids.run(self.log, self.swept, window)
        open = self.marks.open if self._early else 0
        while self._early and next(iter(self._early)) < open:
            self._early.popitem(last=False)

    def keep_early(self, source: Source, raw: bytes) -> None:
        """Keep what a reject would need, for the reward that was just written down."""
        self._early[self.marks.end - 1] = (
            source,
            raw[:RAW_BYTES] if len(self._early) < _MOST_EARLY else b"",
        )

    def early(self, number: int) -> tuple[Source, bytes]:
        return self._early.get(number, ({}, b""))

    @property
    def unsaved_bytes(self) -> int:
        return (self.marks.end - self._saved // SEGMENT * SEGMENT) * Entry.dtype.itemsize

    def save(self) -> tuple[SavedLedger, dict[int, bytes | None]]:
        """Also the segments that have changed, or are gone."""
        first, open, end, top = self.marks
        segments: dict[int, bytes | None] = dict.fromkeys(self.stored_segments(first))
        for segment in range(max(first, self._saved) // SEGMENT, -(-end // SEGMENT)):
            numbers = range(max(first, segment * SEGMENT), min(end, (segment + 1) * SEGMENT))
            rows = self.log.entries[numbers.start - top : numbers.stop - top].copy()
            rows["back"] = 0  # the index is rebuilt on loading
            early = {n: self._early[n] for n in numbers if n in self._early} if self._early else {}
            segments[segment] = msgpack.encode(_Segment(numbers.start, rows.tobytes(), early))
        self._saved, self._stored_from = end, first // SEGMENT
        return SavedLedger(first, open, end, self.clocks, self.swept), segments

    def stored_segments(self, before: int | None = None) -> range:
        stop = -(-self._saved // SEGMENT) + 1 if before is None else before // SEGMENT
        return range(self._stored_from, stop)

    def load(self, saved: SavedLedger, read_segment: Any) -> None:
        first, end = saved.first, saved.end
        self.clocks, self.swept = saved.clocks, saved.swept
        self._saved, self._stored_from = end, first // SEGMENT
        self.log.marks[0] = (first, saved.open, end, first)
        self.log.entries.resize(end - first, refcheck=False)
        for number in range(first // SEGMENT, -(-end // SEGMENT)):
            segment = msgpack.decode(read_segment(number), type=_Segment)
            rows = np.frombuffer(segment.entries, Entry.dtype)[max(0, first - segment.start) :]
            start = max(0, segment.start - first)
            self.log.entries[start : start + len(rows)] = rows
            self._early |= {n: kept for n, kept in segment.early.items() if n >= saved.open}
        self.log = self.log._replace(buckets=np.full(1 << (end - first).bit_length(), -1))
        chains.reindex(self.log)
