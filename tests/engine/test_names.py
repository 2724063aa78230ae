"""Names that mean something to the draw, or to a URL."""

from collections import Counter
from math import log

import pytest

from driftarm.client import Allocation, Chooser
from driftarm.client.allocation import uniform
from driftarm.service.engine import events
from driftarm.service.engine.engine import Engine
from tests.engine.rig import Rig


def draws(arm, holdout, count):
    chooser = Chooser(Allocation("e", 1, "a", {"a": 0.5, arm: 0.5}, "s", holdout, None, 0))
    return [chooser.draw("r", unit, None, 0) for unit in range(count)]


def test_an_arm_named_holdout_is_served_as_often_as_is_logged():
    counts = Counter((choice.holdout, choice.arm) for choice in draws("holdout", 0.2, 20_000))
    for inside in (True, False):
        share = counts[inside, "holdout"] / (counts[inside, "holdout"] + counts[inside, "a"])
        assert share == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize(
    ("arm", "holdout", "part"),
    [("holdout", 0.2, "\nholdout"), ("holdout", 0, "holdout"), ("id", 0.2, "id")],
)
def test_units_get_the_arms_that_the_docs_specify(arm, holdout, part):
    for choice in draws(arm, holdout, 200):
        own, other = (log(uniform(f"s\n{name}\n{choice.unit}")) for name in (part, "a"))
        assert choice.arm == (arm if own > other else "a")


@pytest.mark.parametrize("name", [".", ".."])
def test_dots_name_no_new_experiment_but_a_stored_one_lives_until_deleted(name, monkeypatch):
    define = {"type": "configure", "experiment": name, "arms": [name]}
    with monkeypatch.context() as earlier:
        earlier.setattr(events, "check_name", lambda what, name: name)
        rig = Rig(**define)
    stored, rig.engine = dict(rig.engine.catalog.save({name})), Engine()
    rig.engine.load(stored)
    rig.send(define | {"floor": 0.1}, {"experiment": name, "arm": name, "reward": 1})
    rig.send({"type": "delete", "experiment": name})
    assert (rig.causes, rig.engine.experiments) == ([], {})
    rig.send(define, define | {"experiment": "..."})
    assert (rig.causes, list(rig.engine.experiments)) == (["malformed"], ["..."])
