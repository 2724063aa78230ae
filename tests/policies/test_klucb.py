import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftarm.policies import make_policy
from driftarm.policies.published.indexes import kl_upper_bound
from tests.detectors.naive import kl


def remembered(policy):
    return policy._recommender.tables.arms


def bisected_bound(mean, radius):
    low, high = mean, 1.0
    for _ in range(60):
        middle = np.float64((low + high) / 2)
        low, high = (middle, high) if kl(mean, middle) <= radius else (low, middle)
    return low


@given(st.floats(0, 1), st.floats(1e-10, 100))
def test_the_index_is_the_largest_q_within_the_radius(mean, radius):
    assert kl_upper_bound(mean, radius) == pytest.approx(bisected_bound(mean, radius), abs=1e-8)


def test_each_choice_has_the_highest_index():
    policy, random = make_policy("glr-klucb:alpha0=0", arms=4, seed=0), np.random.default_rng(0)
    n, total = np.zeros(4), np.zeros(4)
    for t in range(300):
        arm = policy.choose()
        if n.all():
            indexes = list(map(bisected_bound, total / n, math.log(t + 1) / n, strict=False))
            assert indexes[arm] == pytest.approx(max(indexes))
        reward = random.random() < (0.3, 0.4, 0.5, 0.1)[arm]
        policy.update(arm, reward)
        n[arm], total[arm] = n[arm] + 1, total[arm] + reward


@pytest.mark.parametrize(("restart", "kept"), [("local", 500), ("global", 0)])
def test_an_alarm_clears_one_arm_or_all(restart, kept):
    policy = make_policy(f"glr-klucb:restart={restart}", arms=2)
    policy.update(0, 250, trials=500)
    policy.update(1, 450, trials=500)
    assert policy.update(1, 10, trials=100).change == 500
    assert remembered(policy)["n"].tolist() == [kept, 0]


def test_forced_exploration_plays_each_arm_once_a_period():
    policy = make_policy("glr-klucb:horizon=5000,changes=4,alpha0=1", arms=3, seed=0)
    period = int(3 / math.sqrt(4 * math.log(5000) / 5000))
    for arm, rate in enumerate((0.9, 0.1, 0.1)):
        policy.update(arm, rate * 1e6, trials=10**6)
    assert np.bincount([policy.choose() for _ in range(10 * period)]).tolist()[1:] == [10, 10]


def test_weights_foretell_the_pulls_that_follow_without_feedback():
    policy = make_policy("glr-klucb:alpha0=0", arms=3, seed=0)
    for arm, (clicks, trials) in enumerate([(2, 1000), (1, 700), (0, 500)]):
        policy.update(arm, clicks, trials=trials)
    weights = policy.weights()
    shares = np.bincount([policy.choose() for _ in range(1000)]) / 1000
    assert weights == pytest.approx(shares, abs=0.04)
    assert shares.min() > 0.05
