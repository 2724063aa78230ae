"""The same events give the same outputs and state, however they are cut and wherever it stops."""

import json
import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftarm.detectors import DETECTORS
from driftarm.kernels import keyed_log
from driftarm.policies import POLICIES
from driftarm.service.engine import allocating, definition
from driftarm.service.engine.records import Reject, Tick
from driftarm.service.errors import UserError
from driftarm.service.state import journal as journal_module
from driftarm.service.state.journal import Journal
from tests.engine.rig import Rig, batch, state_of


def traffic(seed, length):
    """Every kind of event, and ticks, over three experiments."""
    coin, ts = random.Random(seed), 1e9
    metrics = {"sum": {"guardrail": True}, "max": {"combine": "max"}}
    arms = {"arms": ["a", "b", "c"], "metrics": metrics, "outcomes": True}
    definitions = {
        "plain": arms | {"policy": coin.choice(list(POLICIES)), "delta": 0.5, "detector": "bglr"},
        "joined": arms | {"reward_window": 20, "allowed_lateness": 30, "holdout": 0.2},
        "watch": {"mode": "monitor", "detector": coin.choice(list(DETECTORS))},
    }
    changes = [
        {"type": "reset"},
        {"type": "truth", "arm": "a"},
        {"type": "configure", "arms": ["b", "d"]},
        {"type": "configure", "arms": ["a", "b", "c"], "floor": 0.1},
        {"type": "configure", "policy": coin.choice(list(POLICIES))},
        {"type": "configure", "reward_window": coin.choice([None, 5, "2h"])},
        {"type": "configure", "split": coin.choice([None, {"a": 0.1, "b": 0.8, "c": 0.1}])},
        {"type": "configure", "split": coin.choice([None, {"b": 1}]), "control": "b"},
        {"type": "configure", "metrics": {"sum": {"combine": "max"}}},
        {"type": "reset", "arm": "b"},
        {"type": "pause", "arm": "a"},
        {"type": "resume", "arm": "a"},
        {"type": "configure", "outcomes": coin.random() < 0.5, "add_arms": ["d"]},
        {"type": "delete"},
    ]
    for step in range(length):
        ts += coin.expovariate(1) * coin.choice([1] * 200 + [5000])
        name, arm, roll = coin.choice(list(definitions)), coin.choice("abc"), coin.random()
        reward = int(coin.random() < (0.05, 0.95)[(step // 200 + ord(arm)) % 2])
        if step < 3 or roll < 0.01:
            name = list(definitions)[step % 3]
            event = {"type": "configure"} | definitions[name]
        elif roll < 0.02:
            event = coin.choice(changes)
        elif roll < 0.05:
            yield Tick(ts := ts + coin.choice([1.0, 10.0]))
            continue
        elif roll < 0.4:
            id = step - coin.choice([0, 0, 0, 3])
            event = {"type": coin.choice(["choose", "exposure"]), "id": id, "arm": arm}
            event |= {"unit": coin.choice([None, coin.randrange(step // 4 + 1)])}
        elif roll < 0.55:
            event = coin.choice([{"unit": coin.randrange(step // 3 + 1)}, {"choice": step - 2}])
            event |= {"metric": coin.choice([None, *metrics]), "reward": reward, "id": step // 3}
        elif name == "joined":
            event = {"choice": step + coin.randint(-60, 5), "reward": reward}
        else:
            event = {"arm": arm, "reward": reward, "id": coin.choice([None, step, step - 1])}
        wild = coin.choice([0] * 100 + [-1e6, 1e6])
        yield event | {"experiment": name, "ts": ts + wild}


def commit(journal, stored, snapshot=False):
    for key, value in journal.changes(snapshot).items():
        stored.pop(key, None) if value is None else stored.update({key: value})


def run(steps, cuts, coin, live):
    stored, outputs, held, clock = {}, [], [], 1e9
    journal = Journal(stored, "memory")
    for line, step in enumerate(steps):
        if not isinstance(step, Tick):
            held.append(step)
        cut = line in cuts or line == len(steps) - 1
        if held and (cut or isinstance(step, Tick)):
            first = line - len(held) + isinstance(step, dict)
            outputs += journal.process(batch(held, first, [clock] * len(held) if live else None))
            held = []
        if isinstance(step, Tick):
            outputs, clock = outputs + journal.process(step), step.until
        if line in cuts:
            commit(journal, stored, snapshot=coin.random() < 0.5)
            if coin.random() < 0.5:
                journal = Journal(stored, "memory")
    outputs += journal.engine.finish()
    return msgspec.json.encode(outputs), state_of(journal.engine)


@settings(max_examples=120)
@given(st.integers(0, 10**6), st.sets(st.integers(0, 1200), min_size=1, max_size=40), st.booleans())
def test_any_cut_and_any_restore_give_the_same_result(seed, cuts, live):
    steps = list(traffic(seed, 1200))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(keyed_log, "SEGMENT", 16)
        patch.setattr(allocating, "_BURST_WEIGHTS", 3)
        assert run(steps, cuts, random.Random(seed), live) == run(steps, set(), None, live)


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.text(max_size=8)
    | st.sampled_from(["a", "e", "1s", "monitor", 0, 1, 0.5, 10**400, "\ud800", *POLICIES]),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)
FIELDS = """experiment arm reward trials ts id choice unit eligible propensity version holdout arms
mode reward_window allowed_lateness policy detector delta range floor seed min_shift""".split()  # noqa: SIM905
SOUND = [
    {"arm": "a", "reward": 1},
    {"choice": 1, "reward": 1},
    {"type": "configure"},
    *({"type": kind, "id": 1, "arm": "a"} for kind in ("choose", "exposure", "reset", "truth")),
]
EVENTS = st.builds(
    dict.__or__,
    st.sampled_from(SOUND),
    st.dictionaries(st.sampled_from(FIELDS), VALUES, max_size=2),
)


@settings(max_examples=500)
@given(
    st.lists(EVENTS | st.binary(max_size=40) | VALUES.map(json.dumps).map(str.encode), max_size=8)
)
def test_arbitrary_input_never_raises_and_every_record_is_strict_json(events):
    rig = Rig(arms=["a", "b"])
    outputs = rig.engine.process(batch(events))
    rejected = {r.source["line"] for r in outputs if isinstance(r, Reject)}
    assert rejected >= {line for line, event in enumerate(events, 1) if isinstance(event, bytes)}
    everything = outputs + rig.engine.finish()
    json.dumps(msgspec.to_builtins(everything), allow_nan=False)
    assert state_of(rig.engine)


def saved_state():
    journal, stored = Journal({}, "memory"), {}
    events = [step for step in traffic(0, 300) if isinstance(step, dict)]
    for part, snapshot in ((events[:200], True), (events[200:], False)):
        journal.process(batch(part))
        commit(journal, stored, snapshot)
    return stored


def test_any_lost_or_altered_record_stops_the_restore():
    stored = saved_state()
    assert len(stored) > 5
    for key, value in stored.items():
        flipped = value[:-2] + bytes([value[-2] ^ 1]) + value[-1:]
        for broken in ({k: v for k, v in stored.items() if k != key}, stored | {key: flipped}):
            with pytest.raises(UserError, match="damaged"):
                Journal(broken, "memory")


def test_state_that_needs_a_missing_detector_is_refused(monkeypatch):
    journal, stored = Journal({}, "memory"), {}
    journal.process(batch([{"type": "configure", "mode": "monitor", "detector": "m-test:w=6"}]))
    commit(journal, stored, snapshot=True)
    monkeypatch.delitem(DETECTORS, "m-test")
    definition._algorithms.cache_clear()
    with pytest.raises(UserError, match=r"unknown detector 'm-test'.*untouched"):
        Journal(stored, "memory")


def test_a_newer_format_is_refused():
    newer = json.dumps({"format": journal_module.FORMAT + 1}).encode()
    with pytest.raises(UserError, match="upgrade driftarm"):
        Journal(saved_state() | {"head": newer}, "memory")


def test_stored_size_follows_the_state_and_not_the_history(monkeypatch):
    monkeypatch.setattr(journal_module, "_JOURNAL_BYTES", 100_000)
    monkeypatch.setattr(journal_module, "_BYTES_A_SECOND", 0)
    journal, stored, sizes = Journal({}, "memory"), {}, []
    journal.process(batch([{"type": "configure", "arms": ["a"]}]))
    for minute in range(3000):
        events = [
            {"arm": "a", "reward": 0, "id": f"{minute}-{n}", "ts": 60 * minute} for n in range(20)
        ]
        journal.process(batch(events))
        commit(journal, stored)
        sizes.append(sum(map(len, stored.values())))
    assert max(sizes[2000:]) < 1.2 * max(sizes[:1000])


def test_records_do_not_depend_on_what_is_cached():
    def run(clear_cache):
        rig, coin = Rig(arms=["a", "b"]), random.Random(0)
        for rate in [0.1] * 15 + [0.05] * 15:
            rig.send(*({"arm": arm, "reward": coin.random() < rate} for arm in "ab" * 200))
            clear_cache()
            rig.send({"type": "configure"})
        return rig.records

    assert run(definition._algorithms.cache_clear) == run(lambda: None)
