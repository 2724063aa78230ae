"""Config files, events and restarts, in the engine."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftarm.service import limits
from driftarm.service.engine.config_files import Origin
from driftarm.service.engine.definition import define
from driftarm.service.state.journal import Journal
from tests.engine.rig import Rig, batch

ARMS = list("abcdef")


class Service:
    """One experiment's home, which restarts from what it has stored."""

    def __init__(self, **file):
        self.stored = {}
        self.start(file)

    def start(self, file, read_at=None):
        self.journal = Journal(self.stored, "memory")
        self.journal.apply_file({"e": define(file)}, 0.0, Origin("own.toml", read_at))
        self.commit()

    def send(self, **event):
        records = self.journal.process(batch([{"type": "configure"} | event], arrivals=[1.0]))
        self.commit()
        return not any(hasattr(record, "cause") for record in records)

    def commit(self):
        self.stored |= self.journal.changes()
        self.stored = {key: value for key, value in self.stored.items() if value is not None}

    @property
    def definition(self):
        return self.journal.engine.experiments["e"].learner.declared

    @property
    def served(self):
        return set(self.journal.engine.allocations()[0].weights)


def history_of(rig):
    return list(map(json.loads, rig.engine.catalog.histories.by_experiment["e"].splitlines()))


ACTIONS = [
    "file",
    "other key",
    "restart",
    "add_arms",
    "remove_arms",
    "pause",
    "resume",
    "list",
    "reset",
]


@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.sampled_from(ARMS)), max_size=25))
def test_no_arm_comes_back_unless_someone_asks_for_it(steps):
    file = {"arms": ["kept", "a", "b", "c"], "min_shift": 0.0}
    service, wanted, paused = Service(**file), set(file["arms"]), set()
    for action, arm in steps:
        if action == "file":
            (wanted.discard if arm in file["arms"] else wanted.add)(arm)
            file["arms"] = ["kept", *sorted({*file["arms"][1:]} ^ {arm})]
        file["min_shift"] += 0.01 * (action == "other key")
        if action in ("file", "other key", "restart"):
            service.start(file)
        elif action in ("add_arms", "remove_arms"):
            assert service.send(**{action: [arm]})
            (wanted.add if action == "add_arms" else wanted.discard)(arm)
        elif action == "list":  # a second writer's own
            assert service.send(arms=["kept", arm])
            wanted = {"kept", arm}
        elif action == "reset":
            assert service.send(type="reset")
        elif service.send(type=action, arm=arm):
            (paused.add if action == "pause" else paused.discard)(arm)
        assert service.served == wanted - paused
        assert service.definition.min_shift == file["min_shift"]


def test_an_earlier_file_rolls_back_but_an_old_worker_undoes_nothing():
    old, new = {"arms": ["a", "b"]}, {"arms": ["b", "c"], "floor": 0.1}
    service = Service(**old)
    service.start(new, read_at=20)
    service.send(holdout=0.2)
    service.start(old, read_at=10)
    assert service.definition == define(new | {"holdout": 0.2})
    service.start(old, read_at=30)
    service.start(new, read_at=20)
    assert service.definition == define(old | {"holdout": 0.2})


def test_metrics_are_edited_one_key_at_a_time():
    service = Service(arms=["a"], metrics={"m": {}, "gone": {}})
    service.send(metrics={"m": {"guardrail": True}, "gone": {}, "own": {}})
    service.start({"arms": ["a"], "metrics": {"m": {"better": "lower"}, "new": {}}})
    metrics = {"m": {"better": "lower", "guardrail": True}, "own": {}, "new": {}}
    assert service.definition == define({"arms": ["a"], "metrics": metrics})


def test_an_edit_that_was_applied_by_hand_is_not_applied_again_at_the_next_start():
    service = Service(arms=["a"])
    service.send(arms=["a", "b"], _file="another.toml")
    service.start({"arms": ["a"]})
    assert service.served == {"a", "b"}
    service.send(remove_arms=["b"])
    service.start({"arms": ["a", "b"], "floor": 0.1})
    assert (service.served, service.definition.floor) == ({"a"}, 0.1)


def test_an_edit_that_does_not_fit_is_logged_and_changes_nothing(caplog):
    service = Service(arms=["a", "b"])
    service.send(remove_arms=["b"])
    service.start({"arms": ["a", "b"], "control": "b"})
    assert (service.served, "`control` names 'b'" in caplog.text) == ({"a"}, True)
    service.send(add_arms=["b"])
    service.start({"arms": ["a", "b"], "control": "b"})
    assert service.definition.control is None


def test_the_services_own_file_is_edited_from_what_was_applied_of_it():
    service = Service(arms=["a"])
    service.send(arms=["a", "b"], floor=0.1, _file="own.toml")
    service.start({"arms": ["a"]}, read_at=0.5)  # a worker that has run since before
    assert service.served == {"a", "b"}
    service.start({"arms": ["a"], "min_shift": 0.1}, read_at=2)
    assert service.definition == define({"arms": ["a"], "min_shift": 0.1})


def test_a_new_first_arm_in_the_file_is_the_new_control():
    (service := Service(arms=["a", "b"])).send(add_arms=["c"])
    service.start({"arms": ["b", "a"]})
    assert service.definition.arms == ("b", "a", "c")


def test_an_experiment_that_an_error_has_stopped_can_be_paused():
    rig = Rig(arms=["a", "b"])
    rig.engine.experiments["e"].fail(RuntimeError())
    rig.send({"type": "pause", "arm": "a"}, {"arm": "b", "reward": 1})
    assert (rig.weights, rig.causes) == ({"b": 1}, ["failed"])


@pytest.mark.parametrize(
    ("keys", "arm", "weights"),
    [
        ({"split": {"a": 0.5, "b": 0.25, "c": 0.25}}, "a", {"b": 0.5, "c": 0.5}),
        ({"split": {"c": 1}}, "c", {"a": 1}),
        ({"split": {"a": 1}}, "a", {"b": 0.5, "c": 0.5}),
        ({"policy": "uniform", "holdout": 0.1}, "b", {"a": 0.5, "c": 0.5}),
        ({"floor": 0.3}, "b", {"a": 0.5, "c": 0.5}),
    ],
)
def test_a_paused_arms_share_goes_to_the_others_until_it_is_resumed(keys, arm, weights):
    rig = Rig(arms=list("abc"), **keys)
    before = rig.weights
    rig.send({"type": "pause", "arm": arm}, {"type": "configure", "min_shift": 0.1})
    assert rig.weights == pytest.approx(weights)
    rig.send({"type": "resume", "arm": arm})
    assert rig.weights == pytest.approx(before)


def test_a_resumed_arm_has_what_was_learnt_of_it():
    rig = Rig(arms=["a", "b"])
    rig.send(*({"arm": arm, "trials": 10**4, "reward": n} for arm, n in (("a", 900), ("b", 100))))
    rig.send({"type": "pause", "arm": "a"}, {"type": "resume", "arm": "a"})
    assert rig.weights["a"] > 0.9


@pytest.mark.parametrize(
    ("event", "words"),
    [
        ({"type": "pause", "arm": "b"}, "every arm would be paused"),
        ({"type": "configure", "remove_arms": ["b"]}, "every arm would be paused"),
        ({"type": "resume", "arm": "z"}, "unknown arm 'z'"),
        ({"type": "configure", "add_arms": "c"}, "take lists of names"),
        ({"type": "configure", "add_arms": ["c"], "remove_arms": ["c"]}, "in both"),
        ({"type": "configure", "add_arms": ["c"], "experiment": "typo"}, "that exists"),
        ({"type": "resume", "arm": "a", "note": "x" * 2001}, "2,000 characters"),
    ],
)
def test_a_bad_operation_changes_nothing(event, words):
    (rig := Rig(arms=["a", "b"])).send({"type": "pause", "arm": "a"})
    [reject] = rig.send(event)
    assert (words in reject["reason"], rig.weights, len(history_of(rig))) == (True, {"b": 1}, 2)


def test_the_history_is_bounded_and_a_writer_that_repeats_itself_adds_nothing():
    rig = Rig(arms=[f"{n:0100}" for n in range(1000)])
    assert history_of(rig)[0]["changes"]["arms"]["added"][-1] == "… and 990 more"
    rig = Rig(arms=["a"])
    rig.send(*[{"type": "configure", "arms": ["a"], "by": "cron"}] * 5)
    rig.send(*[{"type": "configure", "add_arms": ["a"], "note": "sync"}] * 5)
    assert len(history_of(rig)) == 2
    rig.send(*({"type": "reset", "note": f"{n:01000}"} for n in range(200)))
    assert len(rig.engine.catalog.histories.by_experiment["e"]) <= limits.HISTORY_BYTES
    assert [int(each["note"]) for each in history_of(rig)[-100:]] == list(range(100, 200))
