"""What becomes of each alert, and which of them page."""

import msgspec
import pytest

from driftarm.service import limits
from driftarm.service.engine.engine import Engine
from driftarm.service.status.open_incidents import OpenIncidents, open_incidents
from driftarm.service.status.reporter import Reporter
from tests.engine.rig import T0, Rig
from tests.paging.regions import REGIONS, Regions
from tests.results.test_checks import EVEN, exposures

DETECTORS = ["auto", "bglr"]


class Monitor(Rig):
    """Of the regions' errors, which have been at 1% for ten hours."""

    def __init__(self, **keys):
        super().__init__(**{"mode": "monitor"} | keys)
        self.regions, self.stored = Regions("e", T0), {}
        self.run(600)

    def run(self, minutes, rate=0.01, **rates):
        self.send(*self.regions.rows(minutes, rate, **rates))
        return paging(self)


def log_of(rig):
    return rig.engine.experiments["e"].learner.alerts.log


def paging(rig):
    found = open_incidents(log_of(rig))
    return [(each.arm, each.direction, each.severity) for each in found.listed] if found else []


def restart(rig):
    rig.stored |= rig.engine.catalog.save({"e"})
    rig.engine = Engine()
    rig.engine.load({key: value for key, value in rig.stored.items() if value})


def published(rig):
    return {
        key: page and msgspec.msgpack.decode(page, type=OpenIncidents)
        for key, page in Reporter(rig.engine).report_incidents()
    }


def test_an_incident_has_its_alert_its_verdict_and_its_end():
    rig = Monitor()
    assert rig.run(20, eu=0.1) == [("eu", "up", "warning")]
    [summary] = published(rig)["incidents/e"].listed
    assert (summary.number, summary.verdict) == (1, "confirmed")
    assert (summary.before, summary.after) == pytest.approx((0.01, 0.1), rel=0.25)
    rig.run(5, eu=0.1)
    assert published(rig) == {}
    assert rig.run(30) == []
    assert published(rig) == {"incidents/e": None}
    [incident] = log_of(rig).all()
    kept = msgspec.to_builtins([incident.alert, *incident.verdicts, incident.resolved])
    assert kept == [*rig.all("alert"), *rig.all("verdict"), *rig.all("resolved")]
    assert incident.resolved.how == "recovered"


@pytest.mark.parametrize("detector", DETECTORS)
def test_a_restart_changes_nothing(detector):
    steady, restarted = Monitor(detector=detector), Monitor(detector=detector)
    for rates in ({"eu": 0.1}, {"eu": 0.1, "us": 0.05}, {"us": 0.05}, {}):
        assert steady.run(30, **rates) == restarted.run(30, **rates)
        is_open = bool(paging(restarted))
        restart(restarted)
        assert bool(published(restarted)) == is_open
    assert log_of(restarted).all() == log_of(steady).all()
    assert len(log_of(steady).all()) >= 2


@pytest.mark.parametrize("detector", DETECTORS)
def test_errors_of_all_regions_are_critical_and_their_recovery_pages_nobody(detector):
    rig = Monitor(detector=detector)
    assert rig.run(30, 0.1) == [(None, "up", "critical")]
    seen = {each for _ in range(60) for each in rig.run(1)}
    assert seen <= {(None, "up", "critical")}
    assert paging(rig) == []
    assert rig.run(30, 0.1) == [(None, "up", "critical")]


def test_a_named_detectors_alert_lapses_after_15_minutes_and_across_a_restart():
    rig = Monitor(detector="bglr")
    assert rig.run(20, eu=0.1) == [("eu", "up", "warning")]
    rig.clock = rig.regions.ts
    rig.idle(600)
    restart(rig)
    rig.idle(300)
    assert paging(rig) == [("eu", "up", "warning")]
    rig.idle(1)
    assert published(rig) == {"incidents/e": None}
    assert rig.all("resolved") == []
    assert rig.run(20) == []  # its recovery, after it has lapsed
    assert [each.is_recovery for each in log_of(rig).all()] == [False, True]


@pytest.mark.parametrize(("minutes", "rate"), [(60, 0.0005), (1500, 0.01)])
def test_a_named_detectors_fall_that_goes_too_far_or_comes_days_later_is_no_recovery(minutes, rate):
    rig = Monitor(detector="bglr")
    rig.run(minutes, eu=0.02)
    assert rig.run(30, eu=rate) == [("eu", "down", "warning")]


def test_a_named_detectors_outage_after_an_improvement_pages_and_an_easing_does_not_end_it():
    rig = Monitor(detector="bglr")
    assert rig.run(50, eu=0.001) == [("eu", "down", "warning")]
    assert rig.run(5, eu=0.5) == rig.run(5, eu=0.4) == [("eu", "up", "warning")]
    restart(rig)
    assert rig.run(5) == []
    assert [each.is_recovery for each in log_of(rig).all()] == [False, False, True, True]


@pytest.mark.parametrize(
    ("watch", "rate", "expected"),
    [("both", 0.1, "warning"), ("both", 0.001, "critical"), ("up", 0.1, "critical")],
)
def test_a_rise_of_all_a_bandits_arms_is_only_a_warning(watch, rate, expected):
    rig = Monitor(mode="bandit", arms=REGIONS, watch=watch)
    assert [(arm, severity) for arm, _, severity in rig.run(60, rate)] == [(None, expected)]


def test_a_guardrail_is_critical_whatever_is_watched():
    rig = Rig(**EVEN, watch="down", metrics={"errors": {"better": "lower", "guardrail": True}})
    rig.send(*exposures(0, 8000, errors=(0.02, 0.06)))
    assert paging(rig) == [("new", "up", "critical")]


@pytest.mark.parametrize("detector", DETECTORS)
def test_only_the_watched_direction_pages(detector):
    rig = Monitor(detector=detector, watch="up")
    assert rig.run(30, eu=0.001) == []
    assert rig.run(30, eu=0.001, us=0.1) == [("us", "up", "warning")]
    published(rig)
    rig.send({"type": "configure", "watch": "down"})
    assert published(rig) == {"incidents/e": None}


def test_a_delete_resolves_what_is_open_and_no_id_is_used_again():
    rig = Monitor()
    rig.run(20, eu=0.1)
    rig.send({"type": "delete"})
    assert [(each["alert"], each["how"]) for each in rig.all("resolved")] == [("e-1", "accepted")]
    assert published(rig) == {"incidents/e": None}
    rig.send({"type": "configure", "mode": "monitor"})
    assert log_of(rig).all() == []
    rig.run(600)
    rig.run(20, eu=0.1)
    assert [each.alert.id for each in log_of(rig).all()] == ["e-2"]


def test_both_lists_are_bounded_and_a_critical_incident_pushes_none_off():
    rig, count = Rig(mode="monitor"), limits.LISTED_INCIDENTS + 20
    streams = Regions("e", T0, [f"s{number}" for number in range(2 * count)])
    broken = dict.fromkeys(streams.names[::2], 0.2)
    rig.send(*streams.rows(40), *streams.rows(10, **broken))
    before = open_incidents(log_of(rig))
    assert (len(before.listed), before.more) == (limits.LISTED_INCIDENTS, 20)
    rig.send({"arm": "s1", "reward": 10, "trials": 1000, "ts": streams.ts})
    rig.clock = streams.ts
    rig.idle(600)
    after = open_incidents(log_of(rig))
    assert (after.listed[0].kind, after.listed[0].severity) == ("silence", "critical")
    assert after.listed[1:] == before.listed
    rig.send({"type": "reset"})
    assert paging(rig) == []
    assert len(log_of(rig).all()) == limits.ENDED_INCIDENTS
