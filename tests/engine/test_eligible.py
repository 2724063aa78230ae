"""A choice among some of the arms."""

from collections import Counter

import pytest

from driftarm.client import Allocation, Chooser
from tests.engine.rig import Rig, of_type


def well_known(**definition):
    rig = Rig(arms=["first", "third", "second"], **definition)
    counts = {"first": 500, "second": 300, "third": 100}
    rig.send(*[{"arm": arm, "trials": 10_000, "reward": n} for arm, n in counts.items()] * 10)
    return rig


def choose(rig, eligible, count=2000):
    asks = ({"type": "choose", "id": n, "eligible": eligible} for n in range(count))
    return of_type(rig.send(*asks), "choice")


@pytest.mark.parametrize("policy", ["auto", "klucb", "thompson", "greedy", "glr-klucb"])
@pytest.mark.parametrize("floor", [0, 0.1])
def test_without_the_leader_the_next_best_gets_its_traffic(policy, floor):
    choices = choose(well_known(policy=policy, floor=floor), ["second", "third"])
    third = [choice["propensity"] for choice in choices if choice["arm"] == "third"]
    assert len(third) / len(choices) == pytest.approx(floor, abs=0.025)
    assert min(third, default=1) >= floor


@pytest.mark.parametrize("rig", [Rig(arms=["first", "second", "third"]), None])
def test_the_split_is_even_where_nothing_is_known_or_an_even_one_is_asked_for(rig):
    choices = choose(rig or well_known(policy="uniform"), ["second", "third"], 50)
    assert [choice["propensity"] for choice in choices] == pytest.approx([0.5] * 50)


def test_an_arm_that_may_be_the_second_best_is_tried_where_the_leader_is_barred():
    rig = well_known()
    rig.send({"type": "configure", "arms": ["first", "second", "third", "new"]})
    rig.send({"arm": "new", "trials": 400, "reward": 11})
    rig.send({"type": "configure"})
    assert rig.all("allocation")[-1]["ranking"] == ["first", "new", "second", "third"]


@pytest.mark.parametrize("by_unit", [False, True])
def test_frequencies_agree_with_propensities(by_unit):
    weights = {"a": 0.6, "b": 0.25, "c": 0.1, "d": 0.05}
    draw = Chooser(Allocation("e", 1, "a", weights, "salt", 0, None, 0, list("acbd"))).draw
    choices = [draw(n, n if by_unit else None, ["d", "c", "b", "x"], 0) for n in range(40_000)]
    drawn = Counter((choice.arm, round(choice.propensity, 9)) for choice in choices)
    assert drawn.keys() == {("b", 0.25), ("c", 0.7), ("d", 0.05)}
    assert [n / 40_000 - propensity for (_, propensity), n in drawn.items()] == pytest.approx(
        [0] * 3, abs=0.007
    )
    assert weights["c"] == 0.1
