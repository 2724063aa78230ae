"""The learnt delays and the cohorts, against the truth."""

from statistics import NormalDist

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from driftarm.service.join.maturity import step
from driftarm.service.join.maturity.maturity import Maturity

HOUR, DAY = 3600.0, 86400.0
SHARES = (0.25, 0.5, 0.75)


def feed(times, arms, delays, window, until):
    """A trial with a delay of NaN has no reward."""
    maturity = Maturity()
    maturity.grow(arms.max() + 1)
    tables, rewarded = maturity.tables, np.flatnonzero(delays <= window)
    events = [(time, False, n) for n, time in enumerate(times)]
    events += [(times[n] + delays[n], True, n) for n in rewarded]
    for now, is_reward, n in sorted(event for event in events if event[0] <= until):
        step.pass_time(tables, now, window)
        if is_reward:
            step.add_reward(tables, n, arms[n], times[n], delays[n], 1.0)
        else:
            step.add_trial(tables, n, arms[n], now, 1.0, window)
    return maturity


@pytest.mark.parametrize("growth", [1, 3], ids=["steady", "growing"])
def test_young_trials_do_not_make_the_delays_look_short(growth):
    random, count = np.random.default_rng(0), 30_000
    times = np.sort(random.random(count) ** (1 / growth)) * DAY
    arms, medians = random.integers(2, size=count), np.array([0.2, 2]) * HOUR
    delays = medians[arms] * random.lognormal(0, 1, count)
    delays[random.random(count) > 0.2] = np.nan
    _, *learnt = feed(times, arms, delays, 7 * DAY, DAY).quantiles(7 * DAY, SHARES)
    factors = np.exp([NormalDist().inv_cdf(share) for share in SHARES])
    assert np.array(learnt) == pytest.approx(np.outer(medians, factors), rel=0.15)
    seen = delays[(times + delays < DAY) & (arms == 1)]
    assert np.quantile(seen, 0.75) < 0.9 * medians[1] * factors[2]


@settings(max_examples=30)
@given(st.integers(0, 10**6), st.integers(1, 40), st.sampled_from([1e-3, 1.0, 1e3]))
def test_each_cohort_holds_just_its_own_trials_and_rewards(seed, arm_count, pace):
    random, count = np.random.default_rng(seed), 2000
    times = np.cumsum(pace * random.lognormal(0, 2, count))
    arms = random.integers(arm_count, size=count)
    delays = np.where(random.random(count) < 0.1, random.exponential(30, count), np.nan)
    shared, rows = feed(times, arms, delays, HOUR, np.inf).tables
    cohorts = shared[0].cohorts
    firsts, lasts = cohorts["first"][: cohorts["count"]], cohorts["last"][: cohorts["count"]]
    assert [*firsts, count] == [0, *(lasts + 1)]
    for cohort, own in enumerate(map(slice, firsts, lasts + 1, strict=False)):
        assert cohorts["time"][cohort] == pytest.approx(times[own].mean())
        for field, weights in (("trials", None), ("reward", ~np.isnan(delays[own]))):
            assert (rows[field][:, cohort] == np.bincount(arms[own], weights, len(rows))).all()
