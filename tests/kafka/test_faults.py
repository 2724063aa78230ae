import random
import sys
import time
from pathlib import Path

import pytest

from tests.kafka.broker import Cluster
from tests.kafka.deployment import Deployment
from tests.kafka.faults import Drill

SHORT = [Drill.kill] * 4 + [Drill.freeze, Drill.join_and_leave, Drill.restart_broker]
LONG = [Drill.kill] * 50 + [Drill.freeze, Drill.join_and_leave, Drill.lose_leader] * 2
LONG += [Drill.restart_broker]


@pytest.mark.parametrize(
    ("brokers", "faults", "events"),
    [(1, SHORT, 100_000), pytest.param(3, LONG, 1_000_000, marks=pytest.mark.soak)],
    ids=["short", "long"],
)
def test_nothing_is_lost_and_nothing_comes_twice(services, tmp_path, brokers, faults, events):
    with Cluster(tmp_path, brokers) as cluster:
        drill = Drill(Deployment(cluster.address, services), cluster, seed=1)
        drill.run(random.Random(1).sample(faults, len(faults)), events)
        expected, actual = drill.expected(), drill.actual()
        live_totals, live_alerts = drill.live_totals(), drill.live.alerts_that_stand()
        sequences = drill.outcome_sequences()
        for name in ("ab-lost", "live-0", "live-1"):
            assert drill.exported_totals(name) == drill.workers[0].totals(name)
    assert len(sequences) == 8
    assert all(each == list(range(len(each))) for each in sequences.values())
    alerts, choices = (sum(map(len, part.values())) for part in (expected.alerts, expected.choices))
    print(f"{drill.sent:,} events, {choices:,} choices, {alerts:,} alerts, {len(faults)} faults")
    print(f"{drill.live.sent:,} live events")
    assert (live_totals, live_alerts) == (drill.live.totals, [])
    assert alerts > 20
    assert actual.totals == expected.totals
    assert actual.results == expected.results
    assert expected.results["ab-errors"]["errors"]["new"]["conclusion"] == "worse"
    for name, kind in (("ab-errors", "guardrail"), ("ab-lost", "imbalance")):
        found = [r["arm"] for r in actual.alerts[name] if r.get("kind") == kind]
        assert found == ["new"]
    for part in ("alerts", "choices", "rejects"):
        same = getattr(actual, part) == getattr(expected, part)  # too long for pytest to compare
        assert same, f"the {part} differ"


def test_without_the_transaction_choices_come_twice(kafka):
    command = [sys.executable, Path(__file__).with_name("without_transactions.py")]
    drill = Drill(kafka, None, seed=1, command=command)

    def repeats():
        ids = [(choice["experiment"], choice["id"]) for choice in kafka.records("choices")]
        return len(ids) - len(set(ids))

    def freeze_until_it_shows(drill):
        for _ in range(5):
            drill.freeze()
            time.sleep(2)
            if repeats():
                drill.workers = []  # two writers may also have damaged the state, which stops them
                return

    drill.run([freeze_until_it_shows], 0)
    assert repeats() > 0
