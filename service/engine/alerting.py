"""Publishing alerts and their verdicts."""

from collections.abc import Callable

from ...detectors import Alarm
from ...monitoring.monitor import Change, Monitor
from .. import limits
from .records import Alert, Output, Verdict
from .reviews import Review, Reviews
from .status import SAMPLE_BUCKETS, SECOND_BUCKETS, Counts


class Alerts:
    __slots__ = ("_counts", "_experiment", "_monitor", "_out", "number", "reviews")

    def __init__(
        self,
        experiment: str,
        out: list[Output],
        counts: Counts,
        monitor: Monitor,
        number: int,
        reviews: list[Review],
    ) -> None:
        self.number = number  # of the latest alert
        self.reviews = Reviews(reviews)
        self._experiment, self._out, self._counts, self._monitor = experiment, out, counts, monitor

    def publish(
        self,
        change: Change,
        arm: str | None,
        scale: tuple[float, float],
        ts: float,
        reset: list[str],
    ) -> None:
        """`scale` has the rewards that the monitor sees as 0 and 1."""
        alarm, change_ts, (low, high) = Alarm.of(change.alarm), change.alarm.change_ts, scale
        self.number += 1
        alert = Alert(
            experiment=self._experiment,
            id=self._id(self.number),
            arm=None if change.shared else arm,
            scope="all" if change.shared else "arm",
            direction="up" if alarm.after > alarm.before else "down",
            before=low + (high - low) * alarm.before,
            after=low + (high - low) * alarm.after,
            ts=ts,
            change_ts=change_ts,
            delay_samples=alarm.at - alarm.change,
            statistic=alarm.statistic,
            threshold=alarm.threshold,
            reset=reset[: limits.BANDIT_ARMS],
        )
        self._out.append(alert)
        self._counts.add(f"alerts/{alert.scope}/{alert.direction}")
        self._counts.observe("estimated_samples", SAMPLE_BUCKETS, alert.delay_samples)
        self._counts.observe("estimated_seconds", SECOND_BUCKETS, max(0.0, ts - change_ts))

    def follow(self, monitor: Monitor) -> None:
        """Go on with a new monitor, which knows none of the alerts so far."""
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

    def end_all(self, arm: int | None, ts: float) -> None:
        self.end_retests(arm, ts)
        self.end_reviews(arm, ts)

    def review(self, arm: int, ts: float) -> list[Change]:
        """After a late reward: refute what it has undone. Returns withheld changes that stand."""
        overturned = self.reviews.take_overturned(arm, self._monitor.evidence_left)
        for alert in filter(None, (review.alert for review in overturned)):
            self._monitor.drop_retest(arm, alert)
            self._publish_verdict(alert, "refuted", ts)
        return [review.change for review in overturned if not review.alert]

    def pass_time(
        self, final_at: float, expiry_time: float, rewarded_at: Callable[[int], float]
    ) -> None:
        for alert, ts in self.reviews.pass_time(final_at, expiry_time, rewarded_at):
            self._publish_verdict(alert, "confirmed", ts)

    def _publish_verdict(self, number: int, verdict: str, ts: float) -> None:
        self._out.append(Verdict(self._experiment, self._id(number), verdict, ts))
        self._counts.add(f"verdicts/{verdict}")

    def _id(self, number: int) -> str:
        return f"{self._experiment}-{number}"
