"""A log of records that are found by key, and forgotten from its oldest end.

Each entry links back to the previous one in its hash bucket. A chain simply ends where it reaches
entries that are forgotten, so the index needs no deleting. The log is stored in segments, and only
those that have changed are written again.
"""

from collections.abc import Callable
from typing import Annotated, Any, Generic, NamedTuple, TypeVar

import numpy as np
from msgspec import Struct

from . import storage
from .jit import inlined, kernel
from .storage import StoredTable
from .tables import Record, Table, as_bytes, grown, table

SEGMENT = 4096  # entries that are stored together


class Keyed(Record):
    """The fields with which every entry begins."""

    key: int
    back: Annotated[int, "<u4"]  # how far back the chain goes on; 0 ends it


class Span(Record):
    """Entries are numbered from the start of the log."""

    first: int  # the oldest that is remembered
    end: int
    offset: int  # the number of the entry in row 0
    saved: int  # entries before this one are stored as they are


# Declared, since pyright would infer that a NamedTuple's parameters are invariant.
S = TypeVar("S", bound=Span, covariant=True)
E = TypeVar("E", bound=Keyed, covariant=True)


class Log(NamedTuple, Generic[S, E]):  # noqa: UP046
    bounds: Table[S]  # one row
    entries: Table[E]
    buckets: Any  # the newest entry in each, or -1


class Segment(Struct):
    start: int
    entries: StoredTable


@inlined
def entry_at[E: Keyed](log: Log[Span, E], number: int) -> E:
    return log.entries[number - log.bounds[0].offset]


@inlined
def find(log: Log[Span, Keyed], key: int) -> int:
    """The newest entry with this key, or -1."""
    return _follow(log, key, log.buckets[key & (len(log.buckets) - 1)])


@inlined
def find_before(log: Log[Span, Keyed], number: int) -> int:
    """The entry before this one that has its key, or -1."""
    entry = entry_at(log, number)
    return _follow(log, entry.key, number - entry.back if entry.back else -1)


@inlined
def _follow(log: Log[Span, Keyed], key: int, number: int) -> int:
    while number >= log.bounds[0].first:
        entry = entry_at(log, number)
        if entry.key == key:
            return number
        number = number - entry.back if entry.back else -1
    return -1


@inlined
def append[E: Keyed](log: Log[Span, E], key: int) -> E:
    """The caller has made room, and sets every other field."""
    number = log.bounds[0].end
    entry_at(log, number).key = key
    _link(log, number)
    log.bounds[0].end += 1
    return entry_at(log, number)


@inlined
def edit[E: Keyed](log: Log[Span, E], key: int, most: int) -> tuple[int, bool]:
    """For a log that is used as a cache of `most` entries. Returns the number of the key's entry,
    for the caller to change, and whether it is new. The caller has made room."""
    bounds, found = log.bounds[0], find(log, key)
    if found >= max(0, bounds.end - most // 2):
        bounds.saved = min(bounds.saved, found)
        return found, False
    back = append(log, key).back
    if found >= 0:  # it is in use, so it moves away from the end that is forgotten
        log.entries[bounds.end - 1 - bounds.offset] = entry_at(log, found)  # pyright: ignore
        entry_at(log, bounds.end - 1).back = back
    bounds.first = max(bounds.first, bounds.end - most)
    return bounds.end - 1, found < 0


@inlined
def room(log: Log[Span, Keyed]) -> int:
    return len(log.entries) - (log.bounds[0].end - log.bounds[0].offset)


@inlined
def _link(log: Log[Span, Keyed], number: int) -> None:
    entry = entry_at(log, number)
    bucket = entry.key & (len(log.buckets) - 1)
    previous = log.buckets[bucket]
    entry.back = number - previous if previous >= log.bounds[0].first else 0
    log.buckets[bucket] = number


@kernel
def _reindex(log: Log[Span, Keyed]) -> None:
    """Fill new, empty buckets."""
    for number in range(log.bounds[0].first, log.bounds[0].end):
        _link(log, number)


@kernel
def _drop_forgotten(log: Log[Span, Keyed]) -> None:
    bounds = log.bounds[0]
    for row in range(bounds.end - bounds.first if bounds.offset < bounds.first else 0):
        log.entries[row] = entry_at(log, bounds.first + row)  # pyright: ignore[reportIndexIssue]
    bounds.offset = bounds.first


class KeyedLog:
    """Owns a log's tables: it grows them, and stores what is new in them."""

    __slots__ = ("_derived", "_record", "tables")

    def __init__(self, record: type[Keyed], bounds: type[Span] = Span, *derived: str) -> None:
        """The `derived` fields are stored as 0, which compresses well, and rebuilt on loading."""
        self._record, self._derived = record, ("back", *derived)
        self.tables: Any = Log(table(bounds, 1), table(record, 0), np.full(1, -1))

    @property
    def _span(self) -> tuple[int, ...]:
        return self.tables.bounds.item()[:4]

    def make_room(self, extra: int = 0) -> int:
        """Fit the tables to what is remembered, to a quarter more, and to `extra` entries. Returns
        how many more fit. Tables that are pinned must then be pinned again."""
        (first, end, offset, _), (_, entries, buckets) = self._span, self.tables
        size = (end - first) * 5 // 4 + 8 + extra
        if end + extra - offset >= len(entries) - size // 64 or size < len(entries) // 2:
            _drop_forgotten(self.tables)
            entries.resize(size, refcheck=False)  # in place: a copy would double the peak
            offset, wanted = first, 1 << (size // 2).bit_length()
            if not wanted <= len(buckets) <= 2 * wanted:
                self._index(wanted)
        return len(entries) - (end - offset)

    def _index(self, buckets: int) -> None:
        self.tables = self.tables._replace(buckets=np.full(buckets, -1))
        _reindex(self.tables)

    @property
    def unsaved_bytes(self) -> int:
        _, end, _, saved = self._span
        return (end - saved // SEGMENT * SEGMENT) * self._record.dtype.itemsize * (saved < end)

    @property
    def segments(self) -> range:
        """The numbers of those that hold what is remembered."""
        first, end, *_ = self._span
        return range(first // SEGMENT, -(-end // SEGMENT))

    def store(self) -> dict[int, Segment]:
        """The segments that have changed. The bounds are the caller's to store."""
        (first, end, offset, saved), changed = self._span, {}
        for number in range(max(first, saved) // SEGMENT, self.segments.stop if saved < end else 0):
            start, stop = max(first, number * SEGMENT), min(end, (number + 1) * SEGMENT)
            rows = self.tables.entries[start - offset : stop - offset]
            rows = grown(self._record, rows, len(rows))
            for name in self._derived:
                rows[name] = 0
            changed[number] = Segment(start, storage.store(rows))
        self.tables.bounds["saved"] = end
        return changed

    def load(self, bounds: Any, read_segment: Callable[[int], Segment]) -> None:
        self.tables = self.tables._replace(bounds=bounds)
        first, end, *_ = self._span
        bounds["offset"], bounds["saved"] = first, end
        self.tables.entries.resize(end - first, refcheck=False)
        for segment in map(read_segment, self.segments):
            rows = storage.load(self._record, segment.entries)[max(0, first - segment.start) :]
            start = max(0, segment.start - first)
            as_bytes(self.tables.entries[start : start + len(rows)])[:] = as_bytes(rows)
        self._index(1 << (end - first).bit_length())
