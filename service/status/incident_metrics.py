"""Prometheus metrics of the open incidents."""

from collections.abc import Callable, Iterator
from heapq import nsmallest

from prometheus_client import Metric
from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from .board import Board
from .incident_text import labels_of, summary_of

MOST_INCIDENTS = 2000  # with series of their own


class IncidentCollector(Collector):
    def __init__(self, board: Board, owns: Callable[[str], bool]) -> None:
        self._board, self._owns = board, owns

    def collect(self) -> Iterator[Metric]:
        everyones = self._board.incidents.copy()  # a scrape runs in a thread
        own = {name: each for name, each in everyones.items() if self._owns(name)}
        listed = [(name, incident) for name, each in own.items() for incident in each.listed]
        shown = nsmallest(
            MOST_INCIDENTS, listed, key=lambda pair: (pair[1].severity != "critical", pair[1].ts)
        )
        gauge = GaugeMetricFamily("driftarm_incident_open", "1 while the incident is open.")
        for name, incident in shown:
            labels = labels_of(name, incident) | {"summary": summary_of(name, incident)}
            gauge.add_sample(gauge.name, labels, 1)
        yield gauge
        waiting = sum(each.more for each in own.values())
        yield GaugeMetricFamily(
            "driftarm_open_incidents", "With or without a series.", len(listed) + waiting
        )
        yield GaugeMetricFamily(
            "driftarm_waiting_incidents", "Open, but past their experiment's limit.", waiting
        )
