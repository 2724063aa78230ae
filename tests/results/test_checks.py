"""Guardrail and imbalance alerts."""

import random

import pytest

from tests.engine.rig import T0, Rig
from tests.results.shop import Run, Shop

EVEN = {"arms": ["old", "new"], "split": {"old": 0.5, "new": 0.5}}


def findings(shop, seed=0):
    run = Run(shop, seed)
    assert len(list(run)) == shop.days
    return run.findings()


def story(rig):
    kinds = {a["id"]: (a["kind"], a["arm"]) for a in rig.all("alert") if a["kind"] != "level"}
    ends = {record["alert"]: record["how"] for record in rig.all("resolved")}
    return [(*kind, ends.get(id)) for id, kind in kinds.items()]


def exposures(start, stop, lost=0.0, errors=(0, 0), pace=1.0):
    coin = random.Random(start)
    for id in range(start, stop):
        is_new, event = coin.random() < 0.5, {"ts": T0 + id * pace}
        if not (is_new and coin.random() < lost):
            yield event | {"type": "exposure", "id": id, "arm": EVEN["arms"][is_new]}
            if coin.random() < errors[is_new]:
                yield event | {"choice": id, "metric": "errors", "reward": 1}


@pytest.mark.parametrize("visits", [1, 10])
@pytest.mark.parametrize("split", [(0.5, 0.5), (0.9, 0.1), (0.4, 0.3, 0.3), None])
def test_each_fault_raises_one_alert_that_names_the_arm(split, visits):
    keys = {"arms": len(split or "ab"), "split": split, "visits": visits, "effect": 0.0}
    last = f"arm-{keys['arms'] - 1}"
    assert findings(Shop(**keys, error_rates=(0.02, 0.06))) == [("guardrail", last)]
    assert findings(Shop(**keys, lost=0.3, daily_visits=3600)) == [("imbalance", last)]


@pytest.mark.parametrize("split", [(0.4, 0.3, 0.3), None])
def test_late_exposures_and_eligible_sets_are_healthy(split):
    shop = Shop(arms=3, split=split, visits=10, late_steps=1, restricted=0.3)
    assert [findings(shop, seed) for seed in range(3)] == [[]] * 3


@pytest.mark.parametrize("delay", [30, 600, 3000])
@pytest.mark.parametrize("is_batched", [False, True])
def test_one_arms_exposures_may_be_late(delay, is_batched):
    def arrival(event):
        late = (event["ts"] // delay + 1) * delay if is_batched else event["ts"] + delay
        return late if event["arm"] == "new" else event["ts"]

    (rig := Rig(**EVEN)).send(*sorted(exposures(0, 40_000, pace=0.2), key=arrival))
    rig.finish()
    assert story(rig) == []


def test_an_arm_whose_exposures_never_come_is_named_after_the_allowed_lateness():
    (rig := Rig(**EVEN)).send(*exposures(0, 3500, lost=1))
    assert story(rig) == []
    rig.send(*exposures(3500, 5000, lost=1))
    assert story(rig) == [("imbalance", "new", None)]


def test_an_imbalance_is_found_by_the_clock_and_ends_when_it_is_mended():
    rig = Rig(**EVEN)
    rig.clock = T0
    rig.send(*exposures(0, 4000, lost=0.3, pace=0))
    rig.idle(15)
    [alert] = rig.all("alert")
    assert (alert["direction"], alert["before"]) == ("down", 0.5)
    assert alert["after"] == pytest.approx(0.41, abs=0.02)
    assert rig.status.findings() == [{"kind": "imbalance", "arm": "new", "metric": None}]
    rig.clock = None
    rig.send(*exposures(4000, 9000))
    assert (story(rig), rig.status.findings()) == ([("imbalance", "new", "recovered")], [])


def test_exposures_of_the_last_split_may_come_after_a_ramp():
    rig = Rig(arms=["old", "new"], split={"old": 0.9, "new": 0.1})
    asks = ({"type": "choose", "id": n, "ts": T0 + n / 100} for n in range(20_000))
    drawn = Rig(arms=["old", "new"], split={"old": 0.9, "new": 0.1}).send(*asks)
    sent = [choice | {"type": "exposure"} for choice in drawn]
    rig.send(*sent[:100], {"type": "configure", "split": EVEN["split"]}, *sent[100:])
    rig.finish()
    assert story(rig) == []


def test_bare_exposures_may_be_late_over_a_ramp():
    rig, coin = Rig(arms=["old", "new"], split={"old": 0.9, "new": 0.1}), random.Random(0)
    sent = [each | {"arm": "new" if coin.random() < 0.1 else "old"} for each in exposures(0, 5000)]
    ramp = {"type": "configure", "split": EVEN["split"], "ts": T0 + 5000}
    rig.send(*sent[:3000], ramp, *sent[3000:], *exposures(5000, 7000))
    rig.finish()
    assert story(rig) == []


def test_a_sender_with_a_stale_version_hides_no_imbalance():
    rig = Rig(arms=["old", "new"], split={"old": 1})
    rig.send({"type": "configure", "split": EVEN["split"]})
    sent = exposures(0, 5000, lost=0.3)
    rig.send(*(each | {"version": 2 if each["id"] % 50 else 1} for each in sent))
    assert story(rig) == [("imbalance", "new", None)]


def test_exposures_that_were_chosen_elsewhere_need_not_fit_a_policy():
    (rig := Rig(arms=["old", "new"])).send(*exposures(0, 5000, lost=0.8))
    rig.finish()
    assert story(rig) == []


@pytest.mark.parametrize(
    "cure", [{"type": "configure", "split": {"old": 1}}, {"type": "reset", "arm": "new"}]
)
def test_a_guardrails_alert_has_the_means_and_ends_with_its_arm(cure):
    rig = Rig(**EVEN, metrics={"errors": {"better": "lower", "guardrail": True}})
    rig.send(*exposures(0, 8000, errors=(0.02, 0.06)))
    [alert] = rig.all("alert")
    assert (alert["metric"], alert["direction"], rig.verdicts) == (
        "errors",
        "up",
        [("e-1", "confirmed")],
    )
    assert (alert["before"], alert["after"]) == pytest.approx((0.02, 0.06), abs=0.015)
    assert rig.status.results()["errors"]["new"].conclusion == "worse"
    rig.send(cure, *exposures(8000, 9000, lost=1, errors=(0.02, 0)))
    assert story(rig) == [("guardrail", "new", "accepted")]


@pytest.mark.parametrize("keys", [{"better": "lower"}, {"guardrail": True}])
def test_only_a_guardrail_alerts_and_only_on_its_bad_side(keys):
    (rig := Rig(**EVEN, metrics={"errors": keys})).send(*exposures(0, 8000, errors=(0.02, 0.06)))
    assert story(rig) == []
