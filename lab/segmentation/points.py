"""What is segmented: a series without its spikes, and how far each point can be trusted."""

from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from .series import Series, ordinary, quantile, window_sums

_SPIKE = 4.0  # standard deviations from the running median
_SHORTEST, _SHORTEST_SHARE = 5, 0.1  # points that a segment has, unless that is over this share
_FINEST = 1e-5  # the least noise, as a share of the range
_CYCLE_MISFIT = 0.002  # and as a share of the cycles' range, which are never fitted exactly
_STILL = 8  # points
_NOISE_WINDOW = 40  # points, at least
_UPPER_QUARTILE_SQUARE = 1.32  # of a standard normal


class Points(NamedTuple):
    x: Any  # from 0 to 1
    y: Any
    weights: Any  # a point's noise is about 1 / √weight
    least_noise: float  # the share of that variance which is surely there
    shortest: int  # a burst of fewer points is a spike


def points_of(series: Series, has_events: bool, swing: float) -> tuple[Points, Points]:
    """Weighted by the noise near each, and as if that were the same everywhere. `swing`
    is the size of the cycles that were taken out."""
    y, times = series.means, series.times
    shortest = min(_SHORTEST, max(2, int(_SHORTEST_SHARE * len(y))))
    sampling = _sampling(series) if has_events else np.zeros(len(y))
    misfit = (_CYCLE_MISFIT * swing) ** 2
    even = np.maximum(_variances(series, sampling, has_events), misfit)
    sure = np.maximum(sampling, misfit)
    variances = np.maximum(even * _local_factors(y, even), sure)
    for _ in range(2):  # spikes that lie close together raise the first median
        windows = sliding_window_view(_mirrored(y, shortest - 1), 2 * shortest - 1)
        usual = np.sort(windows)[:, shortest - 1]
        y = np.where((y - usual) ** 2 > _SPIKE**2 * variances, usual, y)
    y = _without_halfway_points(y, variances)
    x = (times - times[0]) / (times[-1] - times[0])
    own, other = (
        Points(x, y, 1 / v, float(np.mean(sure / v)), shortest) for v in (variances, even)
    )
    return own, other


def _without_halfway_points(y: Any, variances: Any) -> Any:
    """A point whose rows lie on both sides of a sharp step joins the nearer side. It would
    otherwise get a segment of its own."""
    steps, y = np.diff(y), y.copy()
    into, out, outer = steps[1:-2], steps[2:-1], np.maximum(abs(steps[:-3]), abs(steps[3:]))
    is_apart = (into * out > 0) & (np.minimum(into**2, out**2) > _SPIKE**2 * variances[2:-2])
    is_halfway = is_apart & (abs(into + out) > 2 * _SPIKE * outer)
    y[2:-2] += is_halfway * np.where(abs(into) < abs(out), -into, out)
    return y


def _mirrored(y: Any, width: int) -> Any:
    """At both ends, along their slopes, so that the end of a steep rise is no spike."""
    steps, reach = np.diff(y), 2 * np.arange(1, width + 1)
    before = y[1 : width + 1] - reach * quantile(steps[: 2 * width + 3])
    after = y[-2 : -width - 2 : -1] + reach * quantile(steps[-2 * width - 3 :])
    return np.concatenate([before[::-1], y, after])


def _windows(count: int) -> tuple[Any, int]:
    """Where the steps around each point start, and how many they are."""
    width = min(count - 1, max(_NOISE_WINDOW, count // 16))
    return (np.arange(count) - width // 2).clip(0, count - 1 - width), width


def _sampling(series: Series) -> Any:
    """A coin's variance at the rate nearby. A stretch with no events is not taken for certain."""
    starts, width = _windows(len(series.rows))
    totals, trials = (window_sums(each, starts, starts + width + 1) for each in series[2:])
    overall = min(1.0, series.totals.sum() / series.trials.sum())
    rate = (totals / trials).clip(overall / 4, 1 - (1 - overall) / 4)
    return rate * (1 - rate) / series.trials


def _is_still(y: Any) -> Any:
    """Which steps lie within or between long runs of one value, which say nothing of the noise."""
    run = np.append(0, (np.diff(y) != 0).cumsum())
    in_run = np.bincount(run)[run] >= _STILL
    return in_run[1:] & in_run[:-1]


def _variances(series: Series, sampling: Any, has_events: bool) -> Any:
    """As in the monitors, that is sampling noise and wander. The steps between points show both."""
    y = series.means
    steps = np.diff(y)[~_is_still(y)]
    wander = np.mean(ordinary(steps) ** 2) / 2 - quantile(sampling) if len(steps) > _STILL else 0.0
    wander = max(wander, (_FINEST * np.ptp(y)) ** 2, 1e-200)
    thinness = 1.0 if has_events else (quantile(series.trials) / series.trials).clip(1.0)
    return sampling + wander * thinness


def _local_factors(y: Any, variances: Any) -> Any:
    """By which the noise near each point differs from these variances, where it plainly does."""
    steps = np.diff(y)
    squares = (steps - quantile(steps)) ** 2 / (variances[1:] + variances[:-1])
    squares[steps == 0] = _UPPER_QUARTILE_SQUARE  # ties are no sign of less noise
    starts, width = _windows(len(y))
    stride, quartile = max(1, width // 8), 3 * width // 4
    ranked = np.partition(sliding_window_view(squares, width)[::stride], quartile)
    local = ranked[starts // stride, quartile] / _UPPER_QUARTILE_SQUARE
    return np.select([local > 2, local < 0.25], [local, (2 * local).clip(1e-4)], 1.0)
