import numpy as np
import pytest

from driftarm.detectors import Cusum, MTest, PageHinkley
from tests.detectors.test_bglr import random_stream


def drifting_sums(values, m):
    rise = fall = 0
    for n, x in enumerate(values, 1):
        if n > m:
            u = values[: m or n].mean()
            rise, fall = max(0, rise + x - u - 0.1), max(0, fall - x + u - 0.1)
            if max(rise, fall) > 3:
                return n
    return None


def halves(values):
    ends = range(20, len(values) + 1)
    return next(
        (n for n in ends if abs(sum(values[n - 10 : n] - values[n - 20 : n - 10])) > 3.3), None
    )


@pytest.mark.parametrize(
    ("make", "naive"),
    [
        (lambda: Cusum(m=15, h=3), lambda values: drifting_sums(values, 15)),
        (lambda: PageHinkley(h=3), lambda values: drifting_sums(values, 0)),
        (lambda: MTest(w=20, b=3.3), halves),
    ],
)
def test_alarms_follow_the_formulas(make, naive):
    found = 0
    for seed in range(40):
        values, expected = random_stream(seed, "real")[0], [0]
        while at := naive(values[expected[-1] :]):
            expected.append(expected[-1] + at)
        assert [alarm.at for alarm in make().scan(values)] == expected[1:]
        found += len(expected) - 1
    assert found > 30


def test_the_m_test_takes_a_sum_longer_than_its_window_as_equal_values():
    summed, single = MTest(w=20, b=9), MTest(w=20, b=9)
    for mean, trials in [(0.2, 7), (0.5, 500), (0.1, 6), (0.9, 21), (0.3, 22), (0.6, 3)]:
        summed.update(mean * trials, trials)
        single.scan(np.full(trials, mean))
        assert summed.statistic == pytest.approx(single.statistic)
