"""The join's interface for Python. It owns the id log, grows it, and stores what is new in it."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from msgspec import Struct, field
from xxhash import xxh3_64_intdigest

from ...kernels import storage
from ...kernels.jit import Direct
from ...kernels.keyed_log import KeyedLog, Segment, Span
from ...kernels.storage import StoredTable
from ...kernels.tables import grown, table
from .. import limits
from ..refusals import Refusal
from . import id_log, windows
from .early import EarlyReward, EarlyRewards
from .id_log import Bounds, Entry
from .units import Units, Visit
from .watermark import Timing, Watermark
from .windows import ArmWindows, JoinTables, Served

_expire, _deadlines = Direct(windows.expire), Direct(windows.deadlines)
_note_seen, _note_early = Direct(windows.note_seen), Direct(windows.note_early)
_note_leap, _move_leap = Direct(id_log.note_leap), Direct(id_log.move_leap)
_find, _find_visit = Direct(id_log.find_served), Direct(windows.find_visit)


class StoredJoin(Struct):
    bounds: StoredTable
    arms: StoredTable
    watermark: Watermark
    units: StoredTable | None = None  # the bounds of that log


class IdSegment(Segment):
    early: dict[int, EarlyReward] = field(default_factory=dict)


class _Numbers(NamedTuple):
    """`Bounds`, as Python's numbers."""

    first: int
    end: int
    offset: int
    saved: int
    final: int
    awaited: int
    open: int
    observed: int
    last_leap: int
    observed_at: float


def hash_id(id: str | int) -> int:
    return xxh3_64_intdigest(f"{id}".encode()) - 2**63


def hash_unit(unit: str | int) -> int:
    """It is never 0, and no id has it, since no text begins with this byte."""
    return xxh3_64_intdigest(b"\xff" + f"{unit}".encode()) - 2**63 or 1


class Join:
    """For each event: read its time, close the windows that are due, `reserve`, and note it."""

    __slots__ = ("_log", "_room", "early", "tables", "units", "watermark")

    def __init__(self) -> None:
        self._log = KeyedLog(Entry, Bounds, "trial")
        self.tables: Any = JoinTables(self._log.tables, table(ArmWindows, 0))
        self.watermark = Watermark()
        self.early: EarlyRewards | None = None  # these two are made for the first
        self.units: Units | None = None
        self._room = 0  # this many entries surely fit

    def reserve(self, limited: bool = True) -> None:
        """Make sure of room for one more entry."""
        if self._room <= 1:
            self.make_room()
            if limited and self._bounds.end - self._bounds.open >= limits.WAITING:
                self._room = 0
                reason = f"the limit of {limits.WAITING:,} waiting choices and rewards is reached"
                raise Refusal("limit", f"{reason}; shorten the `reward_window`")
        self._room -= 1

    def note_seen(self, id: str | int, ts: float, time: float) -> tuple[bool, bool, int, int]:
        return _note_seen.run(self.tables.log, hash_id(id), ts, time)

    def keep_early(self, early: EarlyReward, time: float, window: float) -> bool:
        """Let a reward wait for its choice or unit. False if it is a repeat."""
        waiting = self.early = self.early or EarlyRewards()
        if is_new := not waiting.is_repeat(early):
            number = _note_early.run(self.tables.log, early.id_hash, early.ts, time, window)
            waiting.add(number, early)
        return is_new

    def take_early(self, id_hash: int) -> list[EarlyReward]:
        """The rewards that have waited for this choice or unit."""
        if not (self.early and (numbers := self.early.by_choice.get(id_hash))):
            return []
        self.tables.log.bounds["saved"] = min(self._bounds.saved, numbers[0])
        return self.early.take(id_hash)

    def served(self, id_hash: int) -> Served:
        """A choice or an exposure, as it was first seen."""
        entry = self.tables.log.entries[self.number_of(id_hash) - self._bounds.offset]
        fields = ("arm", "value", "version", "holdout", "unit", "design")
        return Served(*(entry[name].item() for name in fields))

    def visit(self, id_hash: int, ts: float, arrival: float, window: float) -> tuple[int, Visit]:
        """Whether a further metric's reward COUNTS for this choice, and the choice."""
        found = _find_visit.run(self.tables.log, id_hash, ts, arrival, window)
        outcome, number, arm, design, unit = found
        return outcome, Visit(id_hash, number, arm, design, unit, ts)

    def number_of(self, id_hash: int) -> int:
        """That of a choice's entry, or -1."""
        return _find.run(self.tables.log, id_hash)

    @property
    def closed(self) -> int:
        """The number of the first entry whose window is open."""
        return self._bounds.open

    @property
    def forgotten(self) -> int:
        """The number of the first entry that is remembered."""
        return self._bounds.first

    def known_units(self) -> Units:
        units = self.units = self.units or Units()
        return units

    @property
    def last_number(self) -> int:
        return self.tables.log.bounds.item()[1] - 1

    @property
    def oldest_correctable(self) -> int:
        """The number of the oldest entry that can still get a reward."""
        return self._bounds.final

    def note_leap(self) -> None:
        _note_leap.run(self.tables.log)

    def move_leap(self, events: int, time: float) -> None:
        """The last events have turned out to be right."""
        _move_leap.run(self.tables.log, events, time)

    def expire(self, final_to: float, timing: Timing) -> Iterator[EarlyReward]:
        """Let go of what is past its time. Yields the rewards whose choices never came."""
        _expire.run(self.tables, final_to, self.watermark.expiry_time, *timing[:3])
        return self.early.take_before(self._bounds.awaited) if self.early else iter(())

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

    def start_over(self) -> None:
        """Learning has forgotten the trials that it had, and so must get no corrections of them."""
        self.tables.arms["reset_at"] = self.tables.arms["reset_at"].clip(self.observed)

    @property
    def _bounds(self) -> _Numbers:
        return _Numbers(*self.tables.log.bounds.item())

    def make_room(self, extra: int = 0) -> None:
        free, bounds = self._log.make_room(extra), self._bounds
        self.tables = self.tables._replace(log=self._log.tables)
        self._room = min(free, max(1, limits.WAITING - (bounds.end - bounds.open)))

    def logs(self) -> dict[str, KeyedLog]:
        """Those that are stored in segments, by name."""
        return {"ids": self._log, "units": self.units.log} if self.units else {"ids": self._log}

    def with_early(self, segment: Segment) -> IdSegment:
        """A segment of the ids, with the rewards that wait in it."""
        waiting = self.early.by_number if self.early else {}
        numbers = range(segment.start, segment.start + segment.entries.shape[0])
        early = {n: waiting[n] for n in numbers if n in waiting} if waiting else {}
        return IdSegment(segment.start, segment.entries, early)

    def store(self) -> StoredJoin:
        bounds, arms = map(storage.store, (self.tables.log.bounds, self.tables.arms))
        units = self.units and storage.store(self.units.log.tables.bounds)
        return StoredJoin(bounds, arms, self.watermark, units)

    def load(self, stored: StoredJoin, read: Callable[[str, int], IdSegment]) -> None:
        """`read` gives a segment, from its log's name and its number."""
        came_early: dict[int, EarlyReward] = {}

        def read_ids(number: int) -> Segment:
            segment = read("ids", number)
            came_early.update(segment.early)
            return segment

        self._log.load(storage.load(Bounds, stored.bounds), read_ids)
        self.tables = JoinTables(self._log.tables, storage.load(ArmWindows, stored.arms))
        self.watermark = stored.watermark
        windows.recount(self.tables)
        if stored.units:
            bounds = storage.load(Span, stored.units)
            self.known_units().log.load(bounds, lambda number: read("units", number))
        awaited = self._bounds.awaited
        for number, early in came_early.items():
            if number >= awaited:
                self.early = self.early or EarlyRewards()
                self.early.add(number, early)
