"""Further metrics, and rewards by unit."""

import pytest

from driftarm.service.engine.definition import define
from driftarm.service.refusals import Refusal
from tests.engine.rig import T0, Rig

ORDERS = [
    {"unit": "u7", "metric": "revenue", "id": f"order-{n}", "reward": value, "ts": T0 + 9}
    for n, value in enumerate((40, 30, 650))
]
VISITS = [
    {"type": "exposure", "id": 1, "unit": "u6", "arm": "old", "ts": T0},
    {"type": "exposure", "id": 2, "unit": "u7", "arm": "new", "ts": T0},
]


def shop(window="10m"):
    return Rig(arms=["old", "new"], reward_window=window, metrics={"revenue": {}})


def revenue(rig):
    return rig.status.results()["revenue"]["new"].difference


@pytest.mark.parametrize("window", ["10m", None])
@pytest.mark.parametrize("events", [VISITS + ORDERS * 2, ORDERS * 2 + VISITS + ORDERS])
def test_orders_are_summed_and_a_resent_one_counts_once(window, events):
    (rig := shop(window)).send(*events)
    rig.finish()
    assert (revenue(rig), rig.causes, rig.totals["new"][1]) == (720, [], 0)


def test_a_unit_and_its_orders_outlive_the_ids():
    (rig := shop()).send(*VISITS, ORDERS[0])
    later = ({"type": "exposure", "id": n, "unit": "u6", "arm": "old"} for n in range(3, 200))
    rig.send(*(event | {"ts": T0 + 9 * 86400} for event in later))
    rig.send(*(order | {"ts": T0 + 9 * 86400} for order in ORDERS))
    assert (rig.status.results()["revenue"]["new"].control_mean, rig.causes) == (0, [])
    assert rig.status.counts["repeats"] == 1


def test_the_main_reward_of_a_unit_goes_to_its_latest_choice():
    (rig := shop()).send(*VISITS, VISITS[1] | {"id": 3, "arm": "old"})
    rig.send({"unit": "u7", "reward": 1}, {"unit": "u7", "reward": 1, "ts": T0 + 601})
    rig.finish()
    assert (rig.totals, rig.causes) == ({"old": (2, 1), "new": (1, 0)}, ["late"])


@pytest.mark.parametrize("window", ["10m", None])
@pytest.mark.parametrize(
    ("change", "cause", "words"),
    [
        ({"metric": "revenu"}, "unknown_metric", "[experiments.e.metrics.revenu]"),
        ({"unit": None, "arm": "new"}, "wrong_form", "a `choice` or a `unit`"),
        ({"trials": 2}, "wrong_form", "no `trials`"),
        ({"reward": 1e101}, "out_of_range", "beyond"),
        ({"unit": "a stranger"}, "unmatched", "with its unit"),
        ({"ts": T0 - 3600}, "unmatched", "before the first choice of 'u7'"),
    ],
)
def test_an_order_that_cannot_count_is_rejected_with_its_cause(window, change, cause, words):
    (rig := shop(window)).send(*VISITS, ORDERS[0] | change)
    rig.finish()
    [reject] = rig.all("reject")
    assert (reject["cause"], words in reject["reason"], revenue(rig)) == (cause, True, 0)


def test_a_unit_is_never_taken_for_a_choice():
    (rig := shop()).send(*({"choice": n, "reward": 1, "ts": T0} for n in range(500)))
    rig.send(*(VISITS[0] | {"id": n, "unit": 499 - n} for n in range(500)))
    rig.finish()
    assert (rig.totals["old"], rig.causes) == ((500, 500), [])


def test_the_policy_learns_nothing_from_a_further_metric():
    with_orders, without = shop(), shop()
    for rig, orders in ((with_orders, ORDERS), (without, [])):
        rig.send(*VISITS, *orders, {"choice": 1, "reward": 1, "ts": T0 + 9})
        rig.finish()
    assert with_orders.weights == without.weights


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"split": {"a": 90, "b": 10}}, "add up to 100, not to 1"),
        ({"split": {"a": 0.5, "z": 0.5}}, "`split` names 'z'"),
        ({"split": {"a": 1.5, "b": -0.5}}, "`split.b`"),
        ({"split": {}}, "add up to 0"),
        ({"split": {"a": 1}, "mode": "monitor"}, "no `split`"),
        ({"control": "z"}, "`control` names 'z'"),
        ({"metrics": {"reward": {}}}, "the main metric"),
        ({"metrics": {"m": {"guard": True}}}, "the keys are: combine, better, guardrail"),
        ({"metrics": {str(n): {} for n in range(21)}}, "at most 20"),
        ({"metrics": {"m": {}}, "mode": "monitor", "arms": None}, "need 1 to 1,000 `arms`"),
    ],
)
def test_a_bad_definition_names_its_cause(keys, words):
    with pytest.raises(Refusal) as refusal:
        define({"arms": ["a", "b"]} | keys)
    assert words in refusal.value.reason
