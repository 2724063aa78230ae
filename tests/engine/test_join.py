import math
import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftarm.service import limits
from tests.engine.rig import T0, Rig, click, of_type, shown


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
        ends = exposure["ts"] + 60
        rewards = [e["reward"] for e in events if e.get("choice") == id and e["ts"] <= ends]
        trials, total = expected[exposure["arm"]]
        expected[exposure["arm"]] = (trials + 1, total + max(rewards, default=0))
    rig = Rig(arms=["a", "b"], reward_window=60)
    rig.send(*events)
    rig.finish()
    assert rig.totals == expected


def test_late_and_unmatched_rewards_are_counted_and_rejected(rig):
    rig.send(shown(1, 0), click(2, 1), click(1, 61), {"arm": "a", "reward": 1})
    rig.finish()
    assert rig.causes == ["late", "wrong_form", "unmatched"]
    assert rig.all("reject")[2]["source"] == {"line": 2}
    assert '"choice": 2' in rig.all("reject")[2]["raw"]
    assert (rig.status.counts["late"], rig.status.counts["unmatched"]) == (1, 1)
    assert rig.totals["a"] == (1, 0)


def test_an_early_reward_waits_for_its_exposure_for_the_allowed_lateness(rig):
    rig.clock = T0
    rig.send(click(1, 0, 0.5), click(1, 0), click(1, 0), click(2, 0), click(3, 0))
    rig.idle(3600)
    rig.send(shown(1, -5), shown(2, -100))
    assert rig.causes == ["unmatched"]
    assert "after that choice's window" in rig.all("reject")[0]["reason"]
    rig.idle(70)
    rig.send(shown(3, -5))
    rig.idle(70)
    assert (rig.totals["a"], rig.causes) == ((3, 1), ["unmatched"] * 2)
    assert rig.status.counts["repeats"] == 1
    assert not rig.engine.experiments["e"].join.early.by_choice


@pytest.mark.parametrize("live", [False, True])
def test_a_reward_counts_up_to_the_allowed_lateness_and_is_then_rejected(live):
    rig = Rig(arms=["a", "b"], reward_window=60, allowed_lateness="10m")
    rig.clock = T0 if live else None

    def wait(start, end):
        if live:
            rig.idle(end - start)
        else:
            rig.send(*(shown(f"later-{n}", n, "b") for n in range(start, end, 5)))

    rig.send(shown(1, 0), shown(2, 0), click(2, 0, 0.25))
    wait(0, 660)
    rig.send(click(1, 30), click(1, 30))
    wait(660, 680)
    rig.send(click(2, 30))
    assert (rig.totals["a"], rig.causes) == ((2, 1.25), ["late"])
    assert "`allowed_lateness` of 600 s" in rig.all("reject")[0]["reason"]


def test_a_repeated_choose_gets_the_same_choice_after_the_weights_have_moved(rig):
    asks = [{"type": "choose", "id": id, "ts": T0} for id in range(50)]
    first = of_type(rig.send(*asks), "choice")
    rig.send({"type": "configure", "seed": 7})
    assert of_type(rig.send(*asks), "choice") == first
    rig.finish()
    assert sum(trials for trials, _ in rig.totals.values()) == 50


def test_a_waiting_reward_never_goes_to_the_arm_that_takes_a_retired_ones_place(rig):
    later = {"type": "configure", "arms": ["b", "d"], "ts": T0 + 2 * limits.RETIRED_MEMORY}
    rig.clock = T0
    rig.send(shown(1, 0), shown(2, 0), click(1, 0), {"type": "configure", "arms": ["b"]}, later)
    rig.idle(100)
    rig.send(later, click(2, 1))
    rig.finish()
    assert (rig.totals["a"], rig.totals["d"]) == ((2, 2), (0, 0))
    rig.send(later)
    assert "a" not in rig.totals
    assert (rig.status.counts["trials"], rig.status.counts["reward"]) == (2, 2)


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
    assert (rig.causes, rig.status.waiting) == (["limit"] * 3, 100)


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
