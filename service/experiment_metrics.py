"""Prometheus metrics of experiments and arms.

They are read from committed statuses at each scrape. So they survive a restart, and a series
goes when its arm is retired or its partition moves.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from .engine.status import SAMPLE_BUCKETS, SECOND_BUCKETS, Counts, Status


class ExperimentCollector(Collector):
    def __init__(self, statuses: Callable[[], Iterable[Status]]) -> None:
        self._statuses = statuses

    def collect(self) -> Iterator[Metric]:
        statuses = list(self._statuses())
        alerts = CounterMetricFamily(
            "driftarm_alerts", "Changes detected.", labels=["experiment", "scope", "direction"]
        )
        for status in statuses:
            for scope in ("arm", "all"):
                for direction in ("up", "down"):
                    count = status.counts[f"alerts/{scope}/{direction}"]
                    alerts.add_metric([status.experiment, scope, direction], count)
        yield alerts
        for unit, buckets in (("samples", SAMPLE_BUCKETS), ("seconds", SECOND_BUCKETS)):
            delays = HistogramMetricFamily(
                f"driftarm_estimated_detection_delay_{unit}",
                "From the estimated change to its alarm.",
                labels=["experiment"],
            )
            for status in statuses:
                key = f"estimated_{unit}"
                delays.add_metric([status.experiment], *_histogram(status.counts, key, buckets))
            yield delays
        labels = ["experiment", "arm"]
        trials = CounterMetricFamily("driftarm_arm_trials", "Trials counted.", labels=labels)
        reward = GaugeMetricFamily("driftarm_arm_reward", "Their summed reward.", labels=labels)
        for status in statuses:
            for arm in status.arms:
                if arm.live:
                    trials.add_metric([status.experiment, arm.name], arm.trials)
                    reward.add_metric([status.experiment, arm.name], arm.reward)
        yield from (trials, reward)


def _histogram(
    counts: Counts, name: str, buckets: tuple[float, ...]
) -> tuple[list[tuple[str, float]], float]:
    bounds = [*map(floatToGoString, buckets), "+Inf"]
    below = accumulate(counts[f"{name}/{bucket}"] for bucket in range(len(bounds)))
    return list(zip(bounds, below, strict=True)), counts[f"{name}/sum"]
