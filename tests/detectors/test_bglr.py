import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftarm.detectors import BGLR
from driftarm.detectors.bernoulli import kl, kl_ceiling
from driftarm.detectors.thresholds import PRACTICAL, PROVED, RULES, mixture_bound, threshold
from tests.detectors import naive
from tests.harness import public_file


def random_stream(seed, kind):
    random = np.random.default_rng(seed)
    means = np.repeat(random.beta(0.7, 1.2, 4).clip(0.001, 0.999), random.integers(20, 250, 4))
    trials = random.integers(1, 40, len(means)) if kind == "counts" else np.ones(len(means), int)
    if kind == "real":
        return random.beta(3 * means, 3 * (1 - means)), trials
    return random.binomial(trials, means).astype(float), trials


@pytest.mark.parametrize("kind", ["binary", "real", "counts"])
@pytest.mark.parametrize("rule", ["practical", "proved"])
def test_alarms_where_a_scan_of_all_splits_does(kind, rule):
    def limit(n):
        return naive.practical(n, 0.05) if rule == "practical" else threshold(PROVED, n, 0.05)

    found = 0
    for seed in range(25):
        totals, trials = random_stream(seed, kind)
        alarms = BGLR(0.05, rule).scan(totals, trials)
        assert [(a.at, a.change) for a in alarms] == naive.bglr_alarms(totals, trials, limit)
        found += len(alarms)
    assert found > 15


@given(st.lists(st.sampled_from([0, 1]) | st.floats(0, 1, width=16), min_size=2, max_size=60))
def test_the_statistic_is_that_of_the_best_split(values):
    detector = BGLR(delta=1e-300, threshold="practical")
    detector.scan(values)
    expected = naive.split_scores(np.array(values, float), np.ones(len(values))).max()
    assert detector.statistic == pytest.approx(expected, abs=1e-9)


@given(st.floats(0, 1), st.floats(1e-9, 1 - 1e-9))
def test_the_ceiling_is_never_below_kl(p, q):
    assert kl_ceiling(p, q) >= kl(p, q) - 1e-15


def test_known_values():
    assert threshold(PROVED, 1000.0, 0.01) == pytest.approx(50.525, abs=5e-4)
    assert threshold(PRACTICAL, 1000.0, 0.01) == pytest.approx(16.065, abs=5e-4)
    assert mixture_bound(5.0) == pytest.approx(15.1914, abs=5e-5)
    assert mixture_bound(10.0) == pytest.approx(21.4468, abs=5e-5)
    detector = BGLR(delta=1e-100, threshold="practical")
    detector.scan([0] * 50 + [1] * 50)
    assert detector.statistic == pytest.approx(69.3147, abs=5e-5)
    assert [a.at for a in BGLR(0.01, "practical").scan([0] * 1000 + [1] * 1000)] == [1003]


def test_electricity_prices_first_alarm_at_90():
    flags = np.loadtxt(public_file("elec2-price-up.csv"), skiprows=1)
    assert BGLR(0.01, "practical").scan(flags)[0].at == 90


def test_a_smooth_ramp_overflows_the_hull_and_loses_almost_nothing():
    ramp = np.linspace(0.4, 0.6, 6000)
    detector = BGLR(delta=1e-300, threshold="practical")
    detector.scan(ramp)
    exact = naive.split_scores(ramp, np.ones(len(ramp))).max()
    assert exact * 0.9999 < detector.statistic <= exact * (1 + 1e-9)


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("rate", [0.001, 0.02, 0.5, "real"])
def test_at_most_delta_of_steady_streams_ever_alarm(rule, rate):
    random = np.random.default_rng(0)
    streams = (
        random.beta(0.1, 0.1, 5000) if rate == "real" else random.random(30_000) < rate
        for _ in range(600)
    )
    assert np.mean([bool(BGLR(0.1, rule).scan(stream)) for stream in streams]) <= 0.12


@pytest.mark.parametrize("kind", ["binary", "real"])
def test_multiscale_follows_its_formula(kind):
    for seed in range(60):
        values = random_stream(seed, kind)[0]
        alarms = BGLR(0.3).scan(values)
        assert (alarms[0].at if alarms else None) == naive.first_multiscale_alarm(values, 0.3)


@pytest.mark.parametrize("rate", [0.002, 0.02, 0.5])
def test_skipping_evaluations_moves_no_multiscale_alarm(rate):
    for seed in range(6):
        values = np.random.default_rng(seed).random(20_000) < np.repeat(
            [rate, rate + 0.08 * rate**0.5], 10_000
        )
        unskipped, alarms = BGLR(0.5), []
        slack = unskipped.bank.states.view(BGLR.algorithm.state.dtype)["slack"]
        for value in values.tolist():
            slack[0] = 0
            alarms += filter(None, [unskipped.update(float(value))])
        assert BGLR(0.5).scan(values) == alarms
