"""Alerts, their verdicts, and their score against `truth` events."""

from typing import TYPE_CHECKING, Any

from ...policies.state import ALL_ARMS, BELIEFS, GLOBAL_RESTART, LOCAL_RESTART
from .. import limits
from . import verdict
from .records import Alert, Verdict
from .status import SAMPLE_BUCKETS, SECOND_BUCKETS

if TYPE_CHECKING:
    from .learner import Learner

# An arm's `truth`: no known change; one that awaits its alert; one of all arms that has had it.
_STEADY, _CHANGED, _ALL_CHANGED, _ANSWERED = range(4)


def publish_alerts(learner: "Learner") -> None:
    """One for each arm that alarmed in the inquiry that has just closed, or one for all."""
    roster = learner.roster
    core = roster.bandit.core[0]
    suspects = roster.bandit.arms["case"]["suspect"].nonzero()[0].tolist()

    def cut_by(alarmed: list[int]) -> list[int]:
        if core["memory"] == GLOBAL_RESTART:
            return list(roster.live().values())
        return alarmed if core["memory"] in (LOCAL_RESTART, BELIEFS) else []

    if core["inquiry"]["scope"] == ALL_ARMS:
        _alert(learner, int(core["inquiry"]["arm"]), None, cut_by(suspects))
    elif core["inquiry"]["scope"]:
        for arm in suspects:
            _alert(learner, arm, roster.names[arm], cut_by([arm]))
    core["inquiry"]["scope"] = 0


def _alert(learner: "Learner", arm: int, name: str | None, reset: list[int]) -> None:
    roster, window = learner.roster, learner.definition.reward_window
    row = roster.bandit.arms[arm]
    at, change, before, after, statistic, threshold, change_ts, *_ = row["case"]["found"].item()
    ts = float(row["case"]["ts"]) + (window or 0)
    concerned = slice(None) if name is None else slice(arm, arm + 1)
    if not window:  # rewards that never came would stay pending
        roster.bandit.arms["pending"][reset] = 0
    roster.tallies["changed_at"][concerned] = change_ts
    end_retests(learner, concerned, ts)
    low, high = learner.definition.bounds
    learner.alerts += 1
    alert = Alert(
        experiment=learner.name,
        id=f"{learner.name}-{learner.alerts}",
        arm=name,
        scope="all" if name is None else "arm",
        direction="up" if after > before else "down",
        before=low + (high - low) * before,
        after=low + (high - low) * after,
        ts=ts,
        change_ts=change_ts,
        delay_samples=round(at - change),
        statistic=statistic,
        threshold=threshold,
        reset=[roster.names[slot] or "" for slot in reset[: limits.BANDIT_ARMS]],
    )
    learner.out.append(alert)
    learner.counts.add(f"alerts/{alert.scope}/{alert.direction}")
    learner.counts.add("streams", len(roster.slots) if name is None else max(1, len(reset)))
    learner.counts.observe("estimated_samples", SAMPLE_BUCKETS, alert.delay_samples)
    learner.counts.observe("estimated_seconds", SECOND_BUCKETS, max(0.0, ts - change_ts))
    _score(learner, roster.tallies[arm], roster.tallies[concerned], ts)
    verdict.begin(roster.tallies[arm]["retest"], row, learner.alerts)


def end_retests(learner: "Learner", arms: slice, ts: float) -> None:
    """Publish these arms' verdicts as they stand: `unknown`, unless the test has decided."""
    retests = learner.roster.tallies["retest"][arms]
    for arm in retests["alert"].nonzero()[0]:
        outcome = verdict.VERDICTS[retests["verdict"][arm]]
        alert = f"{learner.name}-{retests['alert'][arm]}"
        learner.out.append(Verdict(learner.name, alert, outcome, ts))
        learner.counts.add(f"verdicts/{outcome}")
    retests["alert"] = learner.roster.bandit.arms["owed"][arms] = 0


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


def _score(learner: "Learner", alarmed: Any, concerned: Any, ts: float) -> None:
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
