"""Publishing alerts and their verdicts."""

from typing import TYPE_CHECKING

from ...detectors.detector import Alarm
from ...policies.scope import suspect
from ...policies.state import ALL_ARMS, BELIEFS, GLOBAL_RESTART, LOCAL_RESTART, ONE_ARM, UNDECIDED
from .. import limits
from . import verdict
from .records import Alert, Verdict
from .status import SAMPLE_BUCKETS, SECOND_BUCKETS
from .truth import score_alert

if TYPE_CHECKING:
    from .learner import Learner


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
    elif core["inquiry"]["scope"] == ONE_ARM:
        for arm in suspects:
            _alert(learner, arm, roster.names[arm], cut_by([arm]))
    core["inquiry"]["scope"] = UNDECIDED
    for arm in roster.bandit.arms["case"]["turned"].nonzero()[0].tolist():
        suspect(roster.bandit, arm, float(learner.books["ts"][0]))  # it may get no next trial


def _alert(learner: "Learner", arm: int, name: str | None, reset: list[int]) -> None:
    roster, window = learner.roster, learner.definition.reward_window
    row = roster.bandit.arms[arm]
    alarm, change_ts = Alarm.latest(row["case"]), float(row["case"]["found"]["change_ts"])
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
        direction="up" if alarm.after > alarm.before else "down",
        before=low + (high - low) * alarm.before,
        after=low + (high - low) * alarm.after,
        ts=ts,
        change_ts=change_ts,
        delay_samples=alarm.at - alarm.change,
        statistic=alarm.statistic,
        threshold=alarm.threshold,
        reset=[roster.names[slot] or "" for slot in reset[: limits.BANDIT_ARMS]],
    )
    learner.out.append(alert)
    learner.counts.add(f"alerts/{alert.scope}/{alert.direction}")
    learner.counts.add("streams", len(roster.slots) if name is None else max(1, len(reset)))
    learner.counts.observe("estimated_samples", SAMPLE_BUCKETS, alert.delay_samples)
    learner.counts.observe("estimated_seconds", SECOND_BUCKETS, max(0.0, ts - change_ts))
    score_alert(learner, roster.tallies[arm], roster.tallies[concerned], ts)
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
