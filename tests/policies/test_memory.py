import math
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftarm.policies import make_policy
from tests.policies.test_klucb import remembered

UPDATES = st.lists(st.tuples(st.integers(0, 2), st.floats(0, 1), st.integers(1, 30)), max_size=30)


@pytest.mark.parametrize(
    ("spec", "weight"),
    [("sw-ucb:tau=20", lambda age: age < 20), ("d-ucb:gamma=0.9", lambda age: 0.9**age)],
)
@given(UPDATES)
def test_memories_weigh_each_trial_by_its_age(spec, weight, updates):
    policy, n, total = make_policy(spec, arms=3), np.zeros(3), np.zeros(3)
    for arm, mean, trials in updates:
        policy.update(arm, mean * trials, trials)
    singles = [(arm, mean) for arm, mean, trials in updates for _ in range(trials)]
    for age, (arm, mean) in enumerate(reversed(singles)):
        n[arm] += weight(age)
        total[arm] += weight(age) * mean
    assert remembered(policy)["n"] == pytest.approx(n)
    assert remembered(policy)["total"] == pytest.approx(total, abs=1e-9)


def test_exp3s_follows_its_formula():
    policy, w = make_policy("exp3s:gamma=0.2,alpha=0.01", arms=3, seed=0), np.ones(3)
    for reward in np.random.default_rng(0).random(200):
        p = 0.8 * w / w.sum() + 0.2 / 3
        assert policy.weights() == pytest.approx(p)
        policy.update(arm := policy.choose(), reward)
        w = w * np.exp(0.2 * reward / p * (np.arange(3) == arm) / 3) + math.e * 0.01 / 3 * w.sum()


def test_thompson_picks_an_arm_with_the_chance_that_it_is_best():
    policy, random = make_policy("thompson", arms=2, seed=0), np.random.default_rng(0)
    policy.update(0, 2, trials=10)
    policy.update(1, 30, trials=100)
    chance = np.mean(random.beta(31, 71, 10**6) > random.beta(3, 9, 10**6))
    assert np.mean([policy.choose() for _ in range(50_000)]) == pytest.approx(chance, abs=0.008)


@pytest.mark.parametrize("seed", range(3))
def test_an_arm_whose_feedback_was_partly_lost_is_still_explored(seed):
    coin, policy, pulls = random.Random(seed), make_policy("auto", 2, seed=seed), 0
    for means, steps in (((0.2, 0.1), 60_000), ((0.2, 0.3), 60_000), ((0.5, 0.3), 80_000)):
        pulls = 0
        for _ in range(steps):
            arm = policy.choose()
            pulls += arm == 0
            if coin.random() > 0.05:
                policy.update(arm, float(coin.random() < means[arm]))
    assert pulls > 65_000
