import numpy as np
import pytest

from driftarm.kernels.tables import table
from driftarm.monitoring import mix, seasonality

HOURS = np.arange(24)
NO_ARMS = table(mix.ArmDay, 0)
SHAPE = 1 + 0.3 * np.sin(HOURS * np.pi / 12 + 1) + 0.1 * np.cos(HOURS * np.pi / 4)


def learnt(rates, seed=0):
    """From hourly counts. Returns each hour's level, and the hours at which the profile moved."""
    cycle, counts = table(seasonality.DailyCycle, 1)[0], np.random.default_rng(seed).binomial
    moved = [
        hour
        for hour, rate in enumerate(rates)
        if seasonality.note(cycle, NO_ARMS, 0, float(counts(50_000, rate)), 50_000.0, hour * 3600.0)
    ]
    return np.array([seasonality.level_at(cycle, hour * 3600.0) for hour in HOURS]), moved


@pytest.mark.parametrize("seed", range(5))
def test_the_profile_is_each_hours_rate_over_the_days_mean(seed):
    levels, moved = learnt(0.02 * np.tile(SHAPE, 8), seed)
    assert levels == pytest.approx(SHAPE / SHAPE.mean(), abs=0.035)
    assert moved == [24]


@pytest.mark.parametrize("seed", range(5))
def test_traffic_with_no_cycle_keeps_a_flat_profile(seed):
    levels, moved = learnt(np.full(8 * 24, 0.02), seed)
    assert (levels, moved) == (pytest.approx(1, abs=0.015), [])


def test_a_day_with_a_real_change_does_not_bend_the_profile():
    rates = 0.02 * np.tile(SHAPE, 8)
    rates[4 * 24 + 9 :] /= 2
    assert learnt(rates)[0] == pytest.approx(SHAPE / SHAPE.mean(), abs=0.04)


@pytest.mark.parametrize("shape", [np.ones(24), SHAPE], ids=["flat", "a cycle"])
def test_traffic_that_moves_to_a_better_arm_is_no_cycle(shape):
    cycle, arms = table(seasonality.DailyCycle, 1)[0], table(mix.ArmDay, 2)
    for hour in range(25):
        better = min(0.98, 0.1 + hour / 12)
        for arm, (trials, rate) in enumerate([(1e5 * (1 - better), 0.02), (1e5 * better, 0.03)]):
            total = trials * rate * shape[hour % 24]
            seasonality.note(cycle, arms, arm, total, trials, (24_000 + hour) * 3600.0)
    levels = [seasonality.level_at(cycle, hour * 3600.0) for hour in HOURS]
    assert levels == pytest.approx(shape / shape.mean(), abs=0.07)
    assert cycle.known == (shape is SHAPE)


@pytest.mark.parametrize("seed", range(3))
def test_a_long_outage_leaves_the_profile_as_it_was(seed):
    rates = 0.02 * np.tile(SHAPE, 8)
    rates[6 * 24 + 4 : 6 * 24 + 20] = 0
    assert learnt(rates, seed)[0] == pytest.approx(SHAPE / SHAPE.mean(), abs=0.05)
