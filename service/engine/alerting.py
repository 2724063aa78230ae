"""Publishing alerts, their verdicts, and the ends of their incidents."""

from dataclasses import replace
from typing import Any, NamedTuple, get_args

from ...detectors import Alarm
from ...detectors.interface import Detection
from ...monitoring.monitor import Change, Ending, Monitor, Notice
from .. import limits
from .incidents import IncidentLog
from .records import Alert, Kind, Output, Resolved, Verdict
from .reviews import Review, Reviews
from .status import SAMPLE_BUCKETS, SECOND_BUCKETS, Counts

KINDS = get_args(Kind)
Subject = tuple[str, int | None]  # of an incident: its kind, and its stream or None for all


class Finding(NamedTuple):
    """What a check of a test has found in an arm."""

    expected: float
    observed: float
    statistic: float
    threshold: float
    since: float  # the time of the first of its trials
    trials: float
    metric: str | None


class Alerts:
    __slots__ = ("_counts", "_experiment", "_monitor", "_out", "log", "number", "open", "reviews")

    def __init__(
        self,
        experiment: str,
        out: list[Output],
        counts: Counts,
        monitor: Monitor,
        number: int,
        reviews: list[Review],
        open: list[tuple[Subject, int]],
        log: IncidentLog,
    ) -> None:
        self.number = number  # of the latest alert
        self.reviews, self.log = Reviews(reviews), log
        self.open = dict(open)  # the alerts that are not resolved yet
        self._experiment, self._out, self._counts, self._monitor = experiment, out, counts, monitor

    def publish_change(
        self, change: Change, arm: str, scale: tuple[float, float], ts: float, reset: list[str]
    ) -> None:
        """`scale` has the rewards that the monitor sees as 0 and 1."""
        self.end_retests(None if change.shared else change.stream, ts)
        self._resolve(("level", change.stream), "accepted", ts)
        shown = None if change.shared else arm
        alert = self._publish("level", shown, change.alarm, scale, ts, reset[: limits.BANDIT_ARMS])
        self._counts.observe("estimated_samples", SAMPLE_BUCKETS, alert.delay_samples)
        self._counts.observe("estimated_seconds", SECOND_BUCKETS, max(0.0, ts - alert.change_ts))
        self._monitor.note_alert(change, self.number)
        if self._monitor.has_incidents:
            self.open["level", change.stream] = self.number

    def follow_up(self, stream: int, ts: float) -> None:
        """An incident may be confirmed, or over, by the time that its alert is published."""
        if self._monitor.has_incidents and not self._monitor.is_in_incident(stream):
            self.end_incident(self._monitor.take_ending(stream), ts)
        elif self._monitor.has_verdict(stream):
            self.end_retests(stream, ts)

    def publish_notice(
        self, notice: Notice, arm: str | None, scale: tuple[float, float], ts: float
    ) -> None:
        """These rest on many rows already, so they are confirmed at once."""
        low, high = scale
        scale = (0.0, high - low if notice.kind == "spread" else 1.0)
        self._resolve((notice.kind, notice.stream), "accepted", ts)
        self._publish(notice.kind, arm, notice.alarm, scale, ts, [])
        self.open[notice.kind, notice.stream] = self.number
        self._publish_verdict(self.number, "confirmed", ts)

    def publish_finding(self, kind: Kind, arm: str, found: Finding, ts: float) -> int:
        """It is confirmed at once. Returns its number, with which the caller resolves it."""
        figures = (found.expected, found.observed, found.statistic, found.threshold)
        alarm = Alarm(int(found.trials), 0, *figures)
        self._append(kind, arm, alarm, ts, min(ts, found.since), [], found.metric)
        self._publish_verdict(self.number, "confirmed", ts)
        return self.number

    def resolve(self, number: int, how: str, ts: float) -> None:
        self._publish_end(self._id(number), how, ts)

    def resolve_all(self, ts: float) -> None:
        """As the experiment is deleted."""
        for alert in [id for id, each in self.log.open.items() if each.lapses_at is None]:
            self._publish_end(alert, "accepted", ts)

    def end_incident(self, ending: Ending, ts: float) -> bool:
        """True if it had an alert."""
        if ending.kind == "level":
            self.end_retests(ending.stream, ts)
        ts = max(ts, ending.ts)
        had_alert = self._resolve((ending.kind, ending.stream), ending.how, ts)
        if (ending.kind, ending.how) == ("silence", "accepted"):  # so it will never recover
            streams = [each for _, each in self.open] if ending.stream is None else [ending.stream]
            for stream in dict.fromkeys(each for each in streams if each is not None):
                self.end_all(stream, ts)
                self._monitor.withdraw(stream, is_gone=True)
        return had_alert

    def follow(self, monitor: Monitor, ts: float) -> None:
        """Go on with a new monitor, which knows none of the alerts so far."""
        self.end_incidents(None, ts)
        self._monitor, self.reviews = monitor, Reviews()

    def end_retests(self, arm: int | None, ts: float) -> None:
        """One arm's, or all. Each gives its verdict as it stands."""
        for alert, verdict in self._monitor.end_retests(arm):
            if not self.reviews.defers(alert, verdict, ts):
                self._publish_verdict(alert, verdict, ts)

    def end_reviews(self, arm: int | None, ts: float) -> None:
        """Late rewards can no longer reach these alerts, so no fall that waits is confirmed."""
        for alert in self.reviews.end(arm):
            self._publish_verdict(alert, "unknown", ts)

    def end_incidents(self, arm: int | None, ts: float, kind: str | None = None) -> None:
        """One arm's, or all. The monitor follows them no longer."""
        for subject in list(self.open) if arm is None else [(each, arm) for each in KINDS]:
            if kind in (None, subject[0]):
                self._resolve(subject, "accepted", ts)

    def end_all(self, arm: int | None, ts: float) -> None:
        self.end_retests(arm, ts)
        self.end_reviews(arm, ts)
        self.end_incidents(arm, ts)

    def review(self, arm: int, ts: float) -> list[Change]:
        """After a late reward: refute what it has undone. Returns withheld changes that stand."""
        overturned = self.reviews.take_overturned(arm, self._monitor.evidence_left)
        for alert in filter(None, (review.alert for review in overturned)):
            self._monitor.drop_retest(arm, alert)
            self._publish_verdict(alert, "refuted", ts)
            if self.open.get(("level", arm)) == alert:
                self._resolve(("level", arm), "refuted", ts)
                self._monitor.withdraw(arm, is_gone=False)
        return [review.change for review in overturned if not review.alert]

    def pass_time(self, overdue_at: float, final_at: float, now: float, rewarded_at: Any) -> None:
        for alert, ts in self.reviews.pass_time(overdue_at, final_at, now, rewarded_at):
            self._publish_verdict(alert, "confirmed", ts)

    def _publish(
        self,
        kind: str,
        arm: str | None,
        found: Detection,
        scale: tuple[float, float],
        ts: float,
        reset: list[str],
    ) -> Alert:
        alarm, (low, high) = Alarm.of(found), scale
        before, after = (low + (high - low) * mean for mean in (alarm.before, alarm.after))
        alarm = replace(alarm, before=before, after=after)
        return self._append(kind, arm, alarm, ts, found.change_ts, reset)

    def _append(
        self,
        kind: str,
        arm: str | None,
        alarm: Alarm,
        ts: float,
        change_ts: float,
        reset: list[str],
        metric: str | None = None,
    ) -> Alert:
        self.number += 1
        alert = Alert(
            experiment=self._experiment,
            id=self._id(self.number),
            kind=kind,  # pyright: ignore[reportArgumentType]
            arm=arm,
            scope="all" if arm is None else "arm",
            direction="up" if alarm.after > alarm.before else "down",
            before=alarm.before,
            after=alarm.after,
            ts=ts,
            change_ts=change_ts,
            delay_samples=alarm.at - alarm.change,
            statistic=alarm.statistic,
            threshold=alarm.threshold,
            reset=reset,
            metric=metric,
        )
        self._out.append(alert)
        self.log.begin(alert, gets_resolved=kind != "level" or self._monitor.has_incidents)
        self._counts.add(f"alerts/{alert.scope}/{alert.direction}")
        return alert

    def _resolve(self, subject: Subject, how: str, ts: float) -> bool:
        if number := self.open.pop(subject, 0):
            self.resolve(number, how, ts)
        return bool(number)

    def _publish_verdict(self, number: int, verdict: str, ts: float) -> None:
        record = Verdict(self._experiment, self._id(number), verdict, ts)
        self._out.append(record)
        self.log.note_verdict(record)
        self._counts.add(f"verdicts/{verdict}")

    def _publish_end(self, alert: str, how: Any, ts: float) -> None:
        record = Resolved(self._experiment, alert, how, ts)
        self._out.append(record)
        self.log.note_resolved(record)

    def _id(self, number: int) -> str:
        return f"{self._experiment}-{number}"
