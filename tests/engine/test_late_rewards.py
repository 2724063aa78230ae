"""Rewards that come after their windows have closed: what is learnt, and what is alerted."""

import random
from itertools import chain

import pytest

from driftarm.detectors import DETECTORS
from driftarm.policies import POLICIES
from tests.engine.rig import T0, Rig, click, shown

WINDOW = 30


def serve(rig, seconds, rate=lambda arm, t: 0.05, delay=lambda arm, t, coin: 0, seed=0):
    """Live traffic of 10 exposures a second on each of two arms. Each click happens 3 s after its
    exposure, and arrives `delay` later. Returns the true totals."""
    coin, on_their_way, clicks = random.Random(seed), {}, {"a": 0, "b": 0}
    rig.clock = T0
    for t in range(seconds):
        events = [shown(f"{t}-{n}", t, "ab"[n % 2]) for n in range(20)]
        for event in events:
            if coin.random() < rate(arm := event["arm"], t):
                clicks[arm] += 1
                due = t + 3 + delay(arm, t, coin)
                on_their_way.setdefault(due, []).append(click(event["id"], t + 3))
        rig.send(*events, *on_their_way.pop(t, ()))
        rig.idle(1)
    rig.send(*(event for events in on_their_way.values() for event in events))
    rig.idle(WINDOW + 60)
    return {arm: (10 * seconds, total) for arm, total in clicks.items()}


def stall(start, end, arms="ab"):
    return lambda arm, t, coin: end - t if start <= t < end and arm in arms else 0


def standing(rig):
    last = dict(rig.verdicts)
    return [alert for alert in rig.all("alert") if last.get(alert["id"]) != "refuted"]


@pytest.fixture
def rig():
    return Rig(arms=["a", "b"], reward_window=WINDOW)


@pytest.mark.parametrize("seed", range(5))
def test_a_stalled_click_feed_is_never_confirmed_and_ends_refuted(rig, seed):
    assert serve(rig, 2000, delay=stall(800, 1400), seed=seed) == rig.totals
    assert rig.all("alert")
    assert ({verdict for _, verdict in rig.verdicts}, standing(rig)) == ({"refuted"}, [])
    assert [arm.rate for arm in rig.status.arms] == pytest.approx([0.05, 0.05], rel=0.25)


@pytest.mark.parametrize("seed", range(5))
def test_so_is_one_arms_stalled_feed(rig, seed):
    assert serve(rig, 2000, delay=stall(800, 1400, "a"), seed=seed) == rig.totals
    assert (rig.verdicts, standing(rig)) == ([("e-1", "refuted")], [])


@pytest.mark.parametrize("seed", range(3))
def test_where_only_some_senders_stall_a_confirmed_alert_is_refuted_later(rig, seed):
    def delay(arm, t, coin):
        return stall(800, 1400, "a")(arm, t, coin) * (coin.random() < 0.7)

    assert serve(rig, 2000, delay=delay, seed=seed) == rig.totals
    assert (rig.verdicts, standing(rig)) == ([("e-1", "confirmed"), ("e-1", "refuted")], [])


@pytest.mark.parametrize("detector", sorted(DETECTORS))
def test_late_rewards_undo_every_detectors_alerts(detector):
    cusum = ":epsilon=0.1,h=20"
    options = {"cusum": cusum, "page-hinkley": cusum, "m-test": ":w=400,b=30"}.get(detector, "")
    rig = Rig(mode="monitor", reward_window=WINDOW, detector=detector + options)
    totals = serve(rig, 600, lambda arm, t: 0.3, stall(200, 400))
    assert (rig.totals, standing(rig)) == (totals, [])
    assert rig.all("alert")


def test_a_dead_click_feed_alerts_at_once_and_is_confirmed_after_the_allowed_lateness(rig):
    serve(rig, 1200, rate=lambda arm, t: 0.05 * (t < 800))
    [alert] = rig.all("alert")
    assert (alert["direction"], alert["ts"] < T0 + 900, rig.verdicts) == ("down", True, [])
    rig.idle(3600)
    assert rig.verdicts == [("e-1", "confirmed")]


@pytest.mark.parametrize(
    "change",
    [
        {"type": "reset"},
        {"type": "configure", "detector": "cusum"},
        {"type": "configure", "arms": ["c"]},
    ],
)
def test_a_fall_that_late_rewards_can_no_longer_undo_ends_unknown(rig, change):
    serve(rig, 1200, rate=lambda arm, t: 0.05 * (t < 800))
    rig.send(change)
    rig.idle(4000)
    assert rig.verdicts == [("e-1", "unknown")]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("after", [0.02, 0.05, 0.1])
@pytest.mark.parametrize("late_share", [0.3, 1])
def test_steady_lateness_neither_raises_an_alert_nor_hides_a_change(rig, late_share, after, seed):
    def rate(arm, t):
        return after if arm == "a" and t >= 1500 else 0.05

    def delay(arm, t, coin):
        return 120 * (coin.random() < late_share)

    assert serve(rig, 2500, rate, delay, seed) == rig.totals
    expected = {0.02: [("a", "down")], 0.05: [], 0.1: [("a", "up")]}[after]
    assert [(alert["arm"], alert["direction"]) for alert in standing(rig)] == expected
    assert after != 0.05 or not rig.all("alert")
    assert [arm.rate for arm in rig.status.arms] == pytest.approx([after, 0.05], rel=0.25)


@pytest.mark.parametrize("clock", [T0 + 10**7, T0], ids=["old events", "live"])
def test_exposures_that_come_before_their_clicks_after_an_outage(rig, clock):
    def traffic(start, end):
        exposures = [shown(n, n / 10, "ab"[n % 2]) for n in range(10 * start, 10 * end)]
        return exposures, [click(n, n / 10 + 5) for n in range(10 * start, 10 * end) if n % 20 < 2]

    rig.clock = clock
    for second in range(600):
        rig.send(*chain(*traffic(second, second + 1)))
        rig.idle(1)
    rig.idle(1205 * (clock == T0))
    exposures, clicks = traffic(600, 1800)
    rig.send(*exposures)
    rig.idle(2)
    rig.send(*clicks)
    rig.idle(WINDOW + 25)
    assert (len(clicks), rig.totals) == (1200, {"a": (9000, 900), "b": (9000, 900)})
    assert (rig.causes, rig.all("alert")) == ([], [])


@pytest.mark.parametrize("policy", sorted(POLICIES.keys() - {"uniform"}))
def test_every_policy_learns_from_late_rewards_what_it_would_from_prompt_ones(policy):
    def run(is_late):
        rig = Rig(arms=["a", "b"], reward_window=WINDOW, policy=policy, holdout=0.1)
        rig.clock = T0
        rig.send(*(shown(n, 0, "ab"[n % 2]) | {"holdout": n % 7 == 0} for n in range(2000)))
        rig.idle(60 * is_late)
        rig.send(*(click(n, 0, 0.5) for n in range(0, 2000, 20)))
        rig.send(*(click(n, 0) for n in range(2000) if n % 20 == 0 or n % 8 == 1))
        rig.idle(60)
        rig.send({"type": "configure"})
        return rig

    prompt, late = run(False), run(True)
    assert late.status.counts["corrections"] == 450
    assert (late.totals, late.status.lift) == (prompt.totals, prompt.status.lift)
    rates = [[arm.rate for arm in rig.status.arms] for rig in (prompt, late)]
    assert rates[1] == pytest.approx(rates[0], rel=0.1)
    assert late.all("allocation")[-1]["recommended"] == "b"


def test_a_corrected_trial_leaves_a_sliding_window_with_its_reward():
    rig = Rig(arms=["a"], reward_window=WINDOW, policy="sw-klucb:tau=100")
    rig.clock = T0
    rig.send(*(shown(n, 0) for n in range(150)))
    rig.idle(60)
    rig.send(*(click(n, 1) for n in (0, 49, 50, 149)))
    assert rig.status.arms[0].rate == 2 / 100
    rig.send(*(shown(n, 60) for n in range(150, 200)))
    rig.idle(60)
    assert rig.status.arms[0].rate == 1 / 100


@pytest.mark.parametrize("change", [{"type": "reset"}, {"type": "configure", "range": [0, 2]}])
def test_a_late_reward_from_before_a_fresh_start_counts_but_teaches_nothing(rig, change):
    rig.clock = T0
    rig.send(shown(1, 0))
    rig.idle(60)
    rig.send(change, shown(2, 60), shown(3, 60))
    rig.idle(60)
    rig.send(click(1, 1))
    assert (rig.totals["a"], rig.status.arms[0].rate) == ((3, 1), 0)


def test_a_new_holdout_gets_no_late_reward_of_a_trial_that_it_has_not_counted():
    rig = Rig(arms=["a", "b"], reward_window=WINDOW, holdout=0.1)
    rig.clock = T0
    rig.send(shown(1, 0))
    rig.idle(60)
    rig.send({"type": "configure", "holdout": 0.2}, shown(2, 60), shown(3, 60) | {"holdout": True})
    rig.idle(60)
    rig.send(click(1, 1), click(3, 61))
    assert (rig.status.lift.rate, rig.status.lift.holdout_rate) == (0, 1)
