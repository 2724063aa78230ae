"""When windows close and ids are forgotten, whatever the timestamps and the order."""

import math
import random

import pytest

from driftarm.service.engine.records import Resume
from driftarm.service.join import windows
from driftarm.service.state.journal import Journal
from tests.engine.rig import T0, Rig, batch, click, shown
from tests.engine.test_determinism import commit

HOUR, DAY = 3600, 86400
CLOCKS = {"file": None, "live": T0, "old events": T0 + 1000 * DAY}


@pytest.fixture
def rig():
    return Rig(arms=["a", "b", "c"], reward_window=60)


def remembered(rig):
    bounds = rig.engine.experiments["e"].join.tables.log.bounds[0]
    return bounds.end - bounds.first


@pytest.mark.parametrize("clock", ["live", "old events"])
def test_an_idle_experiment_closes_its_windows_and_then_forgets_its_ids(rig, clock):
    start = rig.clock = CLOCKS[clock]
    rig.send(shown(1, 0), click(1, 0), shown(2, 0))
    rig.idle(60)
    assert (rig.totals["a"], rig.status.waiting) == ((0, 0), 2)
    assert rig.engine.next_tick == start + 63
    rig.idle(3)
    assert (rig.totals["a"], rig.status.waiting) == ((2, 1), 0)
    assert rig.engine.next_tick == start + 63 + HOUR
    rig.idle(HOUR)
    assert remembered(rig) == 0
    assert rig.engine.next_tick == math.inf


def test_a_lone_old_exposure_closes_too(rig):
    rig.clock = CLOCKS["old events"]
    rig.send(shown(1, 0))
    rig.idle(63)
    assert rig.totals["a"] == (1, 0)


def test_the_time_for_which_the_service_was_away_is_not_idle_time(rig):
    rig.clock = T0
    rig.send(shown(1, 0))
    rig.idle(30)
    rig.engine.process(Resume(rig.clock, rig.clock + DAY))
    rig.clock += DAY
    rig.idle(25)
    assert rig.status.waiting == 1
    rig.send(click(1, 31))
    rig.idle(40)
    assert (rig.totals["a"], rig.causes) == ((1, 1), [])


def test_an_idle_service_commits_once_a_minute_and_keeps_its_idle_time_through_a_crash():
    journal, stored, commits = Journal({}, "memory"), {}, 0
    definition = {"type": "configure", "arms": ["a"], "reward_window": "1h"}
    journal.process(batch([definition, shown(1, 0)], arrivals=[T0] * 2))
    for second in range(3000):
        if journal.tick(T0 + second) is not None:
            commit(journal, stored)
            commits += 1
    journal = Journal(stored, "memory")
    journal.resume(T0 + DAY)
    assert commits <= 52
    assert 600 < journal.engine.next_tick - (T0 + DAY) < 665


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize(
    ("jump", "count"),
    [(90, 1), (HOUR, 1), (-90, 50), (2 * HOUR, 50), (1e9, 1), (1e9, 50), (-3 * DAY, 500)],
)
def test_wild_timestamps_close_no_window_and_hold_none_open(rig, clock, jump, count):
    def send(at, *events):
        rig.clock = CLOCKS[clock] and CLOCKS[clock] + at
        rig.send(*events)

    send(3, shown(1, 0), shown(2, 1), shown(3, 2), shown(4, 3))
    send(
        3,
        *(
            shown(f"wild-{n}", jump + 50 * n * (count == 50 and jump > 0), "b")
            for n in range(count)
        ),
    )
    send(31, click(1, 30), click(2, 31), shown(1, 0))
    assert rig.totals["a"] == (0, 0)
    send(101, shown(5, 100, "c"), click(5, 100), shown(6, 101, "c"))
    assert (rig.totals["a"], rig.totals["b"], rig.causes) == ((4, 2), (count, 0), [])


@pytest.mark.parametrize("jump", [90, 1e9, -1e9])
def test_a_file_may_begin_with_a_wild_timestamp(rig, jump):
    rig.send(shown("wild", jump, "b"))
    rig.send(*(event for n in range(300) for event in (shown(n, n), click(n, n))))
    assert (rig.totals["a"], rig.totals["b"]) == ((239, 239), (1, 0))


def test_exposures_after_a_long_pause_keep_their_rewards_though_an_old_event_follows(rig):
    rig.send(shown("evening", 0, "b"), shown("night", 1, "b"))
    rig.send(*(shown(n, DAY + 5) for n in range(30)), click("evening", 2, 0))
    rig.send(*(shown(n, DAY + 1) for n in range(30, 200)), *(click(n, DAY + 2) for n in range(200)))
    rig.finish()
    assert (rig.totals["a"], rig.causes) == ((200, 200), [])


def test_four_old_exposures_leave_a_live_experiment_alone(rig):
    rig.clock = T0
    rig.send(*(shown(n, 0) for n in range(200)))
    for old in range(4):
        rig.send(shown(f"old-{old}", -3 * DAY + 50 * old, "b"))
        rig.idle(5)
    rig.send(*(shown(n, 0) for n in range(200)), *(click(n, 20) for n in range(200)))
    assert (rig.status.waiting, rig.status.counts["repeats"]) == (204, 200)
    rig.idle(60)
    assert (rig.totals["a"], rig.totals["b"]) == ((200, 200), (4, 0))
    assert (rig.causes, rig.all("alert"), rig.status.counts["corrections"]) == ([], [], 0)


def test_a_live_event_among_slow_clocks_costs_them_no_reward_and_no_time(rig):
    rig.clock = T0 + 5 * HOUR
    for second in range(4000):
        events = [shown(second, second)] + [click(second - 40, second)] * (second >= 40)
        if second == 200:
            events.append({"type": "exposure", "id": "no ts", "arm": "b"})
        if second == 3000:
            events += [shown(n, n) for n in range(200)]
        rig.send(*events)
        rig.idle(1)
    assert (rig.totals["a"], rig.causes) == ((3938, 3938), [])
    assert remembered(rig) < 2 * 3700


def test_retried_clicks_count_after_a_long_stop_though_fresh_traffic_comes_first(rig):
    rig.clock = T0
    rig.send(*(shown(n, 0) for n in range(200)))
    rig.idle(10)
    rig.engine.process(Resume(rig.clock, T0 + 2 * HOUR))
    rig.clock = T0 + 2 * HOUR
    rig.send(shown("fresh", 2 * HOUR, "b"))
    rig.idle(600)
    rig.send(*(event for n in range(200) for event in (shown(n, 0), click(n, 20))))
    assert (rig.totals["a"], rig.causes) == ((200, 200), [])
    rig.idle(HOUR)
    assert (remembered(rig), rig.engine.next_tick > rig.clock) == (200, True)


@pytest.mark.parametrize("partition", [0, 1])
def test_a_fast_backfill_waits_for_a_slower_sender_of_clicks(rig, partition):
    """Each second brings 1,000 s of exposures, and 500 s of clicks."""
    rig.clock = CLOCKS["old events"]
    for second in range(40):
        times = range(1000 * second, min(20_000, 1000 * second + 1000), 5)
        rig.send(*(shown(n, n) for n in times), partition=0)
        times = range(500 * second, 500 * second + 500, 50)
        rig.send(*(click(n, n + 1) for n in times), partition=partition)
        rig.idle(1)
    rig.idle(90)
    assert (rig.totals["a"], rig.causes) == ((4000, 400), [])


def test_a_backfill_beside_live_traffic_costs_neither_a_reward(rig):
    rig.clock = T0
    for second in range(100):
        old = -3 * DAY + 2000 * second
        rig.send(shown(f"old-{second}", old, "b"), click(f"old-{second}", old + 1))
        rig.send(shown(second, second), *[click(second - 30, second)] * (second >= 30))
        rig.idle(1)
    rig.idle(70)
    assert (rig.totals["a"], rig.totals["b"], rig.causes) == ((100, 70), (100, 100), [])


@pytest.mark.parametrize("skew", [20, 90, HOUR, 1e9])
@pytest.mark.parametrize("fast", [("id",), ("choice",), ("id", "choice")])
@pytest.mark.parametrize("fast_from", [0, 300])
def test_a_sender_with_a_fast_clock_loses_no_reward(rig, skew, fast, fast_from):
    rig.clock = T0
    for second in range(1000):
        events = [shown(second, second)] + [click(second - 50, second)] * (second >= 50)
        for event in events:
            event["ts"] += skew * (second >= fast_from and not event.keys().isdisjoint(fast))
        rig.send(*events)
        rig.idle(1)
    trials, reward = rig.totals["a"]
    assert (rig.causes, reward, rig.status.counts["corrections"]) == ([], trials, 0)
    assert 930 < trials < 945


def test_a_fast_clock_does_not_stretch_the_window(rig):
    rig.clock = T0
    rig.send(shown(1, 90))
    rig.idle(100)
    rig.send(click(1, 190))
    assert rig.causes == ["late"]


def test_a_fast_clock_in_its_own_partition_may_speak_first(rig):
    rig.clock = T0
    rig.send(*(shown(f"fast-{n}", 5 * HOUR + n, "b") for n in range(50)), partition=1)
    rig.send(*(shown(n, 0) for n in range(100)), partition=0)
    rig.idle(30)
    rig.send(*(click(n, 30) for n in range(100)), partition=0)
    assert rig.status.waiting == 150
    rig.idle(35)
    assert (rig.totals["a"], rig.totals["b"], rig.causes) == ((100, 100), (50, 0), [])


@pytest.mark.parametrize("first", [0, 1])
def test_days_of_backlog_in_two_partitions_lose_no_reward(rig, first):
    """Neither partition is known until it is read, and no tick comes meanwhile."""
    times = range(0, 3 * DAY, 100)
    parts = [[shown(n, n) for n in times], [click(n, n + 9) for n in times[::8]]]
    for partition in (first, 1 - first):
        arrivals = [event["ts"] for event in parts[partition]]
        rig.send(*parts[partition], arrivals=arrivals, partition=partition)
    rig.clock = T0 + 3 * DAY
    rig.idle(70)
    assert (rig.totals["a"], rig.causes, rig.all("alert")) == ((2592, 324), [], [])


@pytest.mark.parametrize("clock", ["live", "old events"])
def test_a_partition_that_falls_silent_holds_nothing_up(rig, clock):
    rig.clock = CLOCKS[clock]
    rig.send(shown("stray", 0, "b"), partition=1)
    for second in range(200):
        rig.send(shown(second, second), partition=0)
        rig.idle(1)
    assert rig.totals["a"][0] > 130


def test_a_backlog_raises_the_alerts_that_live_traffic_does():
    coin, now, timeline = random.Random(0), 0, []
    for id in range(3000):
        now += coin.choice([0.3] * 100 + [45, 200])
        timeline.append(shown(id, now))
        if coin.random() < (0.6 if id < 1500 else 0.1):
            timeline.append(click(id, now + coin.expovariate(1 / 20)))
    timeline.sort(key=lambda event: event["ts"])
    live, backlog, file = rigs = [Rig(arms=["a"], reward_window=60) for _ in range(3)]
    file.send(*timeline)
    backlog.send(*timeline, arrivals=[event["ts"] + 0.1 for event in timeline])
    live.clock = T0
    for event in timeline:
        live.idle(int(event["ts"]) - live.clock)
        live.send(event, arrivals=[event["ts"] + 0.1])
    for rig in rigs:
        rig.finish()
    assert backlog.verdicts == [("e-1", "confirmed")]
    assert live.causes == backlog.causes == file.causes
    for kind in ("alert", "verdict"):
        assert live.all(kind) == backlog.all(kind) == file.all(kind)


@pytest.mark.parametrize("clock", ["live", "old events"])
def test_without_a_window_ids_last_an_hour_whichever_partitions_they_use(clock):
    rig = Rig(arms=["a"])
    rig.clock = CLOCKS[clock]

    def send(ids, at, partition=0):
        events = ({"arm": "a", "reward": 0, "id": id, "ts": T0 + at} for id in ids)
        rig.send(*events, partition=partition)

    send(["stray"], 0, partition=1)
    send(["ahead"] * (clock == "live"), 1800)
    for minute in range(180):
        send(range(10 * minute, 10 * minute + 10), 60 * minute)
        rig.idle(60 if clock == "live" else 1)
    rig.idle(5)
    assert 590 <= remembered(rig) <= 610
    send([1799, 1220, "stray", 0], 60 * 179)
    assert rig.totals["a"][0] == 1801 + (clock == "live") + 2


@pytest.mark.parametrize("window", [None, 1])
def test_ids_keep_to_their_cap_where_no_time_is_settled(window):
    """The cap is compiled in, so the log is filled by its kernel."""
    rig, cap = Rig(arms=["a"], reward_window=window), windows._MOST_REMEMBERED
    rig.send(shown("first", 0), arrivals=[T0])
    experiment = rig.engine.experiments["e"]
    log = experiment.join.tables.log
    log.entries.resize(cap + 1, refcheck=False)
    log.bounds["end"] = cap + 1
    log.entries["kind"][1:] = windows.SEEN
    experiment.join._room = 0
    times = [2, 3, 4]
    events = [click("first", at) if window else shown(at, at) for at in times]
    events += [shown("next", 4), click("next", 4), shown("last", 5)] * bool(window)
    rig.send(*events, arrivals=[event["ts"] for event in events])
    assert cap <= remembered(rig) <= cap + 6
    assert experiment.join.tables.log.bounds[0].first > 0
    assert experiment.join.watermark.settled == -math.inf
