"""Learning while windows are open: from each reward as it comes, against what has matured."""

import math

import msgspec
import numpy as np
import pytest

from driftarm.service.engine.engine import Engine
from driftarm.service.status.board import Board
from tests.engine.ad_server import DAY, HOUR, MINUTE, AdServer, log_normal, within_a_minute
from tests.engine.rig import T0, Rig, click, shown, state_of

RATES = [0.02, 0.03, 0.015, 0.012]


def alerts(server):
    return [(alert["arm"], alert["direction"]) for alert in server.all("alert")]


def rates(server):
    return [arm.rate for arm in server.status.arms]


@pytest.mark.parametrize("policy", ["auto", "thompson", "klucb", "ucb:xi=0.02", "glr-klucb"])
def test_the_best_arm_leads_long_before_a_window_closes(policy):
    server = AdServer(RATES, log_normal(2 * MINUTE), reward_window="7d", policy=policy)
    server.run(8 * HOUR)
    assert server.run(4 * HOUR)[1] > 0.7
    assert set(server.totals.values()) == {(0, 0)}
    assert rates(server)[1] == pytest.approx(0.03, rel=0.15)


def test_the_split_is_even_until_a_reward_has_come():
    server = AdServer([0, 0, 0], within_a_minute)
    server.run(2 * HOUR)
    assert {tuple(each["weights"].values()) for each in server.all("allocation")} == {(1 / 3,) * 3}


@pytest.mark.parametrize(("window", "seed"), [("10m", 0), ("24h", 1), ("30d", 2)])
def test_a_broken_leader_among_50_creatives_is_left_and_named_and_comes_back(window, seed):
    creatives = [0.03, *np.random.default_rng(seed).uniform(0.012, 0.026, 49)]
    server = AdServer(creatives, within_a_minute, 200_000, seed, reward_window=window, delta=0.001)
    server.run(DAY + 5 * HOUR)
    assert (server.run(HOUR).argmax(), alerts(server)) == (0, [])
    server.rates[0] = 0
    server.run(30 * MINUTE)
    assert server.run(30 * MINUTE)[0] < 0.1
    assert alerts(server) == [("0", "down")]
    server.rates[0] = 0.03
    server.run(5 * HOUR)
    assert server.run(HOUR)[0] > 0.5


@pytest.mark.parametrize("seed", range(2))
def test_an_arm_that_converts_later_but_better_wins(seed):
    delay = log_normal([10 * MINUTE, 100 * MINUTE, 10 * MINUTE], sigma=1)
    server = AdServer([0.02, 0.024, 0.02], delay, seed=seed, delta=0.001)
    server.run(3 * DAY)
    assert (server.run(DAY / 2).argmax(), alerts(server)) == (1, [])
    quick, slow, _ = (arm.delays.p50 / MINUTE for arm in server.status.arms)
    assert (quick, slow) == (pytest.approx(10, rel=0.6), pytest.approx(100, rel=0.15))


@pytest.mark.parametrize("mode", ["bandit", "monitor"])
def test_a_surge_of_traffic_is_no_change(mode):
    server = AdServer(RATES, log_normal(30 * MINUTE), seed=1, mode=mode)
    server.run(DAY)
    for factor in (3, 3, 1 / 9):
        server.per_day *= factor
        shares = server.run(3 * HOUR)
        assert mode == "monitor" or shares[1] > 0.8
        assert rates(server)[1] == pytest.approx(0.03, rel=0.12)
    assert alerts(server) == []


def test_an_alert_gives_the_whole_rate_though_the_monitor_misses_the_slowest_rewards():
    server = AdServer([0.1], log_normal(10 * MINUTE, sigma=2), mode="monitor")
    server.run(DAY)
    server.rates[0] = 0.05
    server.run(4 * HOUR)
    [alert] = server.all("alert")
    assert alert["before"] == pytest.approx(0.1, rel=0.05)  # it sees 85% of them
    assert alert["change_ts"] - T0 == pytest.approx(DAY, abs=15 * MINUTE)
    assert alert["ts"] - alert["change_ts"] > server.status.alert_delay > HOUR


def test_the_monitor_waits_longer_once_slow_rewards_show():
    def delay(arm, random):
        return random.choice([10, 5 * HOUR + random.uniform(0, HOUR)])

    server = AdServer([0.05, 0.05], delay, 50_000, mode="monitor")
    server.run(4 * HOUR)
    assert server.status.alert_delay < 10 * MINUTE
    server.run(1.5 * DAY)
    assert (server.status.alert_delay > 6 * HOUR, alerts(server)) == (True, [])
    assert rates(server) == pytest.approx([0.05, 0.05], rel=0.15)


@pytest.mark.parametrize("feed", ["hourly", "hourly, with no ts", "after exactly an hour"])
def test_rewards_that_come_in_steps_do_not_unseat_the_leader(feed):
    server = AdServer(RATES, within_a_minute if "hourly" in feed else lambda *_: HOUR)
    if "hourly" in feed:
        server.read_at, server.has_timestamps = lambda ts: (ts // HOUR + 1) * HOUR, feed == "hourly"
    server.run(DAY)
    assert (server.run(DAY / 2)[1] > 0.9, alerts(server)) == (True, [])


def test_a_stall_within_the_window_is_never_confirmed_and_leaves_no_trace():
    server, end = AdServer(RATES, within_a_minute, floor=0.03), T0 + DAY + 3 * HOUR
    server.read_at = lambda ts: end if end - 3 * HOUR < ts < end else ts
    server.run(DAY + 4 * HOUR)
    assert {verdict for _, verdict in server.verdicts} == {"refuted"}
    assert rates(server)[1] == pytest.approx(0.03, rel=0.1)
    assert (server.run(2 * HOUR)[1] > 0.8, server.status.alert_delay) == (True, 5 * MINUTE)


def test_one_arms_dead_feed_is_confirmed_after_the_allowed_lateness_and_not_the_window():
    server = AdServer(RATES, within_a_minute, floor=0.1)
    server.run(DAY / 2)
    server.rates[1] = 0
    server.run(2 * HOUR)
    assert (alerts(server), server.verdicts) == ([("1", "down")], [("e-1", "confirmed")])


@pytest.mark.parametrize("policies", [("auto", "klucb"), ("klucb", "auto")])
def test_another_policy_counts_the_open_trials_once(policies):
    server = AdServer(RATES, within_a_minute, policy=policies[0])
    server.run(6 * HOUR)
    server.send({"type": "configure", "policy": policies[1], "ts": T0 + server.now})
    server.run(2 * HOUR)
    server.finish()
    server.send({"type": "configure"})
    remembered = server.engine.experiments["e"].learner.policy.tables.shared["t"][0]
    assert remembered == pytest.approx(server.served, rel=0.02)
    assert rates(server)[1] == pytest.approx(0.03, rel=0.1)


def test_a_reset_forgets_the_open_trials_too():
    server = AdServer(RATES, within_a_minute)
    server.run(6 * HOUR)
    server.send({"type": "reset", "ts": T0 + server.now})
    assert list(server.weights.values()) == [0.25] * 4
    assert all(map(math.isnan, rates(server)))


def test_penalties_are_learnt_early_like_rewards():
    rig = Rig(arms=["a", "b"], reward_window="1d", range=[-1, 1])
    for n in range(4000):
        rig.send(shown(n, n, "ab"[n % 2]), *[click(n - 10, n, -1)] * (n % 20 in (10, 12, 13)))
    assert rates(rig) == pytest.approx([-0.2, -0.1], abs=0.02)
    assert rig.all("allocation")[-1]["recommended"] == "b"


def test_a_burst_at_one_moment_moves_the_weights_once_time_has_passed():
    rig = Rig(arms=["a", "b"], reward_window="1d")
    rig.clock = T0
    rig.send(*(shown(n, 0, "ab"[n % 2]) for n in range(4000)))
    rig.send(*(click(n, 0) for n in range(4000) if n % 100 == 0 or n % 10 == 1))
    rig.idle(15)
    assert rig.weights["b"] > 0.9


def test_the_status_shows_the_figures_so_far_and_the_delays():
    rig = Rig(arms=["a", "b"], reward_window=1000)
    for n in range(1500):
        rig.send(shown(n, n, "ab"[n % 2]), *[click(n - 100, n, 0.1)] * (n >= 100 and n % 2 == 0))
    view = msgspec.json.decode(msgspec.json.encode(Board().view(rig.status)))
    assert view["arms"]["a"] == {"trials": 249, "reward": pytest.approx(24.9)}
    assert view["so_far"] == {
        "a": {"trials": 750, "reward": pytest.approx(70)},
        "b": {"trials": 750, "reward": 0},
    }
    assert view["delays"]["all"]["p50"] == pytest.approx(100, rel=0.3)
    assert view["delays"]["arms"]["b"] == {"p50": None, "p90": None, "p99": None}
    assert Board().view(Rig(arms=["a"]).status)["so_far"] is None


def test_restores_change_nothing():
    def run(restores):
        server, stored = AdServer(RATES, log_normal(MINUTE), 50_000, reward_window="3h"), {}
        for _ in range(12):
            server.run(30 * MINUTE)
            if restores:
                stored |= server.engine.catalog.save({"e"})
                server.engine = Engine()
                server.engine.load({key: value for key, value in stored.items() if value})
        assert server.status.alert_delay < HOUR
        return server.records, state_of(server.engine)

    assert run(restores=True) == run(restores=False)


@pytest.mark.parametrize("before", [{"detector": "bglr"}, {"mode": "monitor"}])
def test_a_day_that_began_under_another_definition_gives_no_false_cycle(before):
    server = AdServer([0.05, 0.05], within_a_minute, 50_000, **before)
    server.run(11.7 * HOUR)
    server.send({"type": "configure", "detector": None, "mode": "bandit", "ts": T0 + server.now})
    server.run(1.5 * DAY)
    assert alerts(server) == []


def test_penalties_that_are_taken_back_may_leave_a_rounding_error():
    rig = Rig(arms=["a", "b"], reward_window="1h", range=[-1, 0])
    rig.send(*(shown(n, n) for n in range(9)), click(5, 9, -0.1), click(6, 9, -0.7))
    rig.send(click(5, 10, 0), click(6, 10, 0), *(shown(n, n) for n in range(11, 300)))
    assert rig.status.failure is None


def test_a_retired_slow_arm_delays_no_alerts():
    server = AdServer([0.05, 0.05], log_normal([30, 3 * HOUR], sigma=1), 50_000, floor=0.5)
    server.run(DAY)
    assert server.status.alert_delay > 5 * HOUR
    server.send({"type": "configure", "arms": [0], "ts": T0 + server.now})
    server.rates, server.shares = server.rates[:1], [1.0]
    server.run(6 * HOUR)
    assert server.status.alert_delay == 5 * MINUTE


@pytest.mark.parametrize("seed", range(3))
def test_an_arm_that_starts_over_has_the_delays_of_all_until_it_shows_others(seed):
    server = AdServer([0.05, 0.05], log_normal(30 * MINUTE), 50_000, seed, floor=0.3)
    server.run(DAY)
    wait = server.status.alert_delay
    server.send({"type": "reset", "arm": 1, "ts": T0 + server.now})
    for _ in range(12):
        server.run(30 * MINUTE)
        assert (server.status.alert_delay, rates(server)[1] < 0.12) == (wait, True)


def test_exposures_that_are_read_late_have_their_true_age():
    rig = Rig(arms=["a"], reward_window="1d")
    for hour in range(8):
        ids = range(hour * 3600, (hour + 1) * 3600)
        rig.send(*(click(n, n + 10 + n % 50) for n in ids if n % 33 == 0))
        rig.send(*(shown(n, n) for n in ids))
        assert hour < 2 or rates(rig) == pytest.approx([0.03], rel=0.1)


def test_one_large_reward_does_not_hide_the_delays_of_the_rest():
    rig = Rig(arms=["a"], reward_window="7d", range=[0, 10_000])
    for n in range(5000):
        rig.send(shown(n, n), *[click(n - 5, n, 10_000 if n == 10 else 20)] * (n % 10 == 0 < n))
    assert rig.status.alert_delay == 5 * MINUTE


def test_a_wild_first_timestamp_hides_no_other_trial():
    server = AdServer(RATES, within_a_minute)
    server.send(shown("wild", 10**9, "0"))
    server.run(3 * HOUR)
    assert rates(server)[1] == pytest.approx(0.03, rel=0.15)


def test_a_longer_window_shows_the_delays_that_the_short_one_hid():
    server = AdServer([0.05], log_normal(30 * MINUTE), 50_000, reward_window="10m")
    server.run(DAY)
    server.send({"type": "configure", "reward_window": "24h", "ts": T0 + server.now})
    server.run(DAY)
    assert server.status.delays.p50 == pytest.approx(30 * MINUTE, rel=0.2)


def test_weights_that_waited_for_a_tick_have_the_present_time():
    rig = Rig(arms=list(range(200)), reward_window="1d")
    rig.clock = T0
    rig.send(*(shown(n, 0, str(n % 200)) for n in range(4000)))
    rig.send(*(click(n, 0) for n in range(0, 4000, 50)))
    rig.idle(15)
    assert rig.all("allocation")[-1]["ts"] == pytest.approx(T0, abs=20)


def test_pauses_between_batches_of_old_events_change_no_allocation():
    def run(pause):
        rig, random = Rig(arms=["a", "b", "c"], reward_window="1d"), np.random.default_rng(0)
        rig.clock = T0 + 10**7
        for hour in range(8):
            ids = range(300 * hour, 300 * hour + 300)
            rig.send(*(shown(n, hour * HOUR, "abc"[n % 3]) for n in ids))
            rig.send(*(click(n, hour * HOUR) for n in ids if random.random() < 0.1 + n % 3 / 10))
            rig.idle(pause)
        return rig.all("allocation")

    assert len(run(0)) > 5
    assert run(30) == run(0)
