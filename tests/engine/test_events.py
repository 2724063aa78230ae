import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftarm.service import limits
from tests.engine.rig import Rig, batch, of_type, state_of

CLICK = {"arm": "a", "reward": 1}
DEEP = b"[" * limits.NESTING + b"]" * limits.NESTING


def fail(rig, arm, scale=1, **extra):
    """The arm's rate falls from 0.5 to 0.05. Returns the alerts."""
    rewards = [500] * 10 + [50] * 3
    events = [
        {"arm": arm, "trials": 1000, "reward": reward * scale, "ts": 60 * minute, **extra}
        for minute, reward in enumerate(rewards, 1)
    ]
    return of_type(rig.send(*events), "alert")


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        (b"", "empty"),
        (b'{"experiment":"e",', "not valid JSON"),
        (b"\xff\xfe", "not valid JSON"),
        (b"[1]", "Expected `object`"),
        (b'{"experiment":"e","arm":"a","reward":NaN}', "`reward` is NaN"),
        (b'{"experiment":"e","arm":"a","reward":1e999}', "out of range"),
        (b'{"experiment":"e","arm":"a","reward":1,"x":' + DEEP + b"}", "nested"),
        (CLICK | {"padding": "x" * limits.EVENT_BYTES}, "too large"),
        (CLICK | {"reward": 1.5}, "out of range [0, 1]"),
        (CLICK | {"reward": -1}, "out of range"),
        (CLICK | {"reward": "1"}, "$.reward"),
        (CLICK | {"reward": 11, "trials": 10}, "for each of 10 trials"),
        (CLICK | {"trials": 0}, "needs at least"),
        (CLICK | {"trials": -1}, "$.trials"),
        (CLICK | {"arm": "z"}, "add it to `arms`"),
        (CLICK | {"experiment": "nope"}, "[experiments.nope]"),
        (CLICK | {"ts": "yesterday"}, "RFC 3339"),
        (CLICK | {"ts": 1.7e18}, "milliseconds"),
        (CLICK | {"id": "x" * (limits.ID_LENGTH + 1)}, "$.id"),
        (CLICK | {"type": "click"}, "unknown type 'click'"),
        ({"arm": "a"}, "missing required field `reward`"),
        ({"reward": 1}, "needs an `arm`"),
        ({"choice": "r1", "reward": 1}, "reward_window"),
        ({"type": "choose"}, "`id`"),
        ({"type": "choose", "id": 1, "eligible": ["z"]}, "no live arm"),
        ({"type": "reset", "arm": "z"}, "unknown arm"),
        ({"type": "configure", "armz": ["a"]}, "unknown key 'armz'"),
        ({"type": "configure", "arms": []}, "at least one"),
        ({"type": "configure", "arms": ["a", "a"]}, "twice"),
        ({"type": "configure", "arms": ["a\nb"]}, "control character"),
        ({"type": "configure", "arms": ["x" * (limits.NAME_LENGTH + 1)]}, "characters"),
        ({"type": "configure", "arms": list(range(limits.BANDIT_ARMS + 1))}, "limit of 1,000"),
        ({"type": "configure", "policy": "best"}, "unknown policy 'best'"),
        ({"type": "configure", "detector": "bglr:delta=2"}, "delta must be"),
        ({"type": "configure", "min_shift": 10}, "half a percentage point"),
        ({"arm": "a", "reward": 1, "ts": "9999-12-31T23:59:59Z"}, "years 1970"),
        ({"type": "configure", "floor": 0.6}, "floor"),
        ({"type": "configure", "range": [1, 0]}, "range"),
        ({"type": "configure", "reward_window": "soon"}, "not a duration"),
    ],
    ids=lambda value: str(value)[:40],
)
def test_bad_input_is_rejected_with_its_cause_and_changes_nothing(event, cause):
    rig, clean = Rig(arms=["a", "b"]), Rig(arms=["a", "b"])
    [reject] = of_type(rig.send(CLICK, event, CLICK), "reject")
    clean.send(CLICK, CLICK)
    assert cause in reject["reason"]
    assert reject["source"] == {"line": 2}
    assert len(reject["raw"]) <= 1024
    assert state_of(rig.engine) == state_of(clean.engine)


def test_numbers_name_arms_true_is_one_and_extra_fields_are_ignored():
    rig = Rig(arms=[3, "b"])
    extra = {"unit": {}, "version": "1.2", "note": "[" * 500, "type": "reward"}
    rig.send({"arm": 3, "reward": True}, {"arm": "3", "reward": 23, "trials": 1000.0} | extra)
    assert rig.totals == {"3": (1001, 24), "b": (0, 0)}


@pytest.mark.parametrize(
    "ts",
    [
        1700000000.5,
        1700000000500,
        "1700000000.5",
        "2023-11-14T22:13:20.5Z",
        "2023-11-14 23:13:20.500000000+01:00",
    ],
)
def test_spellings_of_time(ts):
    rig = Rig(arms=["a"])
    rig.send({"type": "choose", "id": 1, "ts": ts}, {"type": "choose", "id": 2})
    assert [choice["ts"] for choice in rig.all("choice")] == [1700000000.5] * 2


def test_an_alert_describes_the_change_in_the_rewards_own_units():
    [alert] = fail(Rig(arms=["a", "b"], policy="glr-klucb", range=[0, 10]), "a", scale=10)
    assert alert.pop("statistic") > alert.pop("threshold") > 0
    assert alert == {
        "type": "alert",
        "experiment": "e",
        "id": "e-1",
        "kind": "level",
        "arm": "a",
        "scope": "arm",
        "direction": "down",
        "before": 5,
        "after": 0.5,
        "ts": 660,
        "change_ts": 660,
        "delay_samples": 1000,
        "reset": ["a", "b"],
    }


def test_a_monitor_starts_streams_up_to_a_limit_and_makes_no_choices(monkeypatch):
    monkeypatch.setattr(limits, "MONITOR_ARMS", 50)
    rig = Rig(mode="monitor")
    rig.send(*({"arm": n, "reward": 0} for n in range(51)), {"type": "choose", "id": 1})
    assert [reject["cause"] for reject in rig.all("reject")] == ["limit", "wrong_form"]
    assert [alert["arm"] for alert in fail(rig, 7)] == ["7"]
    assert len(rig.totals) == 50
    assert not rig.all("allocation")


def test_experiments_are_limited(monkeypatch):
    monkeypatch.setattr(limits, "EXPERIMENTS", 1)
    [reject] = Rig(mode="monitor").send({"type": "configure", "experiment": "f", "arms": [1]})
    assert "limit of 1 experiments" in reject["reason"]


def test_a_resend_counts_once_while_its_id_is_remembered():
    rig = Rig(arms=["a"])
    rig.send(*(CLICK | {"id": id, "ts": ts} for id, ts in [(1, 0), (1, 10), (2, 3500), (1, 3550)]))
    assert rig.totals["a"] == (2, 2)
    rig.send(CLICK | {"id": 3, "ts": 4000}, CLICK | {"id": 1, "ts": 4001})
    assert rig.totals["a"] == (4, 4)


def test_configure_changes_only_the_keys_that_it_names():
    rig = Rig(arms=["a", "b"], floor=0.2, delta=0.001)
    rig.send({"arm": "a", "trials": 9000, "reward": 900}, {"arm": "b", "trials": 9000, "reward": 9})
    rig.send({"type": "configure", "delta": None, "policy": "glr-klucb:restart=local"})
    assert rig.status.definition["delta"] is None
    assert rig.weights == pytest.approx({"a": 0.8, "b": 0.2})


def test_a_deleted_experiment_starts_afresh_but_reuses_no_alert_id():
    rig = Rig(mode="monitor")
    [first] = fail(rig, "a")
    resolved, reject = rig.send({"type": "delete"}, CLICK)
    assert (resolved["alert"], reject["cause"]) == (first["id"], "unknown_experiment")
    rig.send({"type": "configure", "mode": "monitor"})
    assert rig.totals == {}
    assert fail(rig, "a")[0]["id"] != first["id"]


@given(st.lists(st.tuples(st.binary(max_size=90), st.booleans())), st.integers(1, 300))
def test_a_selection_keeps_its_events_whole_and_its_parts_small(events, size):
    whole = batch([value for value, _ in events], arrivals=[*map(float, range(len(events)))])
    indexes = [index for index, (_, wanted) in enumerate(events) if wanted]
    parts = list(whole.select(indexes, size))
    rows = [row for p in parts for row in zip(p.values, p.arrivals, p.positions, strict=True)]
    assert rows == [(events[index][0], index, index + 1) for index in indexes]
    assert all(sum(map(len, part.values[:-1])) < size for part in parts)


def test_a_monitor_has_no_policy_and_hands_its_means_to_one():
    rig = Rig(mode="monitor", arms=["a", "b"])
    rig.send(
        {"arm": "a", "trials": 9000, "reward": 90}, {"arm": "b", "trials": 9000, "reward": 900}
    )
    assert rig.engine.experiments["e"].learner.store().policy is None
    for mode in ("bandit", "monitor", "bandit"):
        rig.send({"type": "configure", "mode": mode})
        assert [arm.rate for arm in rig.status.arms] == pytest.approx([0.01, 0.1])
        assert (rig.engine.experiments["e"].learner.policy is None) == (mode == "monitor")
    assert rig.weights["b"] > 0.9
