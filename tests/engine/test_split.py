"""Fixed shares: a unit keeps its arm, and a ramp moves units only to arms that grow."""

from collections import Counter
from itertools import pairwise

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftarm.client import Chooser
from tests.engine.rig import Rig

UNITS = 1500


def arms_of(rig, eligible=None):
    draw = Chooser(*rig.engine.allocations()).draw
    return [draw("id", unit, eligible, 0).arm for unit in range(UNITS)]


def split_of(parts):
    return {arm: part / sum(parts) for arm, part in zip("abcd", parts, strict=True)}


@settings(max_examples=20)
@given(
    st.lists(st.tuples(*[st.integers(0, 5)] * 4).filter(any).map(split_of), min_size=2, max_size=5)
)
def test_any_ramp_moves_units_only_to_arms_that_grow(splits):
    rig = Rig(arms=list("abcd"), split=splits[0])
    before = arms_of(rig)
    for old, new in pairwise(splits):
        rig.send({"type": "configure", "split": new})
        after = arms_of(rig)
        assert all(a == b or new[b] > old[b] for a, b in zip(before, after, strict=True))
        shares = {arm: after.count(arm) / UNITS for arm in new}
        assert shares == pytest.approx(new, abs=0.055)
        before = after


def test_a_ramp_can_be_undone_and_keeps_its_propensities_among_eligible_arms():
    first, second = {"a": 0.8, "b": 0.1, "c": 0.1}, {"a": 0.4, "b": 0.5, "c": 0.1}
    before = arms_of(rig := Rig(arms=list("abc"), split=first))
    rig.send({"type": "configure", "split": second})
    assert rig.all("allocation")[-1]["ramp"]
    assert Counter(arms_of(rig, ["a", "c"]))["c"] / UNITS == pytest.approx(0.2, abs=0.03)
    rig.send({"type": "configure", "split": first})
    assert (arms_of(rig), rig.all("allocation")[-1]["ramp"]) == (before, None)


def test_the_split_stands_while_the_policy_learns():
    rig = Rig(arms=list("abc"), split={"a": 0.9, "b": 0.1}, floor=0.01)
    rates = {"a": 20, "b": 200, "c": 20}
    rig.send(*[{"arm": arm, "trials": 1000, "reward": n} for arm, n in rates.items()] * 5)
    assert [each["weights"] for each in rig.all("allocation")] == [{"a": 0.9, "b": 0.1}]
    assert [arm.weight for arm in rig.status.arms] == [0.9, 0.1, 0]
    rig.send({"type": "configure", "split": None})
    assert (rig.weights["b"] > 0.9, rig.all("allocation")[-1]["recommended"]) == (True, "b")
