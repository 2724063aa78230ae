import numpy as np
import pytest

from driftarm.detectors import GaussianGLR
from tests.engine.rig import Rig

SOURCES = {
    "normal": lambda random, n: random.normal(1e9, 3, n),
    "latency": lambda random, n: random.lognormal(4, 1, n),
    "heavy tails": lambda random, n: random.standard_t(2.5, n),
    "revenue": lambda random, n: (random.random(n) < 0.02) * random.lognormal(3, 1, n),
    "small counts": lambda random, n: random.poisson(0.3, n),
}


@pytest.mark.parametrize("source", SOURCES)
def test_steady_streams_rarely_alarm(source):
    random = np.random.default_rng(0)
    assert sum(bool(GaussianGLR().scan(SOURCES[source](random, 20_000))) for _ in range(300)) <= 5


@pytest.mark.parametrize("where", [0, 3, 8, 200, 399])
@pytest.mark.parametrize("spike", [-1e12, 30, 1e4])
def test_a_spike_is_no_change_and_hides_none(where, spike):
    values = np.random.default_rng(where).normal(np.repeat([0, 2], [500, 100]))
    values[where] = spike
    [alarm] = GaussianGLR().scan(values)
    assert abs(alarm.change - 500) <= 4
    assert 500 < alarm.at < 540


@pytest.mark.parametrize(("shift", "within"), [(0.5, 400), (3, 20), (1e6, 20)])
def test_the_unit_does_not_matter(shift, within):
    values = np.random.default_rng(1).normal(np.repeat([0, shift], 1000))
    [alarm] = GaussianGLR().scan(values)
    assert 1000 < alarm.at <= 1000 + within
    assert [a.at for a in GaussianGLR().scan(5e4 - values * 1e-3)] == [alarm.at]


def test_a_monitor_takes_unbounded_values_with_no_range():
    rig = Rig(mode="monitor", detector="gaussian-glr")
    rig.send(*({"arm": "p50", "reward": ms} for ms in [250, 254] * 50 + [400, 404] * 50))
    [alert] = rig.all("alert")
    assert (alert["before"], alert["after"]) == pytest.approx((252, 402), rel=0.03)
