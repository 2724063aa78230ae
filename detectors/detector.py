"""A detector for Python programs: checked input, and alarms as values."""

from copy import copy
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from .interface import Algorithm, Detection
from .spec import MAX_TRIALS, check_sum


@dataclass(frozen=True, slots=True)
class Alarm:
    """A detected change. Positions count observations from the start of the stream."""

    at: int  #: observations seen when it fired
    change: int  #: observations before the change
    before: float  #: the mean from the last restart to the change
    after: float  #: the mean since the change
    statistic: float
    threshold: float

    @classmethod
    def of(cls, found: Detection) -> Alarm:
        figures = (found.before, found.after, found.statistic, found.threshold)
        return cls(round(found.at), round(found.change), *map(float, figures))


class Detector:
    """A change detector on one stream. It restarts itself after each alarm."""

    name: ClassVar[str]  #: in the catalogue
    algorithm: ClassVar[Algorithm]
    #: Whether a monitor allows for the time of day, and tells one arm's change from that of all.
    #: A detector that must stay as it was published turns this off.
    seasonal = True

    def __init__(self, splits: int, **settings: float) -> None:
        """It keeps a table of `splits` rows. `settings` are fields of its `Settings` record."""
        self.settings = settings
        self.splits = splits
        self.low, self.high = self.algorithm.family.low, self.algorithm.family.high
        self.reset()

    def update(self, value: float, trials: int = 1) -> Alarm | None:
        """Observe one value, or the sum of `trials` values."""
        plain = type(value) is float or type(value) is int
        if plain and trials == 1 and self.low <= value and value <= self.high:
            found = _banks().update.run(self.bank, value, 1.0)
        else:
            total, count = check_sum("value", value, trials, self.low, self.high)
            found = _banks().update.run(self.bank, total, count)
        return None if found is None else Alarm.of(found)

    def scan(self, values: ArrayLike, trials: ArrayLike | None = None) -> list[Alarm]:
        """Observe many values, or many sums. One bad value refuses them all."""
        totals = _as_floats("values", values)
        counts = None if trials is None else _as_floats("trials", trials)
        self._check_all(totals, counts)
        alarms, index = [], -1
        while result := _banks().next_alarm(self.bank, totals, counts, index + 1):
            index, found = result
            alarms.append(Alarm.of(found))
        return alarms

    @property
    def statistic(self) -> float:
        """The detector's statistic now."""
        return _banks().statistic(self.bank)

    def reset(self) -> None:
        """Start again, as a new detector would."""
        self.bank = _banks().new(self, 1, self.splits)

    def adjusted(self, **settings: float) -> Self:
        """A new detector like this one, but with these settings."""
        detector = copy(self)
        detector.settings = self.settings | settings
        detector.reset()
        return detector

    def splits_within(self, budget: int) -> int:
        """How many splits the detector keeps for each stream of a monitor, where room is short."""
        return min(budget, self.splits)

    def _check_all(self, totals: np.ndarray, counts: np.ndarray | None) -> None:
        if counts is None:
            if not totals.size or (self.low <= totals.min() and totals.max() <= self.high):
                return
            counts = np.ones_like(totals)
        if len(counts) != len(totals):
            raise ValueError(f"there are {len(totals)} values but {len(counts)} trials")
        good = (counts >= 1) & (counts <= MAX_TRIALS) & (counts == np.floor(counts))
        good &= (self.low <= totals / np.maximum(counts, 1)) & (totals <= self.high * counts)
        if not good.all():
            i = good.argmin()
            check_sum(f"values[{i}]", totals[i], counts[i].item(), self.low, self.high)


def _as_floats(name: str, values: Any) -> np.ndarray:
    array = np.asarray(values if hasattr(values, "__len__") else list(values))
    if array.ndim != 1 or array.dtype.kind not in "biufO":
        raise ValueError(f"{name} must be a flat sequence of numbers")
    return np.ascontiguousarray(array, dtype=float)


@cache
def _banks() -> Any:
    from . import bank  # it is built from the catalogue, which imports this module

    return bank
