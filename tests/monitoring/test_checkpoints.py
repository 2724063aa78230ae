import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftarm.monitoring import checkpoints
from tests.monitoring.rig import monitor_of


def after(totals, pace=1.0):
    """`totals` is by row and stream. Each is of 100 trials."""
    tables = monitor_of(totals.shape[1]).tables
    for row, stream in np.ndindex(*totals.shape):
        total = float(totals[row, stream])
        checkpoints.add(tables.shared[0], tables.sums, stream, total, 100.0, row * pace)
    return tables.shared[0].checkpoints, tables.sums, tables.streams


@given(st.integers(0, 100), st.integers(50, 400), st.floats(0.6, 1))
def test_a_split_has_the_true_sums_on_each_side_and_leaves_out_little(seed, length, where):
    totals = np.random.default_rng(seed).binomial(100, 0.3, (length, 3))
    points, sums, streams = after(totals)
    checkpoints.split_at(points, sums, streams, float(change := int(where * (length - 1))))
    for stream, evidence in enumerate(streams["evidence"]):
        before, later = int(evidence["before_n"]) // 100, int(evidence["split_n"]) // 100
        assert before <= change <= later
        assert evidence["before_total"] == totals[:before, stream].sum()
        assert evidence["split_total"] == totals[:later, stream].sum()
        assert later - before <= 2 + (length - change)  # the gaps grow with age


def test_the_daily_exposure_is_that_of_the_recent_traffic():
    points, sums, _ = after(np.full((240, 2), 30), pace=3600.0)
    assert checkpoints.daily_exposure(points, sums[0]) == pytest.approx(2400, rel=0.05)
