"""`auto` stays quiet on what is normal for a stream, and still sees what is not."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.engine.rig import Rig
from tests.monitoring.streams import DAY, START, Weather, alerts, run

NORMAL = {
    "a daily cycle": lambda w: 150 * w.cycle(0.3) * w.noise(0.03),
    "a tenfold cycle": lambda w: 900 * np.exp(1.1 * w.cycle(1)) * w.noise(0.05),
    "a wobble": lambda w: 150 * w.noise(0.05, 0.85),
    "weekends": lambda w: 800 * w.cycle(0.4) * np.where(w.days % 7 >= 5, 0.6, 1) * w.noise(0.03),
    "growth": lambda w: 500 * w.cycle(0.3) * 1.02**w.days * w.noise(0.03),
    "a nightly job": lambda w: w.errors(np.where(w.days % 1 < 0.02, 0.05, 0.01), 5000),
    "a change of the clocks": lambda w: (
        w.cycle(0.6, hours_ahead=w.during(12.4))
        * np.where((w.days + w.during(12.4) / 24 + 0.3) % 1 < 0.03, 3, 1)
        * w.noise(0.02)
    ),
    "noisy days": lambda w: w.errors(
        0.02 * np.exp(w.random.normal(0, 0.08, 30))[w.days.astype(int)], 50_000
    ),
    "values below 0": lambda w: 6 * np.log(w.cycle(0.5) * w.noise(0.05, 0.7)) + 2,
    "fractional counts": lambda w: tuple(1.07 * each for each in w.errors(0.02 * w.cycle(0.3))),
}


def as_pair(stream):
    return stream if isinstance(stream, tuple) else (stream, 1)


@pytest.mark.parametrize("kind", NORMAL)
def test_what_is_normal_is_quiet_and_a_tripling_is_seen_at_once(kind):
    quiet = seen = 0
    for seed in range(5):
        weather = Weather(seed, 24)
        values, trials = as_pair(NORMAL[kind](weather))
        spike = weather.during(22.5, 1)
        rig = run(
            {"s": (np.where(spike, 3 * np.abs(values) + 6 * (values.min() < 0), values), trials)}
        )
        days = [day for day, *_ in alerts(rig, from_day=8)]
        quiet += all(day >= 22.5 for day in days)
        seen += 22.5 in days
    assert (quiet >= 4, seen) == (True, 5)


@pytest.mark.parametrize("seed", range(3))
def test_cycles_and_jobs_are_known_by_the_third_day(seed):
    weather = Weather(seed, 9)
    streams = {zone: weather.errors(0.012 * weather.cycle(0.35, int(zone))) for zone in "079"}
    streams["job"] = weather.errors(np.where((weather.days + 0.6) % 1 < 0.02, 0.04, 0.01), 6000)
    streams["latency"] = 90 * weather.cycle(0.25) * weather.noise(0.02)
    assert alerts(run(streams), from_day=2) == []


def test_a_job_that_fails_to_run_is_seen_once_a_change_of_the_clocks_is_ruled_out():
    weather = Weather(0, 12)
    job = ((weather.days + 0.5) % 1 < 0.02) & (weather.days < 10)
    [(day, *_), *_] = alerts(run({"s": 100 * weather.noise(0.03) * (1 + 9 * job)}), from_day=3)
    assert 10.5 <= day < 10.56


def test_a_thin_stream_borrows_the_cycle_of_its_experiment():
    weather = Weather(0, 12)
    rate = 0.02 * weather.cycle(0.6)
    streams = {"busy": weather.errors(rate, 20_000), "thin": weather.errors(rate, 15)}
    rig = run(streams)
    shape = rig.engine.experiments["e"].learner.monitor.tables.auto.shapes[1]
    assert alerts(rig, from_day=2) == []
    assert shape.factor == pytest.approx(weather.cycle(0.6)[-1], rel=0.05)
    assert shape.factor != 1


@settings(max_examples=15)
@given(st.integers(0, 1000), st.sampled_from([1e-3, 1 / 60, 1e3, 2**30]), st.sampled_from([1, 250]))
def test_a_change_of_unit_changes_no_alert(seed, unit, trials):
    weather = Weather(seed, 6)
    values = 200 * weather.cycle(0.2) * weather.noise(0.06, 0.5) * trials
    values *= weather.times(1.6, 3.3, 2) * weather.times(0.7, 4.5)
    found = alerts(run({"s": (values, trials)}))
    assert found
    assert alerts(run({"s": (values * unit, trials)})) == found


@pytest.mark.parametrize("trials", [10**4, 10**6])
@pytest.mark.parametrize("noise", [0.05, 0.1, 0.2])
def test_daily_counts_that_vary_more_than_a_coin_seldom_alarm(noise, trials):
    random = np.random.default_rng(0)
    rates = 0.04 * np.exp(random.normal(0, noise, (200, 30)))
    runs = (run({"s": (random.binomial(trials, each), trials)}, 86400) for each in rates)
    assert sum(bool(rig.all("alert")) for rig in runs) <= 6


def test_a_bursty_stream_alerts_on_a_record_and_seldom_otherwise():
    counts = []
    for seed in range(5):
        weather = Weather(seed, 30)
        bursts = (weather.random.random(30 * DAY) < 0.03) * weather.random.uniform(
            20, 100, 30 * DAY
        )
        values = np.where(weather.during(28, 0.1), 250, bursts + 3 * weather.noise(0.2))
        days = [day for day, *_ in alerts(run({"s": values}), from_day=10)]
        assert 28 in days
        counts.append(len(days) - 1)
    assert np.mean(counts) <= 2


def bandit_days(rig, days, rates_on, per_day=500_000, seed=0):
    """Hourly counts that follow the weights. Returns the share of the best possible reward."""
    random, earned, best = np.random.default_rng(seed), 0.0, 0.0
    for hour in range(24 * days):
        rates = rates_on(hour // 24)
        if rates.keys() != rig.weights.keys():
            rig.send({"type": "configure", "arms": list(rates)})
        trials = random.multinomial(per_day // 24, list(rig.weights.values())).tolist()
        for arm, n in zip(list(rig.weights), trials, strict=True):
            reward = int(random.binomial(n, rates[arm]))
            rig.send({"arm": arm, "trials": n, "reward": reward, "ts": START + 3600 * hour})
            earned, best = earned + n * rates[arm], best + n * max(rates.values())
    return earned / best


@pytest.mark.parametrize("life", ["noisy days", "weekends", "rotating creatives"])
def test_a_bandits_arms_are_quiet_and_keep_their_ranking(life):
    def live(seed, is_steady):
        wobble = np.exp(np.random.default_rng(seed).normal(0, 0.08, 30))

        def rates_on(day):
            first = day // 3 if life == "rotating creatives" else 0
            factor = (0.8 if day % 7 >= 5 else 1) if life == "weekends" else wobble[day]
            rates = np.array([0.03, 0.02, 0.024, 0.016]) * (1 if is_steady else factor)
            return {f"c{n}": rates[n % 4] for n in range(first, first + 4)}

        rig = Rig(arms=list(rates_on(0)), seed=seed)
        return bandit_days(rig, 28, rates_on, seed=seed), alerts(rig, from_day=8)

    shares, found = zip(*(live(seed, False) for seed in range(6)), strict=True)
    assert sum(map(len, found)) <= 6  # in 120 days
    assert np.mean(shares) > np.mean([live(seed, True)[0] for seed in range(6)]) - 0.02


def test_a_stream_takes_at_most_8_kb_whatever_its_age():
    def nbytes(streams, days):
        weather = Weather(0, days)
        rig = run({str(n): weather.noise(0.1) for n in range(streams)}, arms=list(range(streams)))
        return rig.engine.experiments["e"].learner.monitor.nbytes

    assert nbytes(11, 1) - nbytes(1, 1) <= 10 * 8000
    assert nbytes(1, 40) == nbytes(1, 1)
