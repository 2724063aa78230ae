"""An experiment's alerts, each with what became of it."""

import math
from collections import deque
from typing import Literal

from msgspec import Struct

from .. import limits
from .definition import Definition
from .records import Alert, Resolved, Verdict

# A named detector never says that a change is over, so its alert is open for this long.
_LAPSE_SECONDS = 900.0
_RECOVERY_SECONDS = limits.DAY  # within which its alert the other way can be a recovery
_NEAR_NORMAL = 0.5  # as a share of the change
_RESET_NAMES = 20_000  # in the ended alerts together; one alert can list 1,000 arms

Severity = Literal["warning", "critical"]


class Incident(Struct, array_like=True, gc=False):
    alert: Alert
    severity: Severity
    is_held: bool  # it was found in a backfill that is still running, so it may be long over
    lapses_at: float | None  # by the driver's clock; 0 until a tick, and None if it ends otherwise
    verdicts: list[Verdict] = []
    resolved: Resolved | None = None
    is_recovery: bool = False  # a named detector's alert that undoes an earlier one; never open

    @property
    def verdict(self) -> str | None:
        return self.verdicts[-1].verdict if self.verdicts else None


class StoredIncidents(Struct, array_like=True, gc=False):
    open: list[Incident] = []
    ended: list[Incident] = []
    is_backfilling: bool = False


class IncidentLog:
    """Holds all that are open, and the latest that have ended."""

    __slots__ = (
        "_by_id",
        "_ended",
        "_lapsed",
        "_lapsing",
        "_reset_names",
        "_watch",
        "_welcomes_rises",
        "has_news",
        "is_backfilling",
        "open",
    )

    def __init__(self, stored: StoredIncidents) -> None:
        self.open = {each.alert.id: each for each in stored.open}  # oldest first
        self.has_news = bool(self.open)  # of the open ones; the engine clears this
        self.is_backfilling = stored.is_backfilling
        self._watch, self._welcomes_rises = "both", False
        self._ended = deque(stored.ended) if stored.ended else None  # an empty one takes 600 bytes
        self._by_id = {each.alert.id: each for each in stored.ended} | self.open
        # A named detector's alerts by arm: the one that is open, and the latest that has ended.
        self._lapsing, self._lapsed = (
            {each.alert.arm: each for each in incidents if each.lapses_at is not None}
            for incidents in (stored.open, stored.ended)
        )
        self._reset_names = sum(len(each.alert.reset) for each in stored.ended)

    def store(self) -> StoredIncidents:
        ended = list(self._ended or ())
        return StoredIncidents(list(self.open.values()), ended, self.is_backfilling)

    def follow(self, definition: Definition) -> None:
        self.has_news |= bool(self.open) and definition.watch != self._watch
        self._watch, self._welcomes_rises = definition.watch, definition.welcomes_rises

    def paging(self) -> list[Incident]:
        """The open ones, without those of a running backfill or that a new `watch` rules out."""
        return [e for e in self.open.values() if not e.is_held and self._is_watched(e.alert)]

    def all(self) -> list[Incident]:
        """In the order of their alerts."""
        return sorted(self._by_id.values(), key=lambda each: (len(each.alert.id), each.alert.id))

    def get(self, alert: str) -> Incident | None:
        return self._by_id.get(alert)

    def begin(self, alert: Alert, gets_resolved: bool) -> None:
        incident = Incident(alert, self._severity(alert), self.is_backfilling, None)
        left = -math.inf if gets_resolved else self._change_left(alert)
        incident.is_recovery = left > -_NEAR_NORMAL
        if not gets_resolved and left < _NEAR_NORMAL:  # a partial recovery ends nothing
            incident.lapses_at = 0.0
            if earlier := self._lapsing.get(alert.arm):
                self._end(earlier)
            self._lapsing[alert.arm] = incident
        self.open[alert.id] = self._by_id[alert.id] = incident
        self.has_news = True
        if incident.is_recovery:
            incident.severity = "warning"
            self._end(incident)

    def note_verdict(self, verdict: Verdict) -> None:
        if incident := self._by_id.get(verdict.alert):
            incident.verdicts.append(verdict)
            self.has_news |= verdict.alert in self.open
            if verdict.verdict == "refuted" and incident is self._lapsing.get(incident.alert.arm):
                self._end(incident)

    def note_resolved(self, resolved: Resolved) -> None:
        if incident := self.open.get(resolved.alert):
            incident.resolved = resolved
            self._end(incident)

    def end_backfill(self, ts: float) -> None:
        """What is still open at this event time is going on now."""
        self.is_backfilling = False
        for incident in [each for each in self.open.values() if each.is_held]:
            incident.is_held, self.has_news = False, True
            if incident.lapses_at is not None and incident.alert.ts + _LAPSE_SECONDS < ts:
                self._end(incident)

    @property
    def deadline(self) -> float:
        """The time by the driver's clock from which `lapse` has something to do."""
        if not (lapsing := self._lapsing.values()):
            return math.inf
        return min(next(iter(lapsing)).lapses_at or 0, next(reversed(lapsing)).lapses_at or 0)

    def lapse(self, now: float) -> None:
        for incident in list(self._lapsing.values()) if now >= self.deadline else ():
            incident.lapses_at = incident.lapses_at or now + _LAPSE_SECONDS
            if incident.lapses_at <= now:
                self._end(incident)

    def _severity(self, alert: Alert) -> Severity:
        is_welcome = self._welcomes_rises and (alert.kind, alert.direction) == ("level", "up")
        is_grave = alert.kind == "guardrail" or (alert.scope == "all" and not is_welcome)
        return "critical" if is_grave else "warning"

    def _is_watched(self, alert: Alert) -> bool:
        if self._watch == "both" or alert.kind not in ("level", "spread"):
            return True
        return alert.direction == (self._watch if alert.kind == "level" else "up")

    def _change_left(self, alert: Alert) -> float:
        """The share that it leaves of the last change of its arm, or of all arms. That is below 0
        where it goes past normal, and −∞ where it undoes none."""
        found = (self._lapsing.get(arm) or self._lapsed.get(arm) for arm in (alert.arm, None))
        last = max(filter(None, found), key=lambda each: each.alert.ts, default=None)
        if last is None or last.is_recovery or last.verdict == "refuted":
            return -math.inf
        first, size = last.alert, last.alert.after - last.alert.before
        is_opposite = first.direction != alert.direction and size != 0
        if not is_opposite or alert.ts - first.ts >= _RECOVERY_SECONDS:
            return -math.inf
        # An alert of all arms has the figures of any one of them.
        scale = first.after / alert.before if first.arm is None and alert.before else 1.0
        return (scale * alert.after - first.before) / size

    def _end(self, incident: Incident) -> None:
        del self.open[incident.alert.id]
        if incident.lapses_at is not None:
            self._lapsed[incident.alert.arm] = self._lapsing.pop(incident.alert.arm)
        ended = self._ended = self._ended or deque()
        ended.append(incident)
        self._reset_names += len(incident.alert.reset)
        while len(ended) > limits.ENDED_INCIDENTS or self._reset_names > _RESET_NAMES:
            oldest = self._by_id.pop(ended.popleft().alert.id)
            self._reset_names -= len(oldest.alert.reset)
            if self._lapsed.get(oldest.alert.arm) is oldest:
                del self._lapsed[oldest.alert.arm]
        self.has_news = True
