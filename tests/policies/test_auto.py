"""`auto`'s beliefs and its choices. Only the tests of outages give it a monitor."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftarm.kernels.tables import one_row, table
from driftarm.policies import bandit, shares, step
from driftarm.policies.auto import beliefs, exploration
from driftarm.policies.auto.state import AutoShared, Belief, Constants
from driftarm.policies.catalog import make_config
from driftarm.policies.config import BanditProblem, PolicyConfig
from driftarm.policies.state import Arm

PRIOR_N, PRIOR_TOTAL, P_CHANGE = 40.0, 4.0, 0.02


def exact_filter(counts, trials):
    """The expected mean after each count, with every run length kept."""

    def log_beta(a, b):
        return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)

    runs = [(1.0, PRIOR_TOTAL, PRIOR_N - PRIOR_TOTAL)]
    for count in counts:
        runs = [(p * (1 - P_CHANGE), a, b) for p, a, b in runs]
        runs.append((P_CHANGE, PRIOR_TOTAL, PRIOR_N - PRIOR_TOTAL))
        after = [(p, a, b, a + count, b + trials - count) for p, a, b in runs]
        runs = [(p * math.exp(log_beta(c, d) - log_beta(a, b)), c, d) for p, a, b, c, d in after]
        whole = sum(p for p, _, _ in runs)
        runs = [(p / whole, a, b) for p, a, b in runs]
        yield sum(p * a / (a + b) for p, a, b in runs)


@pytest.mark.parametrize("seed", range(10))
def test_eight_hypotheses_follow_the_exact_filter(seed):
    counts = np.random.default_rng(seed).binomial(200, np.repeat([0.1, 0.05, 0.16], 40)).tolist()
    auto = one_row(AutoShared, {"prior_n": PRIOR_N, "prior_total": PRIOR_TOTAL})[0]
    constants = one_row(Constants, {"drift": 0.0})[0]
    belief, row, means = table(Belief, 1)[0], table(Arm, 1)[0], []
    beliefs.start_from(belief, 0.0, 0.0)
    for count in counts:
        belief.new_n, belief.new_total = 200, count
        beliefs._allow_for_change(constants, auto, belief, P_CHANGE)
        beliefs._learn_new_trials(auto, belief)
        beliefs._merge_closest(auto, belief)
        beliefs._summarise(auto, belief, row)
        means.append(belief.rate)
    assert means == pytest.approx(list(exact_filter(counts, 200)), rel=0.02)


def trained(means, trials=200_000.0):
    _, policy = bandit.start(PolicyConfig(is_auto=True), len(means), 0)
    for _ in range(10):
        for arm, mean in enumerate(means):
            if mean is not None:
                step.learn(policy.tables, arm, mean * trials / 10, trials / 10, trials / 10)
        step.plan(policy.tables)
    return policy


def test_a_close_arm_is_explored_and_a_hopeless_one_is_not():
    best, close, hopeless = trained([0.03, 0.0298, 0.01], trials=20_000.0).weights()
    assert best > close > 0.05 > 0.001 > hopeless > 0


@pytest.mark.parametrize(("pulls", "granted"), [(500.0, True), (1e6, False)])
def test_requested_pulls_are_granted_while_they_cost_little(pulls, granted):
    policy = trained([0.03, 0.01])
    step.request_pulls(policy.tables, 1, 0.0, pulls, 0.0)
    step.plan(policy.tables)
    assert (policy.weights()[1] > 0.05) == granted


def test_references_get_a_quarter_of_the_traffic_until_the_allowance_is_spent():
    policy = trained([0.03, 0.01, 0.01])
    for arm, weight in ((1, 3.0), (2, 1.0)):
        step.request_pulls(policy.tables, arm, 0.0, 0.0, weight)

    def next_weights():
        step.plan(policy.tables)
        return policy.weights()

    assert next_weights() == pytest.approx([0.75, 0.1875, 0.0625], abs=0.001)
    plans = 1 + sum(next_weights()[0] < 0.9 for _ in range(30))
    assert plans == math.ceil(0.0015 * 600_000 * 0.03 / (1000 * 0.25 * 0.02))
    step.note_scope(policy.tables)
    assert next_weights()[0] < 0.9


def test_a_request_keeps_its_share_while_many_arms_are_explored():
    policy = trained([0.03, 0.01] + [0.0299] * 40, trials=20_000.0)
    step.request_pulls(policy.tables, 1, 500.0, 0.0, 0.0)
    step.plan(policy.tables)
    assert policy.weights()[1] == pytest.approx(0.1, abs=0.01)


@pytest.mark.parametrize("rate", [0.002, 0.02, 0.4])
@pytest.mark.parametrize("seed", range(5))
def test_an_arm_is_worth_fewer_pulls_against_a_better_leader(rate, seed):
    random = np.random.default_rng(seed)
    _, policy = bandit.start(PolicyConfig(is_auto=True), 4, 0)
    tables = policy.tables
    for factors in np.repeat(random.choice([0, 0.6, 1, 1.3], (3, 4)), 5, axis=0):
        for arm, factor in enumerate(factors):
            n = int(10 ** random.uniform(0, 2.5) / rate)
            step.learn(tables, arm, float(random.binomial(n, rate * factor)), float(n), float(n))
        step.plan(tables)
        known = tables.settings[0]["constants"], tables.shared[0]["auto"]
        for belief in tables.beliefs:
            bests = np.geomspace(1.001 * belief["rate"], 0.99, 60)
            worth = [exploration.worth_pulling(*known, belief, best, 1e6) for best in bests]
            assert worth == sorted(worth, reverse=True)


@pytest.mark.parametrize("periods", [[100] * 600, [30_000] * 2, [100, 19_900] * 3])
def test_periods_of_any_length_lead_to_the_new_rate(periods):
    policy = trained([0.03, 0.02])
    for trials in periods:
        for arm in range(2):
            step.learn(policy.tables, arm, 0.02 * trials, float(trials), float(trials))
        beliefs.update(policy.tables)
    assert policy.tables.beliefs["rate"] == pytest.approx([0.02, 0.02], rel=0.03)


def test_an_arm_that_stays_broken_shows_its_low_mean_and_is_tried_ever_less():
    policy, pulls = trained([0.03, 0.02]), []
    for _ in range(2000):
        pulls.append(1000 * policy.weights()[0])
        step.learn(policy.tables, 0, 0.0, pulls[-1], pulls[-1])
        step.learn(policy.tables, 1, 0.02 * (1000 - pulls[-1]), *[1000 - pulls[-1]] * 2)
        step.plan(policy.tables)
    assert np.mean(pulls[-1000:]) < np.mean(pulls[10:100]) / 3 < 10
    assert step.mean(policy.tables, 0) < 0.005


def outage(days, gap, seed):
    """50 arms get 200,000 trials a day, and the best has no rewards for an hour. Returns all
    shares in each two minutes from then on, and the minutes until that arm's alarm."""
    random = np.random.default_rng(seed)
    tables = bandit.tables_of(*bandit.start(make_config("auto", BanditProblem(50)), 50, seed))
    rates = 0.024 * (1 - gap) * np.r_[1 / (1 - gap), 1, random.uniform(0.6, 0.95, 48)]
    weights, alarm = [], math.inf
    for minute in range(-days * 1440, 7 * 60, 2):
        if step.weights_are_stale(tables.policy):
            bandit.plan(tables)
        weights.append(tables.policy.arms["weight"].copy())
        trials = random.multinomial(278, weights[-1])
        rewards = random.binomial(trials, rates)
        rewards[0] *= not 0 <= minute < 60
        for arm in np.flatnonzero(trials):
            report = bandit.learn(tables, arm, float(rewards[arm]), float(trials[arm]), math.nan)
            if report.alarmed and arm == 0 and minute >= 0:
                alarm = min(alarm, minute)
    return np.array(weights[days * 720 :]), alarm


@pytest.mark.parametrize("days", [1, 4, 14])
@pytest.mark.parametrize("gap", [0.05, 0.1])
def test_a_broken_leader_is_left_and_named_and_leads_again_once_it_is_mended(days, gap):
    runs = [outage(days, gap, seed) for seed in range(10)]
    runs = [(weights, alarm) for weights, alarm in runs if weights[0, 0] > 0.5]
    assert len(runs) >= 4
    assert all(weights[15:30, 0].mean() < 0.1 for weights, _ in runs)
    assert sum(alarm > 60 for _, alarm in runs) <= 1
    leads = [weights[30:].argmax(axis=1) == 0 for weights, _ in runs]
    assert sum(not lead.any() for lead in leads) <= 1
    assert np.mean([lead[:90].any() for lead in leads]) > 0.7


@given(st.lists(st.none() | st.floats(0, 1), min_size=1, max_size=8), st.floats(0, 1))
def test_shares_sum_to_one_keep_the_floor_and_are_even_for_new_arms(means, part):
    policy, even = trained(means, trials=1000.0), 1 / len(means)
    shares.adjust(policy.tables, part * even, False)
    assert sum(policy.weights()) == pytest.approx(1)
    assert min(policy.weights()) >= part * even - 1e-12
    shares.adjust(policy.tables, 0.0, False)
    new = [weight for weight, mean in zip(policy.weights(), means, strict=True) if mean is None]
    assert new == pytest.approx([even] * len(new))
