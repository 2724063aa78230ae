"""`auto`'s parts, against versions that are plainly right."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from driftarm.detectors.bernoulli import kl
from driftarm.kernels.tables import table
from driftarm.monitoring.auto import noise, peaks, votes, week
from driftarm.monitoring.auto.state import stream_of
from tests.monitoring.rig import monitor_of, observe


@given(st.lists(st.tuples(st.integers(1, 50), st.integers(0, 3)), max_size=19))
def test_peaks_are_the_highest_in_order(arrivals):
    kept, day = table(peaks.Peaks, 1)[0], 0.0
    for height, days_later in arrivals:
        peaks.keep(kept, float(height), day := day + days_later)
    highest = sorted([0] * peaks.KEPT + [height for height, _ in arrivals], reverse=True)
    assert kept.heights.tolist() == highest[: peaks.KEPT]
    assert peaks.usual_height(kept, -1.0) == min(highest[0], 2 * highest[2])


def test_old_peaks_give_way():
    kept = table(peaks.Peaks, 1)[0]
    for height, day in [(9.0, 0.0)] * 6 + [(1.0, 61.0), (2.0, 62.0), (3.0, 63.0)]:
        peaks.keep(kept, height, day)
    assert peaks.usual_height(kept, 3.0) == 2


@given(st.floats(1e-6, 1e6), st.floats(1e-6, 1e6))
def test_a_code_keeps_a_ratio_and_its_order(a, b):
    assert votes.decode(votes.encode(a)) == pytest.approx(a, rel=1e-3)
    assert (votes.encode(a) - votes.encode(b)) * (a - b) >= 0


def test_the_weekly_factor_is_the_weekends_whatever_the_growth_and_one_odd_day():
    past, scratch, factors = table(week.Week, 1)[0], table(votes.Scratch, 1)[0], []
    for day, hour in np.ndindex(35, 24):
        week.open_hour(past, 24 * (700 + day) + hour, False, 0.0, scratch)
        week.close_hour(past, 1.005**day * (0.5 if day % 7 >= 5 else 9 if day == 23 else 1))
        factors.append(past.factor)
    assert factors[-7 * 24 :] == pytest.approx([1] * 5 * 24 + [0.5] * 2 * 24, rel=0.03)


def test_on_coin_flips_each_windows_score_is_the_bernoulli_likelihood_ratio():
    monitor, flips = monitor_of(1, "auto"), np.random.default_rng(0).random(5000) < 0.1
    for flip in flips:
        observe(monitor, 0, flip, 1, np.nan)
    stream = (
        stream_of.py_func(monitor.tables.auto, 0)
        if hasattr(stream_of, "py_func")
        else stream_of(monitor.tables.auto, 0)
    )
    marks = [mark for mark in stream.marks if 0 < mark.trials < len(flips)]
    assert len(marks) > 15
    for mark in marks:
        sides = np.split(flips, [int(mark.trials)])
        expected = sum(len(side) * kl(side.mean(), flips.mean()) for side in sides)
        window = noise.against_normal(mark, stream.state.now)
        assert noise.score(stream, window) == pytest.approx(expected)
