"""Whether a person would mark a change that is statistically sure.

Straight lines that follow a smooth curve meet in many such changes. So does a series that jumps all
the time.
"""

from functools import cache
from itertools import pairwise
from typing import Any

import numpy as np

from .points import Points
from .segments import FLAT, LINE, Segment, fit_shapes
from .series import quantile, window_sums

_VISIBLE = 0.025  # the share of the fit's variance that a change of slope must explain
_STEP, _STEP_STRETCHES = 8.0, (1, 2, 4, 8, 16, 32)  # times the usual square, over these points
_WHITE = 1.5  # long-run variances up to this many times the variance count as white noise
_ABOVE_USUAL = 14.0  # times what a step between two stretches usually gains
_STRETCHES, _LONGEST_STRETCH = 25, 16
_UPPER_SHARE, _UPPER_SQUARE = 0.8, 1.64  # a quantile of the square of a standard normal


class Prominence:
    def __init__(self, points: Points, segments: list[Segment], long_run: float) -> None:
        self._points, self._jumps = points, cache(self._measure_jumps)
        self._unweighted = points._replace(weights=np.ones(len(points.x)))
        variance = sum(each.squares for each in segments) / len(points.x)
        self._is_white = long_run < _WHITE * max(variance, points.least_noise, 1e-3)
        self._least_gain = 0.0 if self._is_white else _ABOVE_USUAL * self._usual_gain()
        # A large step must not hide a change of slope.
        course = np.concatenate([each.fitted for each in segments])
        whole = course.var()
        for before, after in pairwise(segments):
            if self.is_step(before, after):
                course[after.start :] -= after.fitted[0] - before.fitted[-1]
        self._variation = len(course) * min(course.var(), whole)

    def stands_out(self, before: Segment, after: Segment, gain: float) -> bool:
        """`gain` is what the change saves, in weighted squares."""
        merged = fit_shapes(self._unweighted, before.start, after.end)
        misses = self._points.y[before.start : after.end] - np.append(before.fitted, after.fitted)
        seen = merged[min(LINE, before.shape + after.shape)].squares - misses @ misses
        is_visible = seen >= _VISIBLE * self._variation
        return gain >= self._least_gain and (is_visible or self.is_step(before, after))

    def is_step(self, before: Segment, after: Segment) -> bool:
        """Whether the series itself jumps there, far more than it does elsewhere."""
        if self._is_white and before.shape == after.shape == FLAT:
            return True
        shorter, edge = min(before.end - before.start, after.end - after.start), after.start
        rises = (before.fitted[-1] - before.fitted[-2], after.fitted[1] - after.fitted[0])
        jump = after.fitted[0] - before.fitted[-1]
        if (jump - np.clip(jump, min(rises), max(rises))) ** 2 * self._points.weights[edge] < 1:
            return False  # their slopes explain it
        for size in _STEP_STRETCHES:
            if 2 * size <= shorter:
                jumps, usual = self._jumps(size)
                if jumps[edge - 2 * size] > _STEP * usual:
                    return True
        return False

    def _measure_jumps(self, size: int) -> tuple[Any, float]:
        """By how much each step exceeds the mean of the two beside it, which a slope or a bend
        explains; squared and weighted. And what is usual."""
        steps, variances = self._steps(size)
        beside = (steps[: -2 * size] + steps[2 * size :]) / 2
        jumps = (steps[size:-size] - beside) ** 2 / variances[size:-size]
        return jumps, quantile(jumps, _UPPER_SHARE) / _UPPER_SQUARE

    def _usual_gain(self) -> float:
        size = min(_LONGEST_STRETCH, max(1, len(self._points.y) // _STRETCHES))
        steps, variances = self._steps(size)
        return quantile((steps - quantile(steps)) ** 2 / variances, _UPPER_SHARE) / _UPPER_SQUARE

    def _steps(self, size: int) -> tuple[Any, Any]:
        """From each stretch of this many points to the next, and their variances in white noise."""
        y, weights = self._points.y - self._points.y[0], self._points.weights
        starts = np.arange(len(y) - size + 1)
        totals, sizes = (
            window_sums(each, starts, starts + size) for each in (y * weights, weights)
        )
        means = totals / sizes
        return means[size:] - means[:-size], 1 / sizes[size:] + 1 / sizes[:-size]
