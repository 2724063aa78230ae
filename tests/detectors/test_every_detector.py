"""What holds for all detectors."""

import math

import numpy as np
import pytest

from driftarm.detectors import DETECTORS, make_detector

pytestmark = pytest.mark.parametrize("name", DETECTORS)

STREAM = (np.random.default_rng(0).random(4000) < np.repeat([0.2, 0.9, 0.1, 0.8], 1000)) * 1.0


def test_finds_a_large_change_and_says_where(name):
    up = [alarm for alarm in make_detector(name).scan(STREAM) if 1000 < alarm.at < 1200]
    assert abs(up[0].change - 1000) < 60
    assert up[0].before < 0.45 < up[0].after
    assert up[0].statistic >= up[0].threshold


def test_update_and_scan_continue_one_stream(name):
    mixed = make_detector(name)
    alarms = mixed.scan(STREAM[:1005].tolist())
    alarms += filter(None, map(mixed.update, STREAM[1005:2500]))
    alarms += mixed.scan(iter(STREAM[2500:].astype(bool)))
    assert alarms == make_detector(name).scan(STREAM)


def test_sums_are_as_good_as_single_values(name):
    sums = STREAM.reshape(-1, 20).sum(axis=1)
    one_by_one = make_detector(name)
    alarms = [alarm for total in sums if (alarm := one_by_one.update(total, trials=20))]
    assert alarms == make_detector(name).scan(sums, trials=[20] * len(sums))
    assert any(1000 < alarm.at <= 1200 for alarm in alarms)


def test_a_reset_equals_a_fresh_start(name):
    used = make_detector(name)
    used.scan(STREAM[:1500])
    used.reset()
    assert used.scan(STREAM) == make_detector(name).scan(STREAM)


@pytest.mark.parametrize("value", [0, 1, 0.3])
def test_a_constant_stream_raises_no_alarm(name, value):
    detector = make_detector(name)
    assert detector.scan(np.full(1_000_000, value)) == []
    assert abs(detector.statistic) < 1e-3


@pytest.mark.parametrize("bad", [math.nan, math.inf, -1e200, "1", None, [1]])
def test_a_bad_value_is_refused_and_changes_nothing(name, bad):
    detector = make_detector(name)
    with pytest.raises(ValueError, match="value"):
        detector.update(bad)
    with pytest.raises(ValueError, match=r"values|sequence"):
        detector.scan([0, 1, bad])
    for trials in (0, -1, 1.5, math.nan):
        with pytest.raises(ValueError, match="trials"):
            detector.update(0, trials=trials)
    assert detector.scan(STREAM) == make_detector(name).scan(STREAM)


def test_an_unknown_option_is_answered_with_the_known_ones(name):
    with pytest.raises(ValueError, match="no option 'dleta'; it takes"):
        make_detector(f"{name}:dleta=0.1")
