"""Scoring alerts against `truth` events: detected, missed or false, and how late."""

from typing import TYPE_CHECKING, Any

from .status import SAMPLE_BUCKETS, SECOND_BUCKETS

if TYPE_CHECKING:
    from .learner import Learner

# An arm's `truth`: no known change; its own, or one of all arms, that awaits its alert; and one
# of all arms that has had it.
_STEADY, _CHANGED, _ALL_CHANGED, _ANSWERED = range(4)


def note_truth(learner: "Learner", arm: int | None, ts: float) -> None:
    """A change that is followed by another before any alert is missed."""
    roster = learner.roster
    arms = slice(None) if arm is None else slice(arm, arm + 1)
    tallies = roster.tallies[arms]
    learner.counts.add("truths")
    learner.counts.add("missed", _unanswered(tallies))
    if (tallies["truth"] == _ALL_CHANGED).any():
        _answer_for_all(roster.tallies)
    waiting = roster.bandit.arms["pending"][arms] if learner.definition.reward_window else 0
    tallies["truth"], tallies["truth_ts"] = _ALL_CHANGED if arm is None else _CHANGED, ts
    tallies["truth_trials"] = tallies["trials"] + waiting


def score_alert(learner: "Learner", alarmed: Any, concerned: Any, ts: float) -> None:
    after_change = (
        concerned["truth_trials"] < alarmed["alarm_trials"] if len(concerned) == 1 else True
    )
    if not ((concerned["truth"] != _STEADY) & after_change).any():
        learner.counts.add("false_alarms")
        return
    if detected := _unanswered(concerned):
        learner.counts.add("detected", detected)
        if alarmed["truth"] in (_CHANGED, _ALL_CHANGED):
            delay = max(0.0, float(alarmed["alarm_trials"] - alarmed["truth_trials"]))
            learner.counts.observe("true_samples", SAMPLE_BUCKETS, delay)
            seconds = max(0.0, ts - float(alarmed["truth_ts"]))
            learner.counts.observe("true_seconds", SECOND_BUCKETS, seconds)
    if (concerned["truth"] == _ALL_CHANGED).any():
        _answer_for_all(learner.roster.tallies)
    concerned["truth"] = _STEADY


def _unanswered(tallies: Any) -> int:
    return int((tallies["truth"] == _CHANGED).sum() + (tallies["truth"] == _ALL_CHANGED).any())


def _answer_for_all(tallies: Any) -> None:
    tallies["truth"][tallies["truth"] == _ALL_CHANGED] = _ANSWERED
