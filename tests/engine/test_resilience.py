"""No valid input raises, or costs out of proportion, and an error that does come stays local."""

import math
import random
import tracemalloc

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftarm.detectors import DETECTORS
from driftarm.policies import POLICIES
from driftarm.service.engine import describe, learner
from driftarm.service.state.journal import Journal
from driftarm.service.status.board import Board
from driftarm.service.status.reporter import Reporter
from tests.engine.rig import T0, Rig, batch, of_type
from tests.engine.test_determinism import commit


def definition(coin):
    return {
        "type": "configure",
        "mode": coin.choice(["bandit"] * 4 + ["monitor"]),
        "arms": coin.sample("abcdef", coin.randint(1, 5)),
        "policy": coin.choice(list(POLICIES)),
        "detector": coin.choice([None, *DETECTORS]),
        "range": coin.choice([None, None, [0, 250], [-1e15, 1e15], [0, 1e-9]]),
        "floor": coin.choice([0, 0, 0.2]),
        "holdout": coin.choice([0, 0.5]),
        "reward_window": coin.choice([None, None, 5, "2d"]),
    }


def history(coin):
    yield (keys := definition(coin))
    ts = T0
    for id in range(coin.randint(1, 150)):
        ts += coin.choice([0, 1, 1, 1000, 1e5])
        low, high = keys["range"] or (0, 1)
        trials = coin.choice([1, 1, 20, 20_000, 10**10, 10**12])
        mean = low + (high - low) * coin.choice([0, 1, 0.05, 0.05, 1e-12, 1 - 1e-12, coin.random()])
        arm, roll = coin.choice(keys["arms"]), coin.random()
        if roll < 0.03:
            event = keys = definition(coin)
        elif roll < 0.05:
            event = {"type": coin.choice(["reset", "truth"]), "arm": coin.choice([None, arm])}
        elif roll < 0.3:
            event = {"type": "choose", "id": id, "unit": coin.choice([None, id])}
        elif keys["reward_window"]:
            event = {"choice": id - coin.randint(0, 9), "reward": mean}
        else:
            event = {"arm": arm, "trials": trials, "reward": mean * trials}
        yield event | {"ts": ts}


def assert_sound(rig):
    assert rig.status.failure is None
    assert rig.engine.failures == []
    for allocation in rig.all("allocation"):
        weights = allocation["weights"].values()
        assert (math.fsum(weights), min(weights) > 0) == (pytest.approx(1), True)
        assert sorted(allocation["ranking"] or allocation["weights"]) == sorted(
            allocation["weights"]
        )
    for alert in rig.all("alert"):
        assert all(math.isfinite(value) for value in alert.values() if isinstance(value, float))


@settings(max_examples=500)
@given(st.integers(0, 10**9))
def test_valid_histories_raise_nothing_and_give_sound_allocations(seed):
    rig = Rig(arms=["a"])
    rig.send(*history(random.Random(seed)))
    rig.finish()
    assert_sound(rig)


@pytest.mark.parametrize(
    ("policy", "trials"), [("d-klucb", 20_000), ("sw-klucb", 20_000), ("klucb", 10**10)]
)
def test_indexes_that_are_flat_still_give_weights(policy, trials):
    rig, counts = Rig(arms=["a", "b"], policy=policy), {"trials": trials, "reward": trials // 20}
    for reward in (0, 1):
        rig.send({"arm": "a", "reward": reward}, {"arm": "b"} | counts)
    assert of_type(rig.send({"type": "choose", "id": 1}), "choice")
    assert_sound(rig)


def test_a_monitor_of_large_values_may_have_a_holdout():
    rig = Rig(mode="monitor", detector="gaussian-glr", holdout=0.5)
    rig.send(*({"arm": "a", "reward": 250 + n % 7, "holdout": n % 2 == 0} for n in range(50)))
    assert_sound(rig)


@pytest.mark.parametrize("cure", ["reset", "delete"])
def test_an_unexpected_error_stops_one_experiment_until_it_is_cured(monkeypatch, caplog, cure):
    def send(*events):
        records = msgspec.to_builtins(journal.process(batch(events)))
        commit(journal, stored)
        return [reject["cause"] for reject in of_type(records, "reject")]

    journal, stored = Journal({}, "memory"), {}
    define, reward = {"type": "configure", "arms": ["a", "b"]}, {"arm": "a", "reward": 1}
    other = {"experiment": "other"}
    send(define, reward, define | other)
    with monkeypatch.context() as patch:
        patch.setattr(learner.Recommender, "weights", lambda self: [math.nan] * 2)
        assert send({"type": "configure"}, reward) == ["failed"] * 2
    assert "ArithmeticError" in caplog.text
    journal = Journal(stored, "memory")
    assert send(reward, reward | other, {"type": "reset", "arm": "a"}) == ["failed"] * 2
    assert "add up to 1" in journal.engine.status("e").failure
    assert journal.engine.status("other").totals()["a"]["trials"] == 1
    assert send({"type": cure}, define, reward, {"type": "choose", "id": 1}) == []
    status = journal.engine.status("e")
    assert (status.failure, status.arms[0].trials) == (None, {"reset": 2, "delete": 1}[cure])


def test_a_status_that_cannot_be_computed_still_gives_the_totals(monkeypatch):
    rig = Rig(arms=["a"])
    rig.send({"arm": "a", "reward": 1})
    monkeypatch.setattr(describe._estimate, "run", lambda *_: 1 / 0)
    assert (rig.totals, "ZeroDivisionError" in rig.status.failure) == ({"a": (1, 1)}, True)


def test_counts_for_many_arms_publish_few_allocations_and_the_last_is_current():
    rig = Rig(arms=list(range(1000)))
    counts = [{"arm": n % 1000, "trials": 10_000, "reward": 200 + n % 7} for n in range(10_000)]
    events = batch([*counts, {"arm": 5, "trials": 10**6, "reward": 10**5}], arrivals=[T0] * 10_001)
    tracemalloc.start()
    outputs = rig.engine.process(events)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (len(outputs) < 250, peak < 20e6) == (True, True)
    rig.idle(1)
    assert rig.all("allocation")[-1]["recommended"] == "5"


@pytest.mark.parametrize(
    "flood",
    [
        lambda n: [{"type": "reset", "arm": n}],
        lambda n: [{"type": "configure", "seed": n}, {"type": "choose", "id": n}],
        lambda n: [{"type": "configure", "mode": ("monitor", "bandit")[n % 2]}],
        lambda n: [{"type": "configure", "reward_window": (5, None)[n % 2]}],
    ],
    ids=["reset", "seed", "mode", "window"],
)
def test_a_flood_of_changes_to_many_arms_publishes_few_allocations_and_then_the_last(flood):
    rig = Rig(arms=list(range(1000)))
    rig.send(*({"arm": n, "trials": 1000, "reward": n % 50} for n in range(1000)))
    rig.send({"type": "choose", "id": "first"})
    events = [event for n in range(300) for event in flood(n)]
    events = batch(events, arrivals=[T0] * len(events))
    tracemalloc.start()
    outputs = rig.engine.process(events)
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    published = of_type(msgspec.to_builtins(outputs), "allocation")
    assert (1 <= len(published) <= 5, kept < 5e6) == (True, True), kept
    [choice] = rig.send({"type": "choose", "id": "last"})
    assert rig.engine.next_tick == 0
    [allocation] = of_type(rig.idle(1), "allocation")
    assert allocation["version"] == choice["version"] > published[-1]["version"]
    assert of_type(rig.send({"type": "configure", "seed": 999}), "allocation")


def test_changes_among_ordinary_traffic_are_published_at_once_also_in_a_file():
    rig = Rig(arms=list(range(1000)))
    for seed in range(1, 20):
        assert of_type(rig.send({"type": "configure", "seed": seed}), "allocation")
        rig.send(*({"arm": n, "trials": 10_000, "reward": 200 + seed} for n in range(200)))


def test_detectors_that_need_much_memory_have_fewer_streams():
    rig = Rig(mode="monitor", detector="m-test:w=10000")
    rig.send(*({"arm": n, "reward": 0} for n in range(10_000)))
    assert set(rig.causes) == {"limit"}
    assert 1000 < len(rig.totals) < 1200
    assert rig.engine.experiments["e"].learner.nbytes < 310e6
    [reject] = rig.send({"type": "configure", "arms": list(range(2000))})
    assert "over the detectors' 268,435,456 bytes" in reject["reason"]


def test_the_status_that_is_written_follows_the_events_and_not_the_streams():
    def report():
        records = list(reporter.report(["e"]))
        for key, page in records:
            board.put_page(key, page, 0)
        return sum(len(page or b"") for _, page in records)

    rig, board = Rig(mode="monitor"), Board()
    reporter = Reporter(rig.engine)
    rig.send(*({"arm": n % 20_000, "reward": n % 3 == 0, "ts": T0 + n} for n in range(40_000)))
    assert report() > 500_000
    rig.send({"arm": 12_345, "reward": 1, "ts": T0 + 50_000})
    assert report() < 25_000
    assert board.status("e").totals() == rig.status.totals()
    rig.send({"type": "delete"})
    report()
    assert list(board._pages) == ["history/e"]
