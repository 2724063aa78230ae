import numpy as np
import pytest

from driftarm.service.results import lift
from tests.engine.rig import Rig


@pytest.mark.parametrize(("policy", "holdout"), [(0.02, 0.02), (0.03, 0.02), (0.4, 0.6)])
def test_the_interval_covers_the_true_difference_in_95_of_100(policy, holdout):
    random, covered = np.random.default_rng(0), 0
    for _ in range(2000):
        [groups] = (part := lift.Holdout()).table
        lift.add(groups, False, float(random.binomial(9000, policy)), 9000.0)
        lift.add(groups, True, float(random.binomial(1000, holdout)), 1000.0)
        low, high = part.lift(5, 15).interval
        covered += low < 10 * (policy - holdout) < high
    assert 1870 <= covered <= 1940


@pytest.mark.parametrize("detector", ["gaussian-glr", "poisson-glr"])
@pytest.mark.parametrize("trials", [2, 1000])
def test_values_with_no_bounds_have_no_lift(detector, trials):
    rig = Rig(mode="monitor", detector=detector, holdout=0.5)
    rig.send(*({"arm": "a", "reward": 250 * (n < 2), "holdout": n % 2 == 0} for n in range(trials)))
    assert (rig.status.lift, rig.totals) == (None, {"a": (trials, 500)})
