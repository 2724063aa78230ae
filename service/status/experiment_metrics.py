"""Prometheus metrics of experiments and arms.

They are read from committed statuses at each scrape. So they survive a restart, and a series
goes when its arm is retired or its partition moves.
"""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, product
from typing import Any

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily
from prometheus_client.registry import Collector
from prometheus_client.utils import floatToGoString

from ...monitoring.monitor import VERDICTS
from ..engine.status import SAMPLE_BUCKETS, SECOND_BUCKETS, ArmStatus, Status
from .result_metrics import result_metrics

MOST_EXPERIMENTS = 500  # with series of their own; the rest are summed under an empty name
MOST_ARMS = 2000

Figures = dict[str, Counter[str]]  # by experiment

# Name, help, key in the figures, and labels. The key is followed by the labels' values.
_COUNTERS = [
    ("trials", "Trials counted.", "trials", {}),
    (
        "alerts",
        "Changes detected.",
        "alerts",
        {"scope": ("arm", "all"), "direction": ("up", "down")},
    ),
    ("alert_verdicts", "Alerts tested again on fresh trials.", "verdicts", {"verdict": VERDICTS}),
    ("false_alarms_allowed", "Delta for each stream that a test has begun on.", "allowed", {}),
    ("late_rewards", "Rewards rejected as late.", "late", {}),
    ("corrected_trials", "Rewards counted after their window had closed.", "corrections", {}),
    ("unmatched_rewards", "Rewards whose choice never came.", "unmatched", {}),
    ("uncompared_rewards", "Rewards of further metrics that no result holds.", "uncompared", {}),
    ("repeated_events", "Events whose id was known.", "repeats", {}),
]
_TRUTH_COUNTERS = [
    ("false_alarms", "Alerts with no truth event before them.", "false_alarms", {}),
    ("detected_changes", "Truth events that an alert answered.", "detected", {}),
    ("missed_changes", "Truth events that another followed before any alert.", "missed", {}),
]
_GAUGES = [
    ("reward", "Summed reward.", "reward"),
    ("waiting_choices", "Choices and exposures in open windows.", "waiting"),
    ("alert_delay_seconds", "From a trial until the detector sees it.", "alert_delay"),
    ("experiment_failed", "1 while an unexpected error has stopped it.", "failed"),
    ("arms_without_series", "Live arms past the cap on series.", "hidden"),
]
_ARM_GAUGES = [
    ("reward", "Summed reward.", "reward"),
    ("estimated_rate", "Mean reward over what the policy remembers.", "rate"),
    ("weight", "Share of the current allocation.", "weight"),
    ("last_change_timestamp_seconds", "Estimated time of the last change.", "changed_at"),
    ("detectable_shift", "Smallest shift that a day of its traffic would show.", "detectable"),
]


class ExperimentCollector(Collector):
    def __init__(self, statuses: Callable[[], Iterable[Status]]) -> None:
        self._statuses = statuses

    def collect(self) -> Iterator[Metric]:
        figures, arms = _gather(self._statuses())
        with_truth = {name: counts for name, counts in figures.items() if counts["truths"]}
        yield from _counters(_COUNTERS, figures)
        yield from _counters(_TRUTH_COUNTERS, with_truth)
        yield from _delays("estimated_", "estimated", "From the estimated change", figures)
        yield from _delays("", "true", "From a truth event", with_truth)
        for name, help, key in _GAUGES:
            gauge = GaugeMetricFamily(f"driftarm_{name}", help, labels=["experiment"])
            for experiment, counts in figures.items():
                gauge.add_metric([experiment], counts[key])
            yield gauge
        yield from _arm_metrics(arms)
        yield from result_metrics(arms)


def _gather(statuses: Iterable[Status]) -> tuple[Figures, list[tuple[Status, ArmStatus]]]:
    figures: Figures = {}
    shown: list[tuple[Status, ArmStatus]] = []
    for number, status in enumerate(statuses):
        # The page for a failed experiment must name it, so those have places of their own.
        is_named = number < MOST_EXPERIMENTS or (
            status.failure and len(figures) <= 2 * MOST_EXPERIMENTS
        )
        name = status.experiment if is_named else ""
        live = [arm for arm in status.arms if arm.live]
        fitting = live[: MOST_ARMS - len(shown)] if name else []
        shown += [(status, arm) for arm in fitting]
        streams = len(status.arms) + status.counts["streams"]
        own: Any = status.counts.values | {
            "trials": status.counts["trials"] + sum(arm.trials for arm in status.arms),
            "reward": status.counts["reward"] + sum(arm.reward for arm in status.arms),
            "allowed": (status.delta or 0) * streams,
            "waiting": status.waiting,
            "alert_delay": status.alert_delay if name else 0,
            "failed": status.failure is not None,
            "hidden": len(live) - len(fitting),
        }
        figures.setdefault(name, Counter()).update(own)
    return figures, shown


def _counters(table: list, figures: Figures) -> Iterator[Metric]:
    for name, help, key, labels in table:
        counter = CounterMetricFamily(f"driftarm_{name}", help, labels=["experiment", *labels])
        for (experiment, counts), values in product(figures.items(), product(*labels.values())):
            counter.add_metric([experiment, *values], counts["/".join([key, *values])])
        yield counter


def _delays(prefix: str, key: str, since: str, figures: Figures) -> Iterator[Metric]:
    for unit, buckets in (("samples", SAMPLE_BUCKETS), ("seconds", SECOND_BUCKETS)):
        name = f"driftarm_{prefix}detection_delay_{unit}"
        histogram = HistogramMetricFamily(name, f"{since} to its alarm.", labels=["experiment"])
        bounds = [*map(floatToGoString, buckets), "+Inf"]
        for experiment, counts in figures.items():
            below = accumulate(counts[f"{key}_{unit}/{bucket}"] for bucket in range(len(bounds)))
            cumulative = list(zip(bounds, below, strict=True))
            histogram.add_metric([experiment], cumulative, counts[f"{key}_{unit}/sum"])
        yield histogram


def _arm_metrics(arms: list[tuple[Status, ArmStatus]]) -> Iterator[Metric]:
    labels = ["experiment", "arm"]
    trials = CounterMetricFamily("driftarm_arm_trials", "Trials counted.", labels=labels)
    for status, arm in arms:
        trials.add_metric([status.experiment, arm.name], arm.trials)
    yield trials
    for name, help, field in _ARM_GAUGES:
        gauge = GaugeMetricFamily(f"driftarm_arm_{name}", help, labels=labels)
        for status, arm in arms:
            if not math.isnan(value := getattr(arm, field)):
                gauge.add_metric([status.experiment, arm.name], value)
        yield gauge
