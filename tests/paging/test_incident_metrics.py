"""The words for an incident, and its metrics."""

import pytest
from msgspec.structs import replace

from driftarm.service.status.board import Board
from driftarm.service.status.experiment_metrics import MOST_EXPERIMENTS, ExperimentCollector
from driftarm.service.status.incident_metrics import MOST_INCIDENTS, IncidentCollector
from driftarm.service.status.incident_text import summary_of
from driftarm.service.status.open_incidents import OpenIncidents
from tests.engine.rig import Rig
from tests.paging.test_pager import incident


@pytest.mark.parametrize(
    ("kind", "arm", "before", "after", "words"),
    [
        ("level", "eu", 0.04, 0.01, "eu fell from 0.04 to 0.01 (-75%)"),
        ("level", "eu", 1001.2, 1004.1, "eu rose from 1,001 to 1,004 (+0.29%)"),
        ("level", "eu", 0.99991, 0.99952, "eu fell from 0.9999 to 0.9995 (-0.039%)"),
        ("level", "eu", -3, 250_000.4, "eu rose from -3 to 250,000"),
        ("level", "eu", 0, 1e100, "eu rose from 0 to 1e+100"),
        ("level", "eu", 0.001, 5, "eu rose from 0.001 to 5 (5,000 times as much)"),
        ("level", None, 2, 3, "all streams rose together, one of them from 2 to 3 (+50%)"),
        ("spread", "eu", 2, 8, "the standard deviation of eu rose from 2 to 8 (4 times as much)"),
        ("silence", "eu", 60, 0, "eu has gone silent; it usually sends 60 rows an hour"),
        ("silence", None, 60, 0, "all streams have gone silent"),
        ("guardrail", "b", 2, 6, "b is worse than the control on errors, at 6 against 2"),
        ("imbalance", "b", 0.5, 0.4, "b gets 40.0% of the exposures, and should get 50.0%"),
    ],
)
def test_the_summary_has_the_stream_the_direction_and_the_size(kind, arm, before, after, words):
    direction = "up" if after > before else "down"
    fields = {"kind": kind, "before": before, "after": after, "direction": direction}
    assert summary_of("e", incident(1, arm, metric="errors", **fields)) == f"e: {words}"


def samples(collector, name):
    return [s for family in collector.collect() for s in family.samples if s.name == name]


def test_the_series_are_bounded_keep_the_critical_and_are_only_the_owners():
    board = Board()
    for name in ("a", "b", "c", "foreign"):
        board.incidents[name] = OpenIncidents([incident(n) for n in range(1000)], 5)
    board.incidents["z"] = OpenIncidents([incident(severity="critical", ts=2e9)], 0)
    collector = IncidentCollector(board, lambda name: name != "foreign")
    shown = samples(collector, "driftarm_incident_open")
    assert len(shown) == MOST_INCIDENTS
    assert {each.labels["experiment"] for each in shown} == {"a", "b", "z"}
    assert samples(collector, "driftarm_open_incidents")[0].value == 3016
    assert samples(collector, "driftarm_waiting_incidents")[0].value == 15


def test_a_failed_experiment_is_named_past_the_cap():
    status = Rig(mode="monitor").status
    statuses = [replace(status, experiment=f"e{n}") for n in range(MOST_EXPERIMENTS + 5)]
    statuses.append(replace(status, experiment="last", failure="an error"))
    found = samples(ExperimentCollector(lambda: statuses), "driftarm_experiment_failed")
    assert [each.labels["experiment"] for each in found if each.value] == ["last"]
