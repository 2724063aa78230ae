"""What repeats in a series: by the day, week and year if it has dates, and by any other period."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from .periods import likeliest_period
from .series import Series, quantile, window_sums

_DAY, _WEEK, _YEAR = 86400.0, 7 * 86400.0, 365.2425 * 86400.0
_SLOTS = {
    _DAY: (48, 24, 12, 6),
    _WEEK: (168, 42, 7),
    _YEAR: (48,),
}  # into which a period may be cut
_FEWEST_CYCLES = 1.9
_OTHER_PERIODS, _OTHER_SLOTS = 2, 48
# Unless it is a day or a week, a cycle of more entries and fewer repeats than these must be smooth.
_SHORT_PERIOD, _MANY_CYCLES = 32, 11.5
_HARMONICS = 3  # of a smooth cycle
_SLOT_PRICE = 2.5  # in deviance
_LEAST_REPEAT = 0.5  # the share of a cycle that both halves of the series must show
_TINY = 1e-300


class Cycle(NamedTuple):
    """For each entry of a series. A value is `level × factor + offset`."""

    factor: Any
    offset: Any
    figures: int  # that were fitted

    def removed_from(self, series: Series) -> Series:
        totals = series.totals - self.offset * series.trials
        return series._replace(totals=totals, trials=series.trials * self.factor)

    def then(self, other: Cycle) -> Cycle:
        offset = self.offset + self.factor * other.offset
        return Cycle(self.factor * other.factor, offset, self.figures + other.figures)


def find_cycles(series: Series, is_dated: bool, level: Any = None) -> Cycle:
    """`level` is the series' course without them. By default a running mean stands for it."""
    count, spacing = len(series.rows), quantile(np.diff(series.times))
    found = Cycle(np.ones(count), np.zeros(count), 0)
    for period, slots in _SLOTS.items() if is_dated else ():
        if 2 * spacing <= period <= np.ptp(series.times) / _FEWEST_CYCLES:
            # A quarter of a step keeps rounding from moving an entry across a slot's edge.
            fold = _Fold(found.removed_from(series), (series.times + spacing / 4) / period, level)
            entries = round(period / spacing)
            is_smooth = period == _YEAR and entries > _SHORT_PERIOD
            if own := fold.best({min(entries, each) for each in slots}, is_smooth):
                found = found.then(own)
    for _ in range(_OTHER_PERIODS):
        rest = found.removed_from(series)
        if not (period := likeliest_period(rest.means)):
            break
        fold = _Fold(rest, (np.arange(count) + 0.25) / period, level)
        is_smooth = period > _SHORT_PERIOD and count < _MANY_CYCLES * period
        if not (own := fold.best({min(_OTHER_SLOTS, math.ceil(period))}, is_smooth)):
            break
        found = found.then(own)
    return found


class _Fold:
    """A series' departures from its level, by their phase in one period."""

    def __init__(self, series: Series, turns: Any, level: Any) -> None:
        """`turns` is the time in periods."""
        if level is None:
            begins = (turns - 0.5).clip(turns[0], max(turns[0], turns[-1] - 1))
            starts, ends = np.searchsorted(turns, [begins, begins + 1 - 1e-9])
            totals, trials = (window_sums(each, starts, ends) for each in series[2:])
            level = totals / trials
        self._level, self._weights, self._phases = level, series.trials, turns % 1
        self._is_odd = (turns - turns[0]) % 2 >= 1
        self._misses = series.means - level
        self._may_scale = series.totals.min() >= 0 and level.min() >= 0

    def best(self, slots: set[int], is_smooth: bool = False) -> Cycle | None:
        """The form that explains most for its price, if any is worth it."""
        forms = [each for count in sorted(slots) for each in self._forms(count, is_smooth)]
        best = min([None, *forms], key=self._score)
        is_false = best and (not self._repeats(best) or (is_smooth and self._is_square(best)))
        return None if is_false else best

    def _forms(self, slots: int, is_smooth: bool) -> Iterator[Cycle]:
        """It adds to the level, or multiplies it."""
        slot, ones = (self._phases * slots).astype(int), np.ones(len(self._phases))
        for scale in (ones, self._level) if self._may_scale else (ones,):
            sizes = np.bincount(slot, self._weights * scale**2, slots)
            shape = np.bincount(slot, self._weights * scale * self._misses, slots) / (sizes + _TINY)
            shape -= sizes @ shape / (sizes.sum() + _TINY)  # so that the level is the mean
            own = _smoothed(shape, self._phases) if is_smooth else shape[slot]
            figures = 2 * _HARMONICS if is_smooth else int(np.count_nonzero(sizes))
            yield (
                Cycle(ones, own, figures)
                if scale is ones
                else Cycle((1 + own).clip(1e-3), 0 * own, figures)
            )

    def _swing(self, cycle: Cycle) -> Any:
        return self._level * (cycle.factor - 1) + cycle.offset

    def _squares(self, swing: Any) -> float:
        return self._weights @ (self._misses - swing) ** 2 + _TINY

    def _score(self, cycle: Cycle | None) -> float:
        count, figures = len(self._misses), cycle.figures if cycle else 0
        price = _SLOT_PRICE * figures * count / max(1, count - figures)
        return count * math.log(self._squares(self._swing(cycle) if cycle else 0)) + price

    def _repeats(self, cycle: Cycle) -> bool:
        """An incident on one day shapes the mean of all, but not both the odd and the even days."""
        swing = self._swing(cycle)
        seen, fitted = (
            np.bincount(self._is_odd, self._weights * swing * each, 2)
            for each in (self._misses, swing)
        )
        return bool((seen >= _LEAST_REPEAT * fitted).all())

    def _is_square(self, cycle: Cycle) -> bool:
        """Steps at even distances are changes, and no cycle. Two levels then fit about as well."""
        swing = self._swing(cycle)
        side = (swing > (swing.max() + swing.min()) / 2).astype(int)
        totals, sizes = (np.bincount(side, self._weights * each, 2) for each in (self._misses, 1))
        leeway = 1 + 1.5 * _SLOT_PRICE * cycle.figures / len(side)
        return self._squares((totals / (sizes + _TINY))[side]) < leeway * self._squares(swing)


def _smoothed(shape: Any, phases: Any) -> Any:
    """The first harmonics of the slots' means, at these phases."""
    waves = np.fft.rfft(shape)[: _HARMONICS + 1] / len(shape)
    turns = np.exp(2j * np.pi * (phases - 0.5 / len(shape)))
    return 2 * np.polyval(waves[::-1], turns).real - waves[0].real
