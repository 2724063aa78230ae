"""Publishing alerts and their verdicts."""

from ...detectors import Alarm
from ...monitoring.monitor import Change
from .. import limits
from .records import Alert, Output, Verdict
from .status import SAMPLE_BUCKETS, SECOND_BUCKETS, Counts


class Alerts:
    __slots__ = ("_counts", "_experiment", "_out", "number")

    def __init__(self, experiment: str, out: list[Output], counts: Counts, number: int) -> None:
        self.number = number  # of the latest alert
        self._experiment, self._out, self._counts = experiment, out, counts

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

    def publish_verdict(self, number: int, verdict: str, ts: float) -> None:
        self._out.append(Verdict(self._experiment, self._id(number), verdict, ts))
        self._counts.add(f"verdicts/{verdict}")

    def _id(self, number: int) -> str:
        return f"{self._experiment}-{number}"
