import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftarm.monitoring import named, step
from tests.monitoring.rig import changes_in, monitor_of, observe

MEANS = np.array([0.05, 0.04, 0.03, 0.06])


def rows(seed, factors):
    means = np.repeat([MEANS, MEANS * factors], [200, 60], axis=0)
    return np.random.default_rng(seed).binomial(1000, means)


@pytest.mark.parametrize("detector", ["auto", "bglr", "poisson-glr"])
@pytest.mark.parametrize(
    ("factors", "expected"),
    [
        ([1, 1, 1, 1], []),
        ([1, 0.5, 1, 1], [1]),
        ([2, 1, 2, 1], [0, 2]),
        ([0.5, 0.5, 0.5, 0.5], ["all"]),
        ([1.5, 1.5, 1.5, 1.5], ["all"]),
    ],
)
def test_the_streams_that_changed_are_named(detector, factors, expected):
    def named(seed):
        changes = changes_in(monitor_of(4, detector), rows(seed, factors))
        return sorted(("all" if change.shared else change.stream for change in changes), key=str)

    assert [named(seed) for seed in range(20)].count(expected) >= 18


def test_a_published_detector_names_each_stream_at_once():
    changes = changes_in(monitor_of(4, "bglr:threshold=practical"), rows(0, 0.5))
    assert sorted((c.stream, c.shared) for c in changes) == [(n, False) for n in range(4)]


@given(st.integers(0, 40), st.integers(1, 40), st.floats(0.2, 5))
def test_a_references_evidence_is_the_binomial_likelihood_of_its_later_rewards(
    later, earlier, factor
):
    monitor = monitor_of(1, "poisson-glr")
    row = monitor.tables.streams[0]
    row.evidence.before_n, row.evidence.before_total = 3000, earlier
    monitor.tables.sums[0].n, monitor.tables.sums[0].total = 1000, later

    def likelihood(factor):
        share = factor * 1000 / (factor * 1000 + 3000)
        return math.comb(later + earlier, later) * share**later * (1 - share) ** earlier

    ratio, *_ = named.evidence(monitor.tables, 0, factor)
    assert ratio == pytest.approx(math.log(likelihood(factor) / likelihood(1)), abs=1e-9)


def test_an_open_attribution_wants_pulls_of_the_references_and_ends_when_concluded():
    monitor = monitor_of(3)
    assert not changes_in(monitor, [(50, 50, 0)] * 100)
    assert observe(monitor, 0, 500, 1000, 100).alarmed
    wanted = [step.wanted_pulls(monitor.tables, stream).as_reference for stream in range(3)]
    assert (wanted[0], monitor.is_attributing) == (0, True)
    assert 90_000 <= wanted[1] <= 100_000
    assert (monitor.pass_idle(1000), monitor.pass_idle(1020)) == (False, True)
    [change] = monitor.changes(step.conclude(monitor.tables))
    assert (change.stream, change.shared, change.alarm.change_ts) == (0, False, 100)
    assert step.wanted_pulls(monitor.tables, 1).as_reference == 0


def test_a_change_carries_the_whole_alarm():
    [change] = changes_in(monitor_of(1), [[100]] * 7 + [[300]])
    assert change.alarm[:4] == (8000, 7000, 0.1, 0.3)
    assert change.alarm[-3:] == (7, 7000, 1000)
    assert all(change.alarm)
