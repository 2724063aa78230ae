"""Prometheus metrics of the pipeline. `experiment_metrics` has those of the experiments."""

from collections import Counter as Tallies
from collections.abc import Callable, Iterable
from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from ..engine.events import TYPES
from ..engine.records import Reject
from ..refusals import Cause
from .board import Board
from .experiment_metrics import ExperimentCollector
from .incident_metrics import IncidentCollector

_SECONDS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10, 30, 100)


class Metrics:
    def __init__(
        self, board: Board, own_experiments: Callable[[], list[str]], owns: Callable[[str], bool]
    ) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)
        registry.register(ExperimentCollector(lambda: board.statuses(own_experiments())))
        registry.register(IncidentCollector(board, owns))

        def counter(name: str, help: str, label: str = "", values: Iterable[str] = ()) -> Counter:
            metric = Counter(f"driftarm_{name}", help, [label] if label else [], registry=registry)
            for value in values:
                metric.labels(value)
            return metric

        def seconds(name: str, help: str) -> Histogram:
            return Histogram(f"driftarm_{name}_seconds", help, buckets=_SECONDS, registry=registry)

        self._events = counter("events", "Events accepted and committed.", "type", TYPES)
        self._rejects = counter("rejects", "Events that were not taken.", "reason", get_args(Cause))
        self.failures = counter("failures", "Failures after which the state was restored.")
        self.lost = counter("lost_records", "Input that Kafka deleted before it was read.")
        self.commit_time = seconds("commit_duration", "Time to commit one batch.")
        self.restore_time = seconds("restore_duration", "Time to restore one partition's state.")
        self.lag = Gauge(
            "driftarm_lag_records", "Input not yet processed.", ["partition"], registry=registry
        )
        self.progress = Gauge(
            "driftarm_last_progress_timestamp_seconds",
            "When the partition last committed, or found nothing to do.",
            ["partition"],
            registry=registry,
        )
        self.alertmanager_up = Gauge(
            "driftarm_alertmanager_up",
            "1 if the last attempt to bring it up to date succeeded.",
            ["alertmanager"],
            registry=registry,
        )

    def count(self, accepted: dict[str, int], rejects: Iterable[Reject]) -> None:
        """After a commit. Empties `accepted`."""
        for kind, events in accepted.items():
            self._events.labels(kind).inc(events)
        accepted.clear()
        for cause, events in Tallies(reject.cause for reject in rejects).items():
            self._rejects.labels(cause).inc(events)
