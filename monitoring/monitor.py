"""A monitor's interface for Python. It owns the tables that the kernels of `step` work on."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from msgspec import Struct

from ..detectors import BGLR, Detector, bank
from ..detectors.bank import Bank, StoredBank
from ..detectors.interface import Detection
from ..kernels import storage
from ..kernels.jit import Direct
from ..kernels.storage import StoredTable
from ..kernels.tables import as_bytes, grown, table
from . import attribution, late_rewards, step, verdicts
from .attribution import ALL_STREAMS, ONE_STREAM
from .late_rewards import Span
from .state import MonitorTables, Shared, Stream
from .verdicts import VERDICTS

#: Many streams share a process, so each keeps fewer splits than a detector on its own does.
STREAM_SPLITS = 40

_reset = Direct(step.reset)
_idle_timeout, _note_alarm = Direct(attribution.idle_timeout), Direct(attribution.note_alarm)


class Change(NamedTuple):
    """What a closed attribution has found."""

    stream: int  # whose alarm describes it
    shared: bool  # whether all streams have changed
    alarmed: list[int]  # the streams whose alarms it accounts for
    alarm: Detection
    ts: float  # of that alarm


class StoredMonitor(Struct):
    shared: StoredTable
    streams: StoredTable
    detectors: StoredBank
    late: dict[int, list[Span]] | None = None


class Monitor:
    """Streams are numbered from 0. A new one is not live."""

    __slots__ = ("_detector", "_late", "tables")

    def __init__(
        self, detector: Detector, restarts_all: bool = False, stored: StoredMonitor | None = None
    ) -> None:
        self._detector, detectors = detector, _empty_bank(detector)
        self._late = stored and stored.late  # by stream; made for the first
        if stored:
            shared = storage.load(Shared, stored.shared)
            streams = storage.load(Stream, stored.streams)
            detectors = bank.load(detectors, stored.detectors)
        else:
            shared, streams = table(Shared, 1), table(Stream, 0)
        self.tables: Any = MonitorTables(
            shared, streams, detectors, detector.seasonal, restarts_all
        )

    def store(self) -> StoredMonitor:
        shared, streams, detectors, *_ = self.tables
        tables = storage.store(shared), storage.store(streams), bank.store(detectors)
        return StoredMonitor(*tables, self._late)

    @property
    def nbytes(self) -> int:
        shared, streams, detectors, *_ = self.tables
        return shared.nbytes + streams.nbytes + detectors.states.nbytes + detectors.splits.nbytes

    def use(self, detector: Detector, restarts_all: bool) -> None:
        """Go on with another detector. One of the same kind keeps what the last has seen."""
        shared, streams, old, *_ = self.tables
        self._detector, empty = detector, _empty_bank(detector)
        detectors = bank.carry_over(old, empty)
        if detectors is None:
            detectors, self._late = bank.grow(empty, len(streams)), None
            streams["evidence"]["reversed"] = False
        self.tables = MonitorTables(shared, streams, detectors, detector.seasonal, restarts_all)

    def grow(self, streams: int) -> None:
        self.tables = self.tables._replace(
            streams=grown(Stream, self.tables.streams, streams),
            detectors=bank.grow(self.tables.detectors, streams),
        )

    def set_live(self, live: Sequence[bool]) -> None:
        self.tables.streams["live"][: len(live)] = live
        self.tables.shared["live"] = sum(live)

    def admit(self, stream: int) -> None:
        """Make one more stream live, at a cost that does not grow with their number."""
        self.tables.streams["live"][stream] = True
        self.tables.shared["live"] += 1
        self.reset(stream)

    def reset(self, stream: int) -> None:
        _reset.run(self.tables, stream)

    def clear(self, stream: int) -> None:
        """Make the stream's rows new, for another stream to use."""
        as_bytes(self.tables.streams[stream : stream + 1])[:] = as_bytes(table(Stream, 1))
        bank.clear(self.tables.detectors, stream)
        if self._late:
            self._late.pop(stream, None)

    def note_late_reward(self, stream: int, position: float, gain: float) -> None:
        self._late = self._late or {}
        late_rewards.add(self._late.setdefault(stream, []), position, gain)

    def evidence_left(self, change: Change) -> float:
        """The share of the evidence for a change that stays once the late rewards are counted."""
        spans = self._late.get(change.stream) if self._late else None
        family = self._detector.algorithm.family
        return late_rewards.evidence_left(spans, change.alarm, family) if spans else 1.0

    def recent_sums(self) -> tuple[Any, Any]:
        """Each stream's trials and total since its last alarm."""
        return self.tables.streams["trials"].copy(), self.tables.streams["total"].copy()

    def last_alarm(self, stream: int) -> Detection:
        return Detection(*self.tables.streams["last_alarm"][stream].item())

    @property
    def is_attributing(self) -> bool:
        """Whether an alarm waits for its scope."""
        return bool(self.tables.shared["attribution"]["open"][0])

    @property
    def idle_timeout(self) -> float:
        """Seconds without observations for which an alarm would still wait for its scope."""
        return _idle_timeout.run(self.tables) if self.is_attributing else 0.0

    def pass_idle(self, now: float) -> bool:
        """True once no alarm should wait any longer."""
        since = self.tables.shared["attribution"]["quiet_since"]
        since[0] = since[0] or now
        return now >= self.idle_deadline

    @property
    def idle_deadline(self) -> float:
        """The time from which `pass_idle` has something to do."""
        if not self.is_attributing:
            return math.inf
        return float(self.tables.shared["attribution"]["quiet_since"][0]) + self.idle_timeout

    def changes(self, scope: int) -> list[Change]:
        """Those of the attribution that has just closed with this scope."""
        evidence = self.tables.streams["evidence"]
        alarmed = evidence["alarmed"].nonzero()[0].tolist()

        def change(stream: int, accounts_for: list[int]) -> Change:
            alarm, ts = evidence["alarm"][stream].item(), float(evidence["alarm_ts"][stream])
            return Change(stream, scope == ALL_STREAMS, accounts_for, Detection(*alarm), ts)

        if scope == ONE_STREAM:
            return [change(stream, [stream]) for stream in alarmed]
        return [change(int(self.tables.shared["attribution"]["stream"][0]), alarmed)]

    def note_alert(self, change: Change, alert: int) -> None:
        """Date the change, and begin to test alert number `alert` on fresh trials."""
        streams, family = self.tables.streams, self._detector.algorithm.family
        streams["changed_at"][slice(None) if change.shared else change.stream] = (
            change.alarm.change_ts
        )
        retest = streams[change.stream].retest
        verdicts.begin(retest, alert, change.alarm, bank.code_of(family.name), family.high)

    def end_retests(self, stream: int | None) -> Iterator[tuple[int, str]]:
        """One stream's, or all. Yields each alert's number, and its verdict as it stands."""
        retests = self.tables.streams["retest"]
        retests = retests if stream is None else retests[stream : stream + 1]
        for row in retests["alert"].nonzero()[0]:
            yield int(retests["alert"][row]), VERDICTS[retests["verdict"][row]]
        retests["alert"] = 0

    def drop_retest(self, stream: int, alert: int) -> None:
        """End the test of this alert, if it still runs, without a verdict."""
        running = self.tables.streams["retest"]["alert"]
        if running[stream] == alert:
            running[stream] = 0

    def attribute_reversals(self, ts: float) -> None:
        """After `changes`, open the attribution of any alarm that undid an earlier one. The
        stream's next observation would do that too, but none may come."""
        for stream in self.tables.streams["evidence"]["reversed"].nonzero()[0].tolist():
            _note_alarm.run(self.tables, stream, ts)


@lru_cache(maxsize=256)
def _empty_bank(detector: Detector) -> Bank:
    """Monitors with the same detector share its settings."""
    return bank.new(detector, 0, detector.splits_within(STREAM_SPLITS))


def stream_bytes(detector: Detector) -> int:
    """What the detector needs for each stream."""
    _, states, splits = _empty_bank(detector)
    return states.shape[1] + splits.shape[1]


#: For kernels, where there is no monitor.
NO_MONITOR = Monitor(BGLR()).tables._replace(shared=table(Shared, 0))
