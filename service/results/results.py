"""An experiment's comparisons: one for each metric, and one for the holdout's lift."""

import math
from collections.abc import Callable, Collection, Iterator
from functools import partial
from typing import Any
from urllib.parse import quote

from msgspec import Struct

from ...kernels.keyed_log import KeyedLog, Segment
from .comparison import NO_COMPARISON, Comparison, StoredComparison
from .effects import ALPHA, Lift, effect_of
from .estimate import Estimate
from .state import FIRST_SPLIT, HOLDOUT, MOVING, POLICY, SPLITS, UNCOMPARED

MAIN = "reward"  # the metric that the policy steers by

#: Gives a log's segment, from the log's name and the segment's number.
ReadSegment = Callable[[str, int], Segment]


class StoredResults(Struct):
    metrics: dict[str, StoredComparison] = {}
    lift: StoredComparison | None = None
    design: int = MOVING
    splits: int = 0
    has_units: bool = False


class Results:
    __slots__ = ("_splits", "design", "further", "has_units", "lift", "main")

    def __init__(self) -> None:
        self.main: Comparison | None = None  # a monitor may have none
        self.further: dict[str, Comparison] = {}
        self.lift: Comparison | None = None
        self.design, self._splits = MOVING, 0  # of the trials that come now
        self.has_units = False

    def load(self, stored: StoredResults, read: ReadSegment) -> None:
        for name, each in stored.metrics.items():
            self.further[name] = Comparison.load(each, partial(read, _log_name(name)))
        self.main = self.further.pop(MAIN, None)
        self.lift = stored.lift and Comparison.load(stored.lift, partial(read, "lift"))
        self.design, self._splits, self.has_units = stored.design, stored.splits, stored.has_units

    @property
    def metrics(self) -> dict[str, Comparison]:
        return {MAIN: self.main, **self.further} if self.main else {}

    def store(self) -> StoredResults:
        metrics = {name: each.store() for name, each in self.metrics.items()}
        lift = self.lift and self.lift.store()
        return StoredResults(metrics, lift, self.design, self._splits, self.has_units)

    def logs(self) -> Iterator[tuple[str, KeyedLog]]:
        """Those that are stored in segments, by name."""
        named = {_log_name(name): each for name, each in self.metrics.items()} | {"lift": self.lift}
        return ((name, each.units) for name, each in named.items() if each and each.units)

    @property
    def nbytes(self) -> int:
        return sum(each.nbytes for each in self.metrics.values())

    @property
    def tables(self) -> tuple[Any, Any]:
        """The main metric's and the lift's, for the engine's kernels."""
        return tuple(each.tables if each else NO_COMPARISON for each in (self.main, self.lift))  # pyright: ignore

    def compare(self, further: Collection[str], slots: int, control: int, is_late: bool) -> None:
        """Compare the main metric, whose rewards may be late, and these further ones."""
        self.main = self.main or Comparison(slots, control)
        self.further = {name: self.further.get(name) or Comparison(slots) for name in further}
        for name, each in self.metrics.items():
            each.grow(slots)
            each.set_control(control)
            each.expect_late_rewards(is_late or name != MAIN)
        for each in self.further.values():
            each.expect_units()  # a choice with no unit stands for one
        if self.has_units:
            self.expect_units()

    def drop(self, metrics: Collection[str]) -> None:
        self.further = {name: each for name, each in self.further.items() if name not in metrics}
        self.main = None if MAIN in metrics else self.main

    def restart_lift(self, is_measured: bool) -> None:
        self.lift = Comparison(2, HOLDOUT, is_per_trial=True) if is_measured else None
        if self.has_units:
            self.expect_units()

    def change_design(self, is_fixed: bool, is_compared: bool = True) -> None:
        """The trials from now on have other shares, which are fixed or may move."""
        self._splits += is_fixed
        design = FIRST_SPLIT + self._splits % SPLITS if is_fixed else MOVING
        self.design = design if is_compared else UNCOMPARED

    def expect_units(self) -> None:
        self.has_units = True
        for each in filter(None, (self.main, self.lift)):
            each.expect_units()

    def make_room(self, oldest_trial: int) -> None:
        """In the comparisons that kernels fill. No trial before the oldest can be corrected."""
        for each in filter(None, (self.main, self.lift)):
            each.make_room(oldest_trial)

    def add_visit(self, number: int, arm: int, unit: int, design: int, ts: float) -> None:
        """The further metrics count a trial as soon as it is served."""
        for each in self.further.values():
            each.add_trial(number, arm, unit, design, ts)

    def clear(self, arm: int) -> None:
        for each in self.metrics.values():
            each.clear(arm)

    def measured_lift(self, span: float) -> Lift | None:
        """None until both groups have trials. No difference can be larger than `span`."""
        if not self.lift:
            return None
        found = Estimate(*self.lift.estimates(2, ALPHA)[POLICY].tolist())
        effect, trials = effect_of(found, True), self.lift.current_subjects
        if effect.difference is None or not (effect.interval or math.isfinite(span)):
            return None
        low, high = effect.interval or (-span, span)
        return Lift(
            trials=int(trials[POLICY]),
            holdout_trials=int(trials[HOLDOUT]),
            rate=found.mean,
            holdout_rate=found.control_mean,
            difference=effect.difference,
            interval=(max(low, -span), min(high, span)),
            relative=effect.relative,
        )


def _log_name(metric: str) -> str:
    return f"sums-{quote(metric, safe='')}"
