"""A monitor's interface for Python. It owns the tables that the kernels of `step` work on."""

import math
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from ..detectors import BGLR, Detector, bank
from ..detectors.bank import Bank, StoredBank
from ..detectors.bernoulli import BERNOULLI
from ..detectors.gaussian import GAUSSIAN
from ..detectors.interface import Detection, Family
from ..kernels import storage
from ..kernels.jit import Direct
from ..kernels.storage import StoredTable
from ..kernels.tables import as_bytes, grown, table
from . import attribution, late_rewards, step, verdicts
from .attribution import ALL_STREAMS, ONE_STREAM, UNDECIDED
from .auto import silence
from .auto import step as auto_step
from .auto import tables as auto
from .auto.state import ENDINGS
from .auto.tables import NO_AUTO, Ending, Notice, StoredAuto
from .config import WATCHES, MonitorConfig
from .late_rewards import Span
from .state import MonitorTables, Shared, Stream, Sums
from .verdicts import VERDICTS

#: Many streams share a process, so each keeps fewer splits than a detector on its own does.
STREAM_SPLITS = 40

_FORMER_DEFAULT = BGLR()  # the detector of stored monitors that have no state of `auto`'s
_NO_SUMS = table(Sums, 0)
_VERDICT_BY_ENDING = {"recovered": "confirmed", "refuted": "refuted"}

_reset, _withdraw = Direct(step.reset), Direct(auto_step.withdraw)
_idle_timeout, _note_alarm = Direct(attribution.idle_timeout), Direct(attribution.note_alarm)
_fill_noise = Direct(step.fill_noise)
_weigh, _find_silences = Direct(attribution.weigh), Direct(silence.find_in)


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
    sums: StoredTable | None = None
    detectors: StoredBank | None = None
    auto: StoredAuto | None = None
    late: dict[int, list[Span]] | None = None


class Monitor:
    """Streams are numbered from 0. A new one is not live."""

    __slots__ = ("_config", "_late", "tables")

    def __init__(self, config: MonitorConfig, stored: StoredMonitor | None = None) -> None:
        self._late = stored and stored.late  # by stream; made for the first
        detectors = _empty_bank(config.detector or _FORMER_DEFAULT)
        shared, streams, sums, own = table(Shared, 1), table(Stream, 0), _NO_SUMS, NO_AUTO
        if stored:
            shared = storage.load(Shared, stored.shared)
            streams = storage.load(Stream, stored.streams)
        if stored and stored.sums and stored.detectors:
            sums = storage.load(Sums, stored.sums)
            detectors = bank.load(detectors, stored.detectors)
        elif stored and stored.auto:
            own = auto.load(stored.auto)
        self.tables: Any = MonitorTables(shared, streams, sums, detectors, own, True, False, 0)
        self._config = config
        self.use(config)

    def store(self) -> StoredMonitor:
        tables = self.tables
        stored = StoredMonitor(storage.store(tables.shared), storage.store(tables.streams))
        if self._config.detector:
            stored.sums, stored.detectors = storage.store(tables.sums), bank.store(tables.detectors)
        else:
            stored.auto = auto.store(tables.auto)
        stored.late = self._late
        return stored

    @property
    def nbytes(self) -> int:
        shared, streams, sums, detectors, own, *_ = self.tables
        return sum(rows.nbytes for rows in (shared, streams, sums, *detectors[1:], *own))

    def use(self, config: MonitorConfig) -> None:
        """Go on with another configuration. A detector of the same kind keeps what the last has
        seen, and `auto` starts from a named detector's means."""
        shared, streams, sums, detectors, own, *_ = self.tables
        if detector := config.detector:
            empty = _empty_bank(detector)
            kept = (
                detectors
                if detectors.settings is empty.settings
                else bank.carry_over(detectors, empty)
            )
            kept = None if len(own.shared) else kept
            if kept is None:
                self._late, streams["evidence"]["reversed"] = None, False
            detectors, own = kept or bank.grow(empty, len(streams)), NO_AUTO
            sums = sums if len(sums) == len(streams) else table(Sums, len(streams))
        else:
            if not len(own.shared):
                own = auto.grow(auto.new(), len(streams), config)
                auto.start_from(own, *self.recent_sums(), *bank.progress(detectors))
            own = auto.configure(own, config)
            sums, detectors = _NO_SUMS, _empty_bank(_FORMER_DEFAULT)
        self._config, seasonal = config, detector.seasonal if detector else True
        options = (seasonal, config.restarts_all, WATCHES[config.watch])
        self.tables = MonitorTables(shared, streams, sums, detectors, own, *options)

    def grow(self, streams: int) -> None:
        tables = self.tables._replace(streams=grown(Stream, self.tables.streams, streams))
        if self._config.detector:
            sums, detectors = (
                grown(Sums, tables.sums, streams),
                bank.grow(tables.detectors, streams),
            )
            self.tables = tables._replace(sums=sums, detectors=detectors)
        else:
            self.tables = tables._replace(auto=auto.grow(tables.auto, streams, self._config))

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
        if self._config.detector:
            as_bytes(self.tables.sums[stream : stream + 1])[:] = 0
            bank.clear(self.tables.detectors, stream)
        else:
            auto.clear(self.tables.auto, stream)
        if self._late:
            self._late.pop(stream, None)

    def note_late_reward(self, stream: int, position: float, gain: float) -> None:
        self._late = self._late or {}
        late_rewards.add(self._late.setdefault(stream, []), position, gain)

    def evidence_left(self, change: Change) -> float:
        """The share of the evidence for a change that stays once the late rewards are counted."""
        spans = self._late.get(change.stream) if self._late else None
        family = self._family(change.stream)
        return late_rewards.evidence_left(spans, change.alarm, family) if spans else 1.0

    def recent_sums(self) -> tuple[Any, Any]:
        """Each stream's trials and total since its last change."""
        return self.tables.streams["trials"].copy(), self.tables.streams["total"].copy()

    def noise(self, stream: int, means: Any, trials: Any) -> Any:
        """The standard deviation of a mean over each number of trials. NaN where unknown."""
        noise = np.empty(len(means))
        _fill_noise.run(self.tables, stream, np.array(means, float), np.array(trials, float), noise)
        return noise

    def has_rates(self, stream: int) -> bool:
        """Whether the stream's values are successes among its trials."""
        return self._family(stream) is BERNOULLI

    def last_alarm(self, stream: int) -> Detection:
        return Detection(*self.tables.streams["last_alarm"][stream].item())

    # Attribution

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
        is_named = evidence["alarmed"] if scope == ONE_STREAM else evidence["apart"]

        def change(stream: int, shared: bool, accounts_for: list[int]) -> Change:
            alarm, ts = evidence["alarm"][stream].item(), float(evidence["alarm_ts"][stream])
            return Change(stream, shared, accounts_for, Detection(*alarm), ts)

        changes = [change(stream, False, [stream]) for stream in is_named.nonzero()[0].tolist()]
        if scope == ALL_STREAMS:
            first = int(self.tables.shared["attribution"]["stream"][0])
            alarmed = (evidence["alarmed"] & ~is_named).nonzero()[0].tolist()
            changes.insert(0, change(first, True, alarmed))
        evidence["alarmed"] = False
        return changes

    def is_reversed(self, stream: int) -> bool:
        return bool(self.tables.streams["evidence"]["reversed"][stream])

    def attribute_reversals(self, ts: float) -> int:
        """After `changes`, open the attribution of any alarm that had to wait for them. The
        stream's next observation would do that too, but none may come. Returns its scope."""
        waiting = self.tables.streams["evidence"]["reversed"].nonzero()[0].tolist()
        for stream in waiting:
            _note_alarm.run(self.tables, stream, ts)
        return _weigh.run(self.tables, ts, False) if waiting else UNDECIDED

    # Verdicts

    def note_alert(self, change: Change, alert: int) -> None:
        """Date the change, and begin to test alert number `alert` on fresh trials."""
        streams, family = self.tables.streams, self._family(change.stream)
        streams["changed_at"][slice(None) if change.shared else change.stream] = (
            change.alarm.change_ts
        )
        retest = streams[change.stream].retest
        if self._config.detector:
            verdicts.begin(retest, alert, change.alarm, bank.code_of(family.name), family.high)
        else:
            retest.alert, retest.family = alert, 0
            retest.verdict = self.tables.auto.states["incident"]["verdict"][change.stream]

    def has_verdict(self, stream: int) -> bool:
        return self.tables.streams["retest"]["verdict"][stream] != verdicts.UNKNOWN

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

    # Incidents, which only `auto` has

    @property
    def has_incidents(self) -> bool:
        return not self._config.detector

    def is_in_incident(self, stream: int) -> bool:
        return bool(self.tables.auto.states["incident"]["direction"][stream])

    def take_ending(self, stream: int) -> Ending:
        """Of the stream's last incident of the level. That settles its verdict, too."""
        how = ENDINGS[self.tables.auto.states["incident"]["ending"][stream]] or "accepted"
        verdict = VERDICTS.index(_VERDICT_BY_ENDING.get(how, "unknown"))
        self.tables.streams["retest"]["verdict"][stream] = verdict
        return Ending("level", stream, how)

    def take_news(self, stream: int, news: int) -> list[Notice | Ending]:
        """That of a `Report`, but for the end of an incident of the level."""
        own = self.tables.auto
        found = [auto.take_spread(own, stream)] if news & step.SPREAD else []
        if news & (step.HEARD | step.SILENCES):
            found += auto.take_silences(own, None if news & step.SILENCES else stream)
        return found

    def withdraw(self, stream: int, is_gone: bool) -> None:
        """Drop the stream's incident of the level. One that `is_gone` is not missed, either."""
        if self.has_incidents:
            _withdraw.run(self.tables.auto, stream, is_gone)

    @property
    def silence_deadline(self) -> float:
        """The time by the driver's clock from which `pass_silence` has something to do."""
        if not len(self.tables.auto.shapes):
            return math.inf
        clock = self.tables.auto.shared[0].clock
        wait = float(clock.next_deadline - clock.now + clock.batch_wait)
        since = float(clock.quiet_since)
        return (since and since + wait) if clock.next_deadline else math.inf

    def skip_downtime(self, seconds: float) -> None:
        """Senders may have been turned away, so this time is no silence."""
        since = self.tables.auto.shared["clock"]["quiet_since"]
        since += seconds * (since > 0)

    def pass_silence(self, until: float) -> list[Notice | Ending]:
        """Event time runs on with the driver's clock while no observation comes."""
        is_due = until >= self.silence_deadline and _find_silences.run(self.tables.auto, until)
        return auto.take_silences(self.tables.auto, None) if is_due else []

    def _family(self, stream: int) -> Family:
        if self._config.detector:
            return self._config.detector.algorithm.family
        return GAUSSIAN if self.tables.auto.states["values"]["is_measure"][stream] else BERNOULLI


@lru_cache(maxsize=256)
def _empty_bank(detector: Detector) -> Bank:
    """Monitors with the same detector share its settings."""
    return bank.new(detector, 0, detector.splits_within(STREAM_SPLITS))


def stream_bytes(detector: Detector) -> int:
    """What the detector needs for each stream."""
    _, states, splits = _empty_bank(detector)
    return states.shape[1] + splits.shape[1]


#: For kernels, where there is no monitor.
NO_MONITOR = Monitor(MonitorConfig(_FORMER_DEFAULT)).tables._replace(shared=table(Shared, 0))
