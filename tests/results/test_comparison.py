"""Effects against the control, beside naive sums."""

from collections import defaultdict
from statistics import fmean, pvariance

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftarm.service.results.boundary import critical_value
from driftarm.service.results.effects import Effect
from tests.engine.rig import T0, Rig
from tests.results.shop import Shop, ever_missed

EVEN = {"arms": ["old", "new"], "split": {"old": 0.5, "new": 0.5}}


def effect(rig, metric="reward", arm="new"):
    return rig.status.results()[metric][arm]


def counts(rig, ts=T0, **arms):
    rig.send(*({"arm": a, "trials": n, "reward": r, "ts": ts} for a, (n, r) in arms.items()))


def test_results_are_there_from_the_start_and_nothing_is_recommended():
    rig = Rig(arms=["a", "b", "c"], control="b", metrics={"revenue": {}})
    nothing = {"a": Effect(), "c": Effect()}
    assert rig.status.results() == {"reward": nothing, "revenue": nothing}
    assert rig.all("allocation")[-1]["recommended"] == ""
    assert Rig(mode="monitor").status.results() is None


@given(st.lists(st.tuples(st.integers(0, 9), st.booleans(), st.integers(-5, 900)), max_size=60))
def test_a_constant_split_gives_the_plain_difference_per_unit(visits):
    metrics = {"sum": {}, "max": {"combine": "max"}}
    rig = Rig(**EVEN, reward_window="1m", metrics=metrics)
    values = {metric: defaultdict(float) for metric in ("reward", "sum", "max")}
    for id, (unit, buys, order) in enumerate([(0, False, 0), (1, False, 0), *visits]):
        rig.send(
            {
                "type": "exposure",
                "id": id,
                "unit": unit,
                "arm": EVEN["arms"][unit % 2],
                "ts": T0 + id,
            },
            {"choice": id, "reward": buys},
            {"unit": unit, "metric": "sum", "reward": order},
            {"choice": id, "metric": "max", "reward": order},
        )
        values["reward"][unit] += buys
        values["sum"][unit] += order
        values["max"][unit] = max(values["max"][unit], order)
    rig.finish()
    for metric, by_unit in values.items():
        old, new = (fmean(y for unit, y in by_unit.items() if unit % 2 == arm) for arm in (0, 1))
        found = effect(rig, metric)
        assert (found.difference, found.control_mean) == pytest.approx((new - old, old), abs=1e-9)


def test_the_variance_is_that_between_units():
    random, rig = np.random.default_rng(0), Rig(**EVEN, range=[0, 100])
    units, totals = random.integers(2000, size=20_000), np.zeros(2000)
    rewards = (random.random(2000) * 50)[units] * random.random(20_000)
    np.add.at(totals, units, rewards)
    rows = zip(units.tolist(), rewards.tolist(), strict=True)
    rig.send(*({"arm": EVEN["arms"][u % 2], "unit": u, "reward": y} for u, y in rows))
    error = (sum(pvariance(totals[arm::2]) for arm in (0, 1)) / 1000) ** 0.5
    low, high = effect(rig).interval
    assert (high - low) / 2 == pytest.approx(critical_value(2e4, 0.05, 1998.0) * error, rel=0.002)


@pytest.mark.parametrize("trials", [10**4, 10**5, 10**6, 2 * 10**6])
@pytest.mark.parametrize("rate", [0.02, 0.5])
def test_the_interval_is_at_most_1_8_times_a_fixed_one(trials, rate):
    counts(rig := Rig(**EVEN), **dict.fromkeys(("old", "new"), (trials / 2, rate * trials / 2)))
    fixed = 1.96 * (4 * rate * (1 - rate) / trials) ** 0.5
    assert 1.5 < effect(rig).interval[1] / fixed < 1.8


def test_the_boundary_holds_for_a_walk_that_is_read_at_every_step():
    walks = np.random.default_rng(0).normal(size=(2000, 2000)).cumsum(axis=1)
    bounds = [critical_value(500.0 * n, 0.05, 1e9) * n**0.5 for n in range(1, 2001)]
    assert 0.025 < (np.abs(walks) > bounds).any(axis=1).mean() < 0.05


def test_a_promotion_does_not_favour_the_arm_that_had_the_traffic_then():
    rig = Rig(arms=["old", "new"])
    for day in range(30):
        rate, share = (0.02, 0.1) if day < 20 else (0.04, 0.9)
        trials = {"old": 1e5 * (1 - share), "new": 1e5 * share}
        counts(rig, T0 + day * 86400, **{arm: (n, n * rate) for arm, n in trials.items()})
    assert effect(rig).difference == pytest.approx(0, abs=1e-12)


def test_one_wild_timestamp_does_not_pool_all_that_follows():
    rig = Rig(arms=["old", "new"])
    counts(rig, 9e10, old=(100, 2), new=(100, 2))
    counts(rig, T0, old=(9000, 180), new=(1000, 20))
    counts(rig, T0 + 1, old=(1000, 40), new=(9000, 360))
    assert effect(rig).difference == pytest.approx(0, abs=1e-12)


def test_shipping_the_winner_leaves_the_results_as_they_were():
    rig = Rig(**EVEN)
    rig.send(*({"arm": EVEN["arms"][n % 2], "unit": n, "reward": n % 2} for n in range(1000)))
    before = effect(rig)
    assert (before.conclusion, before.difference, before.more_trials) == ("better", 1, 0)
    rig.send({"type": "configure", "split": {"new": 1}})
    rig.send(*({"arm": "new", "unit": n % 700, "reward": 0} for n in range(5000)))
    assert effect(rig).interval == pytest.approx(before.interval)


@pytest.mark.parametrize("split", [EVEN["split"], None])
def test_late_rewards_count_as_prompt_ones_do(split):
    def run(is_late):
        rig, late = Rig(arms=["old", "new"], split=split, reward_window=10, metrics={"m": {}}), []
        for id in range(3000):
            ts, arm = T0 + id / 2, "new" if id % (2 + id // 1000) else "old"
            rig.send({"type": "exposure", "id": id, "arm": arm, "ts": ts})
            rewards = [{"choice": id, "reward": 1, "ts": ts, "metric": m} for m in (None, "m")]
            late += rewards * (id % 7 == 0)
            if not is_late or id == 2999:
                rig.send(*late)
                late.clear()
        rig.finish()
        return [each for m in ("reward", "m") for each in effect(rig, m).interval]

    assert run(True) == pytest.approx(run(False))


def test_more_trials_is_what_the_same_difference_would_need():
    counts(rig := Rig(**EVEN), old=(10_000, 200), new=(10_000, 220))
    factor = 1 + effect(rig).more_trials / 20_000
    for scale, conclusion in ((0.98 * factor, "undecided"), (1.02 * factor, "better")):
        counts(
            rig := Rig(**EVEN), old=(10_000 * scale, 200 * scale), new=(10_000 * scale, 220 * scale)
        )
        assert effect(rig).conclusion == conclusion
        assert (effect(rig).relative_interval[0] > 0) == (conclusion == "better")


def test_a_small_arm_that_has_had_no_reward_yet_is_not_worse():
    counts(rig := Rig(arms=["old", "new"]), old=(1_000_000, 1000), new=(2000, 0))
    assert effect(rig).conclusion == "undecided"


def test_a_reset_starts_one_arm_again_or_all_and_a_new_control_keeps_a_constant_split():
    rig = Rig(arms=["old", "new", "c"], policy="uniform")
    counts(rig, old=(100, 10), new=(100, 30), c=(100, 15))
    rig.send({"type": "configure", "control": "c"})
    assert effect(rig).difference == pytest.approx(0.15)
    rig.send({"type": "reset", "arm": "new"})
    assert (effect(rig), effect(rig, arm="old").difference) == (Effect(), pytest.approx(-0.05))
    rig.send({"type": "reset"})
    assert effect(rig, arm="old") == Effect()


def test_an_arm_that_has_changed_says_when():
    rig = Rig(**EVEN)
    for hour in range(40):
        counts(rig, T0 + 3600 * hour, old=(5000, 100), new=(5000, 100 if hour < 30 else 300))
        assert (effect(rig).changed_at is None) == (hour < 30) or hour in (30, 31)
    assert effect(rig).changed_at == pytest.approx(T0 + 3600 * 30, abs=3600)


def test_a_request_that_rules_out_an_arm_is_not_compared():
    rig = Rig(arms=["old", "new", "c"], policy="uniform", reward_window=5)
    asks = [
        {"type": "choose", "id": n, "eligible": ["new", "c"] if n % 2 else None} for n in range(600)
    ]
    rig.send(*asks, *({"choice": n, "reward": 1} for n in range(1, 600, 2)))
    rig.finish()
    assert (effect(rig).mean, rig.totals["new"][1] > 100) == (0, True)


@pytest.mark.parametrize("effect", [0, 0.03])
@pytest.mark.parametrize("split", [(0.5, 0.5), None])
def test_returning_users_in_a_promotion_are_covered(split, effect):
    shop = Shop(split=split, visits=10, effect=effect)
    runs = [ever_missed(shop, seed) for seed in range(5)]
    assert [run for run in runs if run[0] or run[1] or run[3]] == []
    if split:
        assert [run[2] for run in runs] == [bool(effect)] * 5
