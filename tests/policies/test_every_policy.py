"""What holds for all policies."""

import copy
import math
import pickle

import numpy as np
import pytest

from driftarm.lab.simulation.scenario import Scenario
from driftarm.lab.simulation.simulate import simulate
from driftarm.policies import POLICIES, make_policy
from tests.engine.rig import Rig, contents
from tests.policies.test_klucb import remembered

pytestmark = pytest.mark.parametrize("name", POLICIES)

FORGETFUL = {"d-ucb", "d-klucb", "d-thompson", "sw-ucb", "sw-klucb"}


def make(name, arms=3, seed=0, horizon=2000):
    return make_policy(name, arms, seed, **({} if name == "auto" else {"horizon": horizon}))


def play(policy, means, steps):
    random, played = np.random.default_rng(0), []
    for _ in range(steps):
        played.append(arm := policy.choose())
        policy.update(arm, random.random() < means[arm])
    return played


def assert_sound(weights):
    assert weights.min() > 0
    assert weights.sum() == pytest.approx(1)


def test_learns_the_best_arm(name):
    policy = make(name)
    share = play(policy, (0, 1, 0), 2000)[1000:].count(1) / 1000
    assert share == pytest.approx(1 / 3, abs=0.05) if name == "uniform" else share > 0.5
    assert_sound(policy.weights())


def test_an_idle_arms_index_is_current(name):
    """While only arm 0 is played, a fading memory loses arm 1, and so wants to try it again."""
    policy = make(name, arms=2)
    policy.update(1, 0, trials=100)
    for step in range(20_000):
        policy.update(0, step % 2)
    policy.choose()
    assert (remembered(policy)["n"][1] < 1e-6) == (name in FORGETFUL)
    if name in FORGETFUL:
        assert policy.weights()[1] > 0.3


def test_a_reset_equals_a_fresh_start(name):
    used = make(name)
    play(used, (0.9, 0.1, 0.5), 500)
    used.reset()
    assert play(used, (0.2, 0.5, 0.8), 500) == play(make(name), (0.2, 0.5, 0.8), 500)


@pytest.mark.parametrize("reward", [0, 1])
def test_constant_streams_give_finite_numbers_and_no_alarm(name, reward):
    policy = make(name)
    assert not any(policy.update(policy.choose(), reward) for _ in range(5000))
    assert_sound(policy.weights())


def test_ties_favour_no_arm(name):
    def first_choice(seed, trials):
        policy = make(name, seed=seed)
        for arm in range(3 if trials else 0):
            policy.update(arm, 0, trials=trials)
        return policy.choose()

    for trials in (0,) if name in FORGETFUL else (0, 10):  # fading tells the order of the updates
        assert (
            np.bincount([first_choice(seed, trials) for seed in range(600)], minlength=3).min()
            > 155
        )


def test_ten_million_steps_neither_overflow_nor_underflow(name):
    scenario = Scenario(horizon=10**7, starts=[0], means=[[1.0, 0.0]])
    result = simulate(scenario, name, runs=1)
    assert result.regret < (5.01e6 if name == "uniform" else 3e5)
    assert result.shares[-1, 0] > 0.49
    policy = make(name)
    for arm in (0, 1, 0, 0):
        policy.update(arm, 10**12 * (arm == 0), trials=10**12)
    assert_sound(policy.weights())


@pytest.mark.parametrize(
    ("arguments", "word"),
    [((arm, 1), "arm") for arm in (-1, 3, 0.5, "0", None)]
    + [((0, reward), "reward") for reward in (-0.1, 1.1, math.nan, "1", None)]
    + [((0, 0, 0), "trials"), ((0, 6, 5), "reward"), ((0, 1, 1, math.nan), "ts")],
)
def test_a_bad_update_raises_and_changes_nothing(name, arguments, word):
    policy = make(name)
    with pytest.raises(ValueError, match=word):
        policy.update(*arguments)
    assert contents(policy._pinned.tables) == contents(make(name)._pinned.tables)


def test_a_bad_parameter_raises(name):
    options = [
        "horizon=0",
        "changes=0",
        "gamma=2",
        "xi=-1",
        "tau=0",
        "alpha=nan",
        "f=x",
        "w=3",
        "x",
    ]
    for option in options:
        with pytest.raises(ValueError, match=option.partition("=")[0]):
            make_policy(f"{name}:{option}", arms=3)
    with pytest.raises(ValueError, match="arms"):
        make_policy(name, arms=0)


@pytest.mark.parametrize("clone", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_goes_on_alike_and_apart(name, clone):
    play(policy := make(name), (0.9, 0.1, 0.5), 300)
    other = clone(policy)
    assert play(other, (0.1, 0.5, 0.9), 300) == play(policy, (0.1, 0.5, 0.9), 300)


def test_looking_at_the_weights_changes_nothing(name):
    watched = make(name)
    assert_sound(watched.weights())
    assert play(watched, (0.2, 0.5, 0.8), 200) == play(make(name), (0.2, 0.5, 0.8), 200)


def test_runs_in_the_service(name):
    rig = Rig(arms=["a", "b"], policy=name if name == "auto" else f"{name}:horizon=2000")
    for id in range(1500):
        rig.send({"type": "choose", "id": id})
        arm = rig.records[-1].get("arm") or rig.all("choice")[-1]["arm"]
        rig.send({"arm": arm, "reward": arm == "b"})
    assert rig.totals["b"][0] > (700 if name == "uniform" else 900)
    assert not rig.all("reject")
