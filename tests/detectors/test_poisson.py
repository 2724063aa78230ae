import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftarm.detectors import PoissonGLR
from tests.detectors import naive
from tests.engine.rig import Rig, of_type

START, STEP = 1_700_000_000, 600
A_DAY = 86400 // STEP
RATES = {"a": 60, "b": 40, "c": 25, "d": 8}


def scores(counts):
    """For a split after each count but the last, by the Poisson likelihood itself."""

    def fit(part):
        return part.sum() * np.log(part.mean()) if part.any() else 0.0

    return np.array(
        [fit(counts[:s]) + fit(counts[s:]) - fit(counts) for s in range(1, len(counts))]
    )


def dispersion_of(detector):
    return detector.bank.states.view(detector.algorithm.state.dtype)["dispersion"]["factor"].item()


@given(st.lists(st.integers(0, 30), min_size=2, max_size=40))
def test_the_statistic_is_that_of_the_best_split(counts):
    detector = PoissonGLR(delta=1e-300)
    detector.scan(counts)
    expected = scores(np.array(counts)).max() / dispersion_of(detector)
    assert detector.statistic == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("rate", [0.5, 6, 500])
def test_it_alarms_where_scoring_every_vertex_after_every_count_does(rate):
    for seed in range(8):
        counts = np.random.default_rng(seed).poisson(np.repeat([rate, rate + 2.5 * rate**0.5], 70))
        detector = PoissonGLR(delta=0.1)
        for n, count in enumerate(counts.tolist(), 1):
            alarm, s = detector.update(count), np.arange(1, n)
            limits = 3.9 + 1.15 * np.log(10) + 1.25 * np.log(n / (n - s))
            limits += np.log(1 + np.log(np.minimum(s, n - s)))
            over = scores(counts[:n]) / dispersion_of(detector) >= limits
            vertices = naive.hull_vertices(np.cumsum(counts[:n]))
            assert bool(alarm) == (n > 8 and over.any() and any(over[v - 1] for v in vertices))
            if alarm:
                break
        assert alarm


@pytest.mark.parametrize(
    "source",
    [
        *(lambda random, n, rate=rate: random.poisson(rate, n) for rate in (0.02, 5, 1e6)),
        lambda random, n: random.poisson(random.gamma(10, 2, n)),  # three times the variance
        lambda random, n: random.poisson(random.gamma(100, 100, n)),  # 10% noise on 10,000
    ],
)
def test_at_most_delta_of_steady_streams_alarm(source):
    random = np.random.default_rng(0)
    assert sum(bool(PoissonGLR(0.1).scan(source(random, 5000))) for _ in range(400)) <= 44


@pytest.mark.parametrize(
    ("before", "after", "rows"), [(0, 3, 6), (0, 100, 1), (1000, 0, 1), (5, 7.5, 60)]
)
def test_it_finds_a_start_an_outage_and_a_modest_rise(before, after, rows):
    [alarm] = PoissonGLR().scan(np.random.default_rng(0).poisson(np.repeat([before, after], 500)))
    assert 500 < alarm.at <= 500 + rows


def records_from_day_3(seed, factor, **keys):
    """Counts for every ten minutes, under a daily cycle. `factor(arm, day)` scales them."""
    random, rig = np.random.default_rng(seed), Rig(mode="monitor", detector="poisson-glr", **keys)
    for row in range(10 * A_DAY):
        cycle = 1 + 0.5 * np.sin(2 * np.pi * row / A_DAY + seed)
        means = {arm: rate * cycle * factor(arm, row / A_DAY) for arm, rate in RATES.items()}
        ts = START + row * STEP
        rig.send(
            *({"arm": a, "reward": int(random.poisson(m)), "ts": ts} for a, m in means.items())
        )
    assert not rig.all("reject")
    return [record for record in rig.records if record["ts"] > START + 3 * 86400]


def test_a_monitor_gives_it_the_daily_cycle_scope_and_verdicts():
    def factor(arm, day):
        return (2 if arm == "b" and day > 6.3 else 1) * (0.5 if day > 8.6 else 1)

    right = 0
    for seed in range(10):
        records = records_from_day_3(seed, factor)
        alerts = [(alert["arm"], alert["direction"]) for alert in of_type(records, "alert")]
        verdicts = [verdict["verdict"] for verdict in of_type(records, "verdict")]
        right += (alerts, verdicts) == ([("b", "up"), (None, "down")], ["confirmed"] * 2)
    assert right >= 9


def test_a_range_only_bounds_the_counts():
    def factor(arm, day):
        return 2 if arm == "b" and day > 6.3 else 1

    records = records_from_day_3(0, factor, min_shift=10)
    assert records == records_from_day_3(0, factor, min_shift=10, range=[0, 1000])
    [alert] = of_type(records, "alert")
    assert (alert["before"], alert["after"]) == pytest.approx((40, 80), rel=0.2)


def test_a_bandit_scales_counts_for_its_policy_alone():
    rig = Rig(mode="monitor", arms=["a", "b"], detector="poisson-glr", range=[0, 200])
    rig.send(*({"arm": arm, "reward": n} for _ in range(100) for arm, n in (("a", 60), ("b", 40))))
    rig.send({"type": "configure", "mode": "bandit"})
    assert [arm.rate for arm in rig.status.arms] == pytest.approx([60, 40])
    rig.send(*({"arm": arm, "reward": n} for _ in range(40) for arm, n in (("a", 50), ("b", 40))))
    [alert] = rig.all("alert")
    assert (alert["arm"], alert["before"], alert["after"]) == ("a", 60, 50)


def test_a_range_below_zero_is_refused():
    configure = {"type": "configure", "detector": "poisson-glr", "range": [-1, 5]}
    [reject] = Rig(arms=["a"]).send(configure)
    assert "must start at 0" in reject["reason"]


def test_a_negative_reward_from_before_the_switch_to_counts_is_learnt_as_zero():
    rig = Rig(mode="monitor", detector="gaussian-glr", reward_window=60)
    rig.send({"type": "exposure", "id": 1, "arm": "a"}, {"choice": 1, "reward": -50})
    rig.send({"type": "configure", "detector": "poisson-glr"})
    rig.finish()
    assert (rig.totals["a"], rig.status.arms[0].rate) == ((1, -50), 0)


@pytest.mark.parametrize("mean", [20, 5000, 10**6])
def test_a_shift_of_many_streams_is_one_alert_at_any_size(mean):
    random, rig = np.random.default_rng(0), Rig(mode="monitor", detector="poisson-glr")
    for row, counts in enumerate(random.poisson(np.repeat([mean, 1.5 * mean], 100), (30, 200)).T):
        ts = START + 60 * row
        rig.send(*({"arm": arm, "reward": n, "ts": ts} for arm, n in enumerate(counts.tolist())))
    assert [alert["scope"] for alert in rig.all("alert")] == ["all"]
