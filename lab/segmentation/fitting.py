"""From a stream's rows to its changes."""

import math
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from .cycles import Cycle, find_cycles
from .points import Points, points_of
from .prominence import Prominence
from .search import Model, Search
from .series import Series

FEWEST_POINTS = 6
_POINTS, _MOST_POINTS = 512, 2048  # the work grows with their square
_CELLS_A_POINT = 8  # cycles are fitted on finer cells
_EVENTS_A_POINT, _POINTS_OF_RARE_EVENTS = 3, 100
_CLOSED = 0.03  # of the mean
_NEAR = 3  # points on each side of a change, among whose rows it is placed


class Change(NamedTuple):
    row: int  # the first after it
    sure_at: int  # the row by which it was plain
    is_step: bool  # and not only a change of slope
    before: float  # the fitted levels on its two sides, without the cycles
    after: float
    slope_before: float  # for each unit of time, or each row
    slope_after: float
    statistic: float
    threshold: float


class Fit(NamedTuple):
    changes: list[Change]
    rows: Any  # at which the next two are given
    level: Any
    with_cycles: Any
    is_timed: bool  # whether slopes are by time


def fit(totals: Any, trials: Any, times: Any, is_dated: bool) -> Fit:
    """The rows are in order of time, and have trials above 0. `trials` and `times` may be None.
    With `is_dated`, the times are epoch seconds."""
    count = len(totals)
    rows, trials = np.arange(count), np.ones(count) if trials is None else trials
    is_new = np.diff([] if times is None else times, prepend=-math.inf) > 0
    is_timed = int(np.count_nonzero(is_new)) >= FEWEST_POINTS
    series = Series(rows, times if is_timed else rows.astype(float), totals, trials)
    if is_timed and not np.all(is_new):  # rows of one time share whatever sets that time apart
        series = series.grouped(np.flatnonzero(is_new))
    most = min(_MOST_POINTS, max(_POINTS, int(1.5 * math.sqrt(count))))
    cells = series.pooled(_CELLS_A_POINT * most) if count else series
    if len(cells.rows) < FEWEST_POINTS or not np.ptp(cells.means):
        level = np.array([cells.totals.sum() / (cells.trials.sum() or 1)])
        return Fit([], np.array([0]), level, level, is_timed)
    if has_events := _has_events(totals, trials):
        rarer = min(cells.totals.sum(), (cells.trials - cells.totals).sum())
        most = min(most, max(_POINTS_OF_RARE_EVENTS, int(rarer / _EVENTS_A_POINT)))

    is_dated = is_dated and is_timed
    found = _Segmented(cells, find_cycles(cells, is_dated), most, has_events)
    # A large step bends the first cycles, or hides them.
    if found.cycle.figures or len(found.model.segments) > 1:
        cycle = find_cycles(cells, is_dated, found.level())
        if cycle.figures or found.cycle.figures:
            found = _Segmented(cells, cycle, most, has_events)
    level, (factor, offset, _) = found.level(), found.cycle
    return Fit(found.changes(series), cells.rows, level, level * factor + offset, is_timed)


def _has_events(totals: Any, trials: Any) -> bool:
    """Whether they are successes among trials. Zeros and ones in long runs are a state instead."""
    if not (totals.min() >= 0 and ((totals <= trials) & (totals == np.rint(totals))).all()):
        return False
    ones = totals.sum()
    by_chance = 2 * ones * (1 - ones / len(totals))
    return trials.max() > 1 or bool(np.count_nonzero(totals[1:] != totals[:-1]) > by_chance / 3.5)


class _Segmented:
    def __init__(self, cells: Series, cycle: Cycle, most: int, has_events: bool) -> None:
        self._cells, self.cycle = cells, cycle
        mean = cells.totals.sum() / cells.trials.sum()
        usual = cycle.offset + cycle.factor * mean
        # Times that are always empty, such as a shop's nights, say nothing of its level.
        self._is_open = (usual > _CLOSED * mean) | (cells.totals.min() < 0)
        if np.count_nonzero(self._is_open) < FEWEST_POINTS:
            self._is_open[:] = True
        self._pooled = pooled = cycle.removed_from(cells).taken(self._is_open).pooled(most)
        spent = len(pooled.rows) * min(cycle.figures / len(cells.rows), 0.5)
        points, even = points_of(pooled, has_events, np.ptp(usual))
        self._search = Search(points, spent)
        self._sure = self._search.best()
        if _fits_better(even.weights, points, self._sure):
            self._search = Search(even, spent)
            self._sure = self._search.best()
        self.model = self._search.prominent(self._sure)

    def level(self) -> Any:
        """At each cell."""
        cells, pooled, segments = self._cells, self._pooled, self.model.segments
        edges = np.searchsorted(cells.rows, pooled.rows[[each.start for each in segments[1:]]])
        parts = zip(segments, np.split(cells.times, edges), strict=True)
        return np.concatenate(
            [np.interp(at, pooled.times[s.start : s.end], s.fitted) for s, at in parts]
        )

    def changes(self, series: Series) -> list[Change]:
        """`series` has the rows themselves."""
        points, (segments, long_run, _) = self._search.points, self.model
        prominence, times, found = Prominence(points, segments, long_run), self._pooled.times, []
        last_rows = np.append(self._pooled.rows[1:], series.rows[-1] + 1) - 1
        bounds = self._cells.means.min(), self._cells.means.max()
        ends = [each.end for each in self._sure.segments]
        for before, after in pairwise(segments):
            edge = after.start
            old = _Line.through(times[edge - 2 : edge], before.fitted[-2:])
            new = _Line.through(times[edge : edge + 2], after.fitted[:2])
            near = min(_NEAR, edge - before.start - 1, after.end - edge - 1)
            first = self._likeliest_start(series, edge, near, old, new)
            statistic, threshold = self._search.evidence(self._sure, ends.index(edge))
            gains = (
                points.weights[edge : after.end]
                * (after.fitted - old.at(times[edge : after.end])) ** 2
            )
            plain = min(
                edge + np.searchsorted(gains.cumsum(), 2 * threshold * long_run), after.end - 1
            )
            row, at = int(series.rows[first]), series.times[first]
            levels = np.clip([old.at(at), new.at(at)], *bounds)
            figures = (*levels, old.slope, new.slope, statistic, threshold)
            is_step = bool(prominence.is_step(before, after))
            found.append(
                Change(row, max(row, int(last_rows[plain])), is_step, *map(_rounded, figures))
            )
        return found

    def _likeliest_start(self, series: Series, edge: int, near: int, old: _Line, new: _Line) -> int:
        """Among the entries of `series` within `near` points of the edge."""
        near *= len(self._pooled.rows) < len(series.rows)
        low, high = np.searchsorted(series.rows, self._pooled.rows[[edge - near, edge + near]])
        own = series.taken(slice(low, high))
        cell = np.searchsorted(self._cells.rows, own.rows, "right") - 1
        own = Cycle(self.cycle.factor[cell], self.cycle.offset[cell], 0).removed_from(own)
        misses = [(own.means - line.at(own.times)) ** 2 for line in (new, old)]
        gains = np.append(0, (self._is_open[cell] * own.trials * (misses[0] - misses[1])).cumsum())
        return high - int(gains[::-1].argmax())


def _rounded(figure: Any) -> float:
    """So that a rate of 1 is not 1.0000000000000002."""
    return float(f"{figure:.13g}")


def _fits_better(weights: Any, points: Points, model: Model) -> bool:
    """Than the points' own. Where a series wanders, its steps say little of how far."""
    squares = (points.y - np.concatenate([each.fitted for each in model.segments])) ** 2
    own, other = (
        np.log(np.mean(w * squares) + 1e-12) - np.log(w).mean() for w in (points.weights, weights)
    )
    return bool(other < own)


class _Line(NamedTuple):
    time: float
    value: float
    slope: float

    @classmethod
    def through(cls, times: Any, values: Any) -> _Line:
        return cls(times[0], values[0], (values[1] - values[0]) / (times[1] - times[0]))

    def at(self, times: Any) -> Any:
        return self.value + self.slope * (times - self.time)
