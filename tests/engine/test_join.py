import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftarm.service import limits
from driftarm.service.engine.records import ExpectedPartitions
from tests.engine.rig import Rig, of_type

T0 = 1_700_000_000


def shown(id, at, arm="a"):
    return {"type": "exposure", "id": id, "arm": arm, "ts": T0 + at}


def click(id, at, reward=1):
    return {"choice": id, "reward": reward, "ts": T0 + at}


def causes(rig):
    return [reject["cause"] for reject in rig.all("reject")]


@pytest.fixture
def rig():
    return Rig(arms=["a", "b", "c"], reward_window=60)


@settings(max_examples=300)
@given(
    st.lists(
        st.tuples(st.integers(0, 12), st.integers(0, 45), st.sampled_from([None, None, 0.25, 1]))
    )
)
def test_the_join_equals_a_naive_one(steps):
    events, now = [], 0
    for id, pause, reward in steps[:60]:
        now += pause
        events.append(shown(id, now, "ab"[now % 2]) if reward is None else click(id, now, reward))
    first = {e["id"]: e for e in reversed(events) if "id" in e}
    expected = {"a": (0, 0), "b": (0, 0)}
    for id, exposure in first.items():
        rewards = [
            e["reward"]
            for e in events
            if e.get("choice") == id and abs(e["ts"] - exposure["ts"]) <= 60
        ]
        trials, total = expected[exposure["arm"]]
        expected[exposure["arm"]] = (trials + 1, total + max(rewards, default=0))
    rig = Rig(arms=["a", "b"], reward_window=60)
    rig.send(*events)
    rig.finish()
    assert rig.totals == expected


def test_late_and_unmatched_rewards_are_counted_and_rejected(rig):
    rig.send(shown(1, 0), click(2, 1), click(1, 61), {"arm": "a", "reward": 1})
    rig.finish()
    assert causes(rig) == ["late", "wrong_form", "unmatched"]
    assert rig.all("reject")[2]["source"] == {"line": 2}
    assert '"choice": 2' in rig.all("reject")[2]["raw"]
    assert (rig.status.counts["late"], rig.status.counts["unmatched"]) == (1, 1)
    assert rig.totals["a"] == (1, 0)


def test_a_repeated_choose_gets_the_same_choice_after_the_weights_have_moved(rig):
    asks = [{"type": "choose", "id": id, "ts": T0} for id in range(50)]
    first = of_type(rig.send(*asks), "choice")
    rig.send({"type": "configure", "seed": 7})
    assert of_type(rig.send(*asks), "choice") == first
    rig.finish()
    assert sum(trials for trials, _ in rig.totals.values()) == 50


def test_an_idle_experiment_closes_its_windows(rig):
    rig.send(shown(1, 0), click(1, 0), shown(2, 5))
    rig.idle(54)
    assert (rig.totals["a"], rig.status.waiting) == ((0, 0), 2)
    rig.idle(9)
    assert (rig.totals["a"], rig.status.waiting) == ((2, 1), 0)
    assert not rig.engine.wants_ticks


@pytest.mark.parametrize("jump", [90, 3600, 1e9, -1e9])
@pytest.mark.parametrize("position", [0, 2])
def test_one_wild_timestamp_closes_no_window_and_blocks_none(rig, jump, position):
    events = [shown(1, 0), shown(2, 1), shown(3, 2), shown(4, 3), click(1, 30), click(2, 31)]
    events.insert(position, shown("wild", jump, "b"))
    rig.send(*events)
    assert rig.totals["a"] == (0, 0)
    rig.send(shown(5, 100, "c"), shown(6, 101, "c"))
    assert (rig.totals["a"], rig.totals["b"], causes(rig)) == ((4, 2), (1, 0), [])


def test_time_recovers_from_a_run_of_wild_timestamps(rig):
    rig.send(*(shown(f"wild-{n}", 1e9) for n in range(3)), *(shown(n, n) for n in range(300)))
    assert rig.totals["a"][0] > 230


@pytest.mark.parametrize("skew", [90, 3600, 5 * 3600, 1e9])
@pytest.mark.parametrize("fast_from", [None, 0, 300])
def test_a_sender_with_a_fast_clock_loses_no_reward(rig, skew, fast_from):
    """It sends a run of events at one moment, or all of them from some second on."""
    for second in range(1000):
        events = [shown(second, second)] + [click(second - 20, second)] * (second >= 20)
        if fast_from is None and second == 300:
            events += [shown(f"fast-{n}", second + skew, "b") for n in range(50)]
        elif fast_from is not None and second >= fast_from:
            events = [event | {"ts": event["ts"] + skew} for event in events]
        rig.send(*events, arrivals=[T0 + second] * len(events))
    trials, reward = rig.totals["a"]
    assert (causes(rig), reward) == ([], trials)
    assert 930 < trials < 945


def test_fast_clocks_that_differ_and_have_their_own_partition_lose_no_reward(rig):
    def send(events, partition):
        rig.send(*events, arrivals=[T0] * len(events), partition=partition)

    send([shown(n, 0) for n in range(100)], 0)
    send([shown(f"fast-{n}", 3600 + n, "b") for n in range(50)], 0)
    send([click(n, 5 * 3600 + n) for n in range(50)], 1)
    send([click(n, 1) for n in range(50, 100)], 0)
    rig.finish()
    assert (rig.totals["a"], causes(rig)) == ((100, 100), [])


@pytest.mark.parametrize("meanwhile", ["quiet", "made anew"])
def test_a_forecast_holds_whatever_came_before_the_backlog(rig, meanwhile):
    rig.send(shown("early", 0, "b"), partition=1)
    for second in range(40):
        rig.send(shown(f"busy-{second}", second, "b"), partition=0)
        rig.idle(1)
    rig.engine.process(ExpectedPartitions({"e": [0, 1]}))
    if meanwhile == "made anew":
        rig.send({"type": "delete"}, {"type": "configure", "arms": ["a"], "reward_window": 60})
    rig.send(*(shown(n, 50 + n) for n in range(1000)), partition=0)
    rig.idle(1)
    rig.send(*(click(n, 51 + n) for n in range(1000)), partition=1)
    rig.finish()
    assert rig.totals["a"] == (1000, 1000)


def test_time_recovers_where_a_fast_clock_spoke_first(rig):
    rig.send(*(shown(f"fast-{n}", 3600, "b") for n in range(3)), arrivals=[T0] * 3)
    for second in range(300):
        rig.send(shown(second, second), arrivals=[T0 + second])
    assert rig.totals["a"][0] > 230


def test_a_simulation_may_run_ahead_of_the_present(rig):
    events = [shown(f"{step}-{n}", 100 * step) for step in range(50) for n in range(3)]
    rig.send(*events, arrivals=[T0] * len(events))
    assert rig.totals["a"][0] == 147


def test_early_rewards_are_not_kept_past_their_window(rig):
    rig.send(*(event for n in range(5000) for event in (click(n, n), shown(n, n))))
    assert len(rig.engine.experiments["e"].join._early) < 70


def test_a_waiting_reward_never_goes_to_the_arm_that_takes_a_retired_ones_place(rig):
    later = {"type": "configure", "arms": ["b", "d"], "ts": T0 + 2 * limits.RETIRED_MEMORY}
    rig.send(shown(1, 0), click(1, 0), {"type": "configure", "arms": ["b"]}, later)
    rig.finish()
    assert (rig.totals["a"], rig.totals["d"]) == ((1, 1), (0, 0))
    rig.send(later)
    assert "a" not in rig.totals
    assert (rig.status.counts["trials"], rig.status.counts["reward"]) == (1, 1)


def test_a_backlog_gives_what_live_traffic_does():
    coin, now, timeline = random.Random(0), 0, []
    for id in range(3000):
        now += coin.choice([0.3] * 100 + [45, 200])
        timeline.append({"type": "choose", "id": id, "ts": T0 + now})
        if coin.random() < (0.6 if id < 1500 else 0.1):
            timeline.append(click(id, now + coin.expovariate(1 / 20)))
    timeline.sort(key=lambda event: event["ts"])
    live, backlog = (Rig(arms=["a", "b"], reward_window=60) for _ in range(2))
    backlog.send(*timeline, arrivals=[event["ts"] + 0.1 for event in timeline])
    for before, event in zip(timeline[:1] + timeline, timeline, strict=False):
        live.idle(int(event["ts"]) - int(before["ts"]))
        live.send(event, arrivals=[event["ts"] + 0.1])
    assert backlog.all("alert")
    for kind in ("choice", "allocation", "alert"):
        assert live.all(kind) == backlog.all(kind)
    assert causes(live) == causes(backlog)


@pytest.mark.parametrize("first", [0, 1])
def test_a_backlog_in_two_partitions_loses_no_reward(rig, first):
    parts = [[shown(n, n) for n in range(1000)], [click(n, n + 9) for n in range(0, 1000, 10)]]
    rig.engine.process(ExpectedPartitions({"e": [0, 1]}))
    for partition in (first, 1 - first):
        rig.send(*parts[partition], partition=partition)
    for partition in (0, 0, 1, 1):
        rig.send(shown("later", 1100, "b"), partition=partition)
    assert (rig.totals["a"], causes(rig)) == ((1000, 100), [])


def test_a_partition_that_falls_silent_holds_nothing_up(rig):
    rig.send(shown("stray", 1e6), partition=1)
    for second in range(200):
        rig.send(shown(second, second), partition=0)
        rig.idle(1)
    assert rig.totals["a"][0] > 130


def test_quick_clicks_are_no_change_and_steady_traffic_keeps_to_delta():
    alarming = 0
    for seed in range(10):
        coin, events = random.Random(seed), []
        for id in range(20_000):
            at = id * 0.5 + 86400 * (id // 5000)  # bursts, with long pauses
            events.append(shown(id, at))
            if coin.random() < 0.05:
                events.append(click(id, at + coin.lognormvariate(5.7, 1)))
        rig = Rig(arms=["a"], reward_window="1h")
        rig.send(*sorted(events, key=lambda event: event["ts"]))
        rig.finish()
        alarming += bool(rig.all("alert"))
    assert alarming <= 1


def test_waiting_is_limited(rig, monkeypatch):
    monkeypatch.setattr(limits, "WAITING", 100)
    rig.send(*(shown(n, 0) for n in range(103)))
    assert (causes(rig), rig.status.waiting) == (["limit"] * 3, 100)


def test_trials_from_before_a_reset_count_but_teach_nothing(rig):
    rig.send(shown(1, 0), shown(2, 0, "b"), click(1, 1), click(2, 1), {"type": "reset", "arm": "a"})
    rig.finish()
    assert [(arm.trials, arm.rate) for arm in rig.status.arms[:2]] == [
        (1, pytest.approx(math.nan, nan_ok=True)),
        (1, pytest.approx(1)),
    ]


def test_a_sender_of_only_clicks_keeps_the_even_split_and_is_told_once():
    rig, coin = Rig(arms=["a", "b", "c"]), random.Random(0)
    for id in range(5000):
        [choice] = of_type(rig.send({"type": "choose", "id": id}), "choice")
        if coin.random() < (0.05 if choice["arm"] == "a" else 0.01):
            rig.send({"arm": choice["arm"], "reward": 1})
    [reject] = rig.all("reject")
    assert "reward_window" in reject["reason"]
    assert {round(w, 6) for a in rig.all("allocation") for w in a["weights"].values()} == {0.333333}
