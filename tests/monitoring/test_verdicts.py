import math

import numpy as np
import pytest

from driftarm.monitoring import step
from tests.monitoring.rig import monitor_of, observe

# A detector's spec, a draw of one value, and that value's log density at a mean and a variance.
KINDS = {
    "cusum:h=6": (
        lambda random, mean: random.binomial(1, mean),
        lambda x, mean, _: math.log(mean if x else 1 - mean),
    ),
    "gaussian-glr": (
        lambda random, mean: random.normal(mean, 0.4),
        lambda x, mean, variance: -((x - mean) ** 2) / 2 / variance,
    ),
}


def alerted(detector, draw, random):
    """A monitor whose one stream has risen from 0.2 to 0.7, and now has its retest."""
    monitor = monitor_of(1, detector)
    for mean in [0.2] * 300 + [0.7] * 300:
        if scope := observe(monitor, 0, draw(random, mean), 1, 0).scope:
            monitor.note_alert(*monitor.changes(scope), 7)
            return monitor
    raise AssertionError("no alarm")


@pytest.mark.parametrize("detector", KINDS)
@pytest.mark.parametrize(("mean", "usual"), [(0.7, "confirmed"), (0.2, "refuted")])
def test_a_retest_ends_where_walds_test_does(detector, mean, usual):
    (draw, log_density), verdicts = KINDS[detector], []
    for seed in range(20):
        monitor = alerted(detector, draw, random := np.random.default_rng(seed))
        retest, ratio, ended = monitor.tables.streams[0].retest, 0.0, False
        before, after, variance = retest.before, retest.after, retest.variance
        for _ in range(int(retest.trials_left)):
            assert not ended
            x = draw(random, mean)
            ratio += log_density(x, after, variance) - log_density(x, before, variance)
            ended = observe(monitor, 0, x, 1, 0).retest_ended
            if abs(ratio) >= 4:
                break
        expected = "unknown" if abs(ratio) < 4 else "confirmed" if ratio > 0 else "refuted"
        assert (ended, list(monitor.end_retests(0))) == (True, [(7, expected)])
        verdicts.append(expected)
    assert verdicts.count(usual) >= 17


def test_a_retest_wants_about_the_trials_that_it_takes():
    draw, wanted, taken = KINDS["cusum:h=6"][0], 0, 0
    for seed in range(60):
        monitor = alerted("cusum:h=6", draw, random := np.random.default_rng(seed))
        wanted += step.wanted_pulls(monitor.tables, 0).to_verdict
        after = monitor.tables.streams[0].retest.after
        while not observe(monitor, 0, draw(random, after), 1, 0).retest_ended:
            taken += 1
        list(monitor.end_retests(None))
        assert step.wanted_pulls(monitor.tables, 0).to_verdict == 0
    assert taken == pytest.approx(wanted, rel=0.25)
