import numpy as np
import pytest

from tests.engine.rig import Rig


def test_the_interval_covers_the_lift_when_users_come_ten_times():
    covered = 0
    for seed in range(40):
        random, rig = np.random.default_rng(seed), Rig(arms=["a", "b"], holdout=0.2)
        units = random.integers(1000, size=10_000)
        rewards = random.random(10_000) < random.beta(0.1, 0.9, 1000)[units]
        rows = zip(units.tolist(), rewards.tolist(), strict=True)
        rig.send(*({"arm": "a", "unit": u, "reward": y, "holdout": u < 200} for u, y in rows))
        lift = rig.status.lift
        assert lift.holdout_rate == pytest.approx(rewards[units < 200].mean())
        covered += lift.interval[0] < 0 < lift.interval[1] < 0.15
    assert covered >= 39


@pytest.mark.parametrize(
    ("keys", "is_shown"),
    [
        ({}, True),
        ({"split": {"a": 0.9, "b": 0.1}}, True),
        ({"split": {"a": 0.5, "b": 0.5}}, False),
        ({"split": {"a": 1}}, False),
        ({"policy": "uniform"}, False),
        ({"floor": 0.5}, False),
    ],
)
def test_there_is_none_over_an_even_split(keys, is_shown):
    rig = Rig(arms=["a", "b"], holdout=0.5, **keys)
    rig.send(*({"arm": "a", "reward": n % 3 == 0, "holdout": n % 2 == 0} for n in range(100)))
    assert (rig.status.lift is not None) == is_shown


def test_sums_of_values_with_no_bounds_have_no_lift():
    rig = Rig(mode="monitor", detector="gaussian-glr", holdout=0.5)
    rig.send(*({"arm": "a", "reward": 250 * n, "trials": 9, "holdout": n < 5} for n in range(9)))
    assert (rig.status.lift, rig.totals) == (None, {"a": (81, 9000)})
