"""Rows of a time series: each counts once, and the incidents of a backfill page nobody."""

import numpy as np
import pytest

from driftarm.service.engine.engine import Engine
from driftarm.service.status.open_incidents import open_incidents
from tests.engine.rig import T0, Rig

DAY = 288  # steps of five minutes


def sample(arm, step, reward=1, **fields):
    return {"type": "sample", "arm": arm, "ts": T0 + 300 * step, "reward": reward, **fields}


def errors(steps, arms=("eu", "us", "asia"), broken=None, absent=None, backfill=True):
    """1% of requests that follow the time of day. Each arm's `broken` steps have 10%."""
    for step in steps:
        random = np.random.default_rng(step)
        for arm in arms:
            trials = int(5000 * (1 + 0.5 * np.sin(2 * np.pi * step / DAY)))
            count = random.binomial(trials, 0.1 if step in (broken or {}).get(arm, ()) else 0.01)
            if step not in (absent or {}).get(arm, ()):
                yield sample(arm, step, int(count), trials=trials, backfill=backfill)


def monitor(**definition):
    rig = Rig(mode="monitor", **definition)
    rig.clock, rig.stored = T0 + 300 * 10 * DAY, {}
    return rig


def paging(rig):
    found = open_incidents(rig.engine.experiments["e"].learner.alerts.log)
    return [(each.kind, each.arm) for each in found.listed] if found else []


def alerted(rig):
    return [(alert["kind"], alert["arm"]) for alert in rig.all("alert")]


def restart(rig):
    rig.stored.update(rig.engine.catalog.save({"e"}))
    rig.engine = Engine()
    rig.engine.load({key: blob for key, blob in rig.stored.items() if blob is not None})


@pytest.mark.parametrize("restarts", [False, True])
def test_a_series_that_is_sent_again_counts_once(restarts):
    rig = monitor()
    rig.send(sample("a", 0, 5), sample("a", 1, 7), sample(3, 1, 2))
    if restarts:
        restart(rig)
    rig.send(sample("a", 0, 5), sample("a", 1, 99), sample("3", 1, 2), sample("a", 2, 1))
    rig.send(sample("late", 0, 4))
    assert rig.totals == {"a": (3, 13), "3": (1, 2), "late": (1, 4)}
    sampled_at = {arm.name: arm.sampled_at for arm in rig.status.arms}
    assert sampled_at == {"a": T0 + 600, "3": T0 + 300, "late": T0}
    assert rig.causes == []


def test_a_rejected_sample_changes_nothing():
    rig = monitor(range=[0, 1])
    rig.send(*errors(range(DAY), broken={"eu": range(DAY - 5, DAY)}))
    rig.send(sample("eu", 20 * DAY), sample("eu", DAY, 7), sample(None, DAY))
    assert rig.causes == ["malformed", "out_of_range", "wrong_form"]
    assert paging(rig) == []
    before = rig.totals["eu"][0]
    rig.send(sample("eu", DAY, 500, trials=5000))
    assert rig.totals["eu"][0] == before + 5000
    assert paging(rig) == [("level", "eu")]


def test_an_experiment_with_a_window_takes_no_samples():
    rig = Rig(arms=["a"], reward_window="1m")
    rig.send(sample("a", 0))
    assert rig.causes == ["wrong_form"]


@pytest.mark.parametrize("restarts", [False, True])
def test_of_a_backfill_only_the_incidents_that_are_open_at_its_end_page(restarts):
    rig, end = monitor(), 3 * DAY
    broken = {"eu": range(400, 420), "us": range(end - 6, end + 1)}
    for step in range(end):
        rig.send(*errors([step], broken=broken, absent={"asia": range(600, 640)}))
        assert paging(rig) == []
        if restarts and step in (410, end - 1):
            restart(rig)
    assert alerted(rig) == [("level", "eu"), ("silence", "asia"), ("level", "us")]
    rig.engine.incident_news.clear()
    rig.send(*errors([end], broken=broken, backfill=False))
    assert paging(rig) == [("level", "us")]
    assert rig.engine.incident_news == {"e"}


def test_a_repeat_without_the_mark_ends_a_backfill():
    rig = monitor()
    rig.send(*errors(range(DAY), broken={"us": range(DAY - 6, DAY)}))
    totals = rig.totals
    rig.send(sample("eu", DAY - 1, 0, trials=0))
    assert (paging(rig), rig.totals) == ([("level", "us")], totals)


def test_an_incident_that_pages_goes_on_paging_through_a_backfill():
    rig, broken = monitor(), {"us": range(DAY - 6, DAY + 20)}
    rig.send(*errors(range(DAY), broken=broken, backfill=False))
    rig.send(*errors(range(DAY, DAY + 10), broken=broken))
    assert paging(rig) == [("level", "us")]


def test_an_old_silence_that_the_clock_finds_between_two_requests_pages_nobody():
    rig, absent = monitor(), {"asia": range(100, 140)}
    for step in range(DAY):
        rig.send(*errors([step], absent=absent))
        rig.idle(2)
        assert paging(rig) == []
    assert alerted(rig) == [("silence", "asia")]


def test_a_backfill_that_stalls_pages_as_a_silence_and_still_holds_its_incidents():
    rig, broken = monitor(), {"us": range(DAY - 6, DAY + 1)}
    rig.send(*errors(range(DAY), broken=broken))
    rig.idle(1500)
    assert paging(rig) == [("silence", None)]
    rig.send(*errors([DAY], broken=broken, backfill=False))
    assert paging(rig) == [("level", "us")]


def test_a_named_detectors_old_alerts_lapse_with_the_backfill():
    rig = monitor(detector="bglr")
    rig.send(*errors(range(DAY), broken={"eu": range(100, DAY), "us": range(DAY - 2, DAY)}))
    rig.send(sample("eu", DAY - 1))
    assert alerted(rig) == [("level", "eu"), ("level", "us")]
    assert paging(rig) == [("level", "us")]


def test_a_backfill_of_many_series_leaves_a_baseline_that_catches_a_break_at_once():
    rig, arms, end = monitor(), [f"s{number}" for number in range(50)], 3 * DAY
    rig.send(*errors(range(end), arms, {"s7": range(500, 520)}, absent={"s49": range(DAY)}))
    rig.send(*errors([end], arms, backfill=False))
    assert ("level", "s7") in alerted(rig)
    assert paging(rig) == []
    rig.send(*errors([end + 1, end + 2], arms, {"s49": range(end + 3)}, backfill=False))
    assert paging(rig) == [("level", "s49")]
