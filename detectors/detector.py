"""What all detectors share: checked input, and alarms as values."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from . import step
from .jit import Direct, table
from .spec import MAX_TRIALS, check_sum
from .state import Point, new_test

_ONE_EACH = np.empty(0)
_observe = Direct(step.observe_one)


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
    def latest(cls, test: Any) -> "Alarm":
        at, change, before, after, statistic, threshold, *_ = test["found"].item()
        return cls(round(at), round(change), before, after, statistic, threshold)


class Detector:
    """A change test on one stream. It restarts itself after each alarm."""

    low: ClassVar[float] = 0.0
    high: ClassVar[float] = 1.0

    def __init__(self, points: int, **settings: float) -> None:
        self.settings = settings
        self.points = table(Point, points)
        self.reset()

    def update(self, value: float, trials: int = 1) -> Alarm | None:
        """Observe one value, or the sum of `trials` values."""
        plain = type(value) is float or type(value) is int
        if not (plain and trials == 1 and self.low <= value <= self.high):
            value, _ = check_sum("value", value, trials, self.low, self.high)
        if _observe.run(self.tests, self.points, value, trials):
            return Alarm.latest(self.tests[0])
        return None

    def scan(self, values: ArrayLike, trials: ArrayLike | None = None) -> list[Alarm]:
        """Observe many values, or many sums. One bad value refuses them all."""
        totals = _as_floats("values", values)
        counts = _ONE_EACH if trials is None else _as_floats("trials", trials)
        self._check_all(totals, None if trials is None else counts)
        alarms, at = [], -1
        while (
            at := step.observe_until_alarm(self.tests, self.points, totals, counts, at + 1)
        ) >= 0:
            alarms.append(Alarm.latest(self.tests[0]))
        return alarms

    @property
    def statistic(self) -> float:
        """The test's statistic now."""
        return step.statistic(self.tests, self.points)

    def reset(self) -> None:
        """Start again, as a new detector would."""
        self.tests = new_test(self.settings)

    def points_within(self, budget: int) -> int:
        """How many points the test takes where room is short."""
        return min(budget, len(self.points))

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
