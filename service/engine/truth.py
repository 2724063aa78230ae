"""Scoring alerts against `truth` events: detected, missed or false, and how late."""

from typing import Any

from ...kernels import storage
from ...kernels.storage import StoredTable
from ...kernels.tables import Record, grown, table
from .status import SAMPLE_BUCKETS, SECOND_BUCKETS, Counts

_STEADY = 0  # the arm has no known change
_CHANGED = 1  # its own change awaits an alert
_ALL_CHANGED = 2  # a change of all arms awaits an alert
_ANSWERED = 3  # a change of all arms has been scored on another arm


class KnownChange(Record):
    state: int
    ts: float
    trials: float  # the arm's, when it changed
    alarm_trials: float  # the arm's, at its last alarm


_NO_CHANGES = table(KnownChange, 0)


class TruthScores:
    """Its table stays empty until the first `truth` event, which most experiments never get."""

    __slots__ = ("_arms", "_counts")

    def __init__(self, counts: Counts, stored: StoredTable | None = None) -> None:
        self._counts = counts
        self._arms = storage.load(KnownChange, stored) if stored else _NO_CHANGES

    def store(self) -> StoredTable:
        return storage.store(self._arms)

    def grow(self, arms: int) -> None:
        if len(self._arms):
            self._arms = grown(KnownChange, self._arms, arms)

    def clear(self, arm: int) -> None:
        self._rows(arm)[:] = KnownChange.defaults

    def note_change(self, arm: int | None, ts: float, trials: Any) -> None:
        """Of one arm, or of all. `trials` has each arm's so far, with those that wait in a window.
        An earlier change that has had no alert is now missed."""
        if not len(self._arms):
            self._arms = table(KnownChange, len(trials))
        concerned = self._rows(arm)
        self._counts.add("truths")
        self._counts.add("missed", _unanswered(concerned))
        self._answer_for_all(concerned)
        concerned["state"], concerned["ts"] = _ALL_CHANGED if arm is None else _CHANGED, ts
        concerned["trials"] = trials if arm is None else trials[arm]

    def note_alarm(self, arm: int, trials: float) -> None:
        self._rows(arm)["alarm_trials"] = trials

    def score_alert(self, arm: int, shared: bool, ts: float) -> None:
        """The alert comes from this arm's alarm. A `shared` one is about all arms."""
        if not self._score(arm, shared, ts):
            self._counts.add("false_alarms")

    def score_recovery(self, arm: int, ts: float) -> None:
        """The end of an incident finds a change back, and is never a false alarm."""
        self._score(arm, False, ts)

    def _score(self, arm: int, shared: bool, ts: float) -> bool:
        concerned = self._rows(None if shared else arm)
        after_change = shared or concerned["trials"] < concerned["alarm_trials"]
        if not ((concerned["state"] != _STEADY) & after_change).any():
            return False
        alarmed = self._arms[arm]
        if detected := _unanswered(concerned):
            self._counts.add("detected", detected)
            if alarmed["state"] in (_CHANGED, _ALL_CHANGED):
                delay = max(0.0, float(alarmed["alarm_trials"] - alarmed["trials"]))
                self._counts.observe("true_samples", SAMPLE_BUCKETS, delay)
                seconds = max(0.0, ts - float(alarmed["ts"]))
                self._counts.observe("true_seconds", SECOND_BUCKETS, seconds)
        self._answer_for_all(concerned)
        concerned["state"] = _STEADY
        return True

    def _rows(self, arm: int | None) -> Any:
        return self._arms if arm is None else self._arms[arm : arm + 1]

    def _answer_for_all(self, concerned: Any) -> None:
        """A change of all arms is scored once, whichever of them it is scored on."""
        if (concerned["state"] == _ALL_CHANGED).any():
            self._arms["state"][self._arms["state"] == _ALL_CHANGED] = _ANSWERED


def _unanswered(rows: Any) -> int:
    return int((rows["state"] == _CHANGED).sum() + (rows["state"] == _ALL_CHANGED).any())
