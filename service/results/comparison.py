"""A comparison's interface for Python. It owns the tables, grows them, and stores them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec import Struct

from ...kernels import storage
from ...kernels.jit import Direct, kernel
from ...kernels.keyed_log import KeyedLog, Segment, Span
from ...kernels.storage import StoredTable
from ...kernels.tables import grown, table
from . import estimate, periods, step
from .estimate import Estimate
from .state import Assignment, ComparisonTables, Pair, Shared, Size, Start, UnitSums

_NO_STARTS, _NO_SIZES = table(Start, 0), table(Size, 0, 0)
#: For an experiment that has no use for a comparison. Its tables stay empty, so all share them.
NO_COMPARISON: Any = ComparisonTables(
    table(Shared, 1), table(Pair, 0), _NO_STARTS, _NO_SIZES, KeyedLog(UnitSums).tables
)


class StoredComparison(Struct):
    shared: StoredTable
    pairs: StoredTable
    starts: StoredTable | None = None
    sizes: StoredTable | None = None
    units: StoredTable | None = None  # the bounds of that log, which is stored in segments


class Comparison:
    """Any method that takes no trial may replace `tables`."""

    __slots__ = ("tables", "units")

    def __init__(self, arms: int, control: int = 0, is_per_trial: bool = False) -> None:
        self.tables = NO_COMPARISON._replace(shared=table(Shared, 1), pairs=table(Pair, arms))
        self.tables.shared["control"], self.tables.shared["is_per_trial"] = control, is_per_trial
        self.units: KeyedLog | None = None  # made for the first

    @classmethod
    def load(cls, stored: StoredComparison, read: Callable[[int], Segment]) -> Comparison:
        self = cls.__new__(cls)
        shared, pairs = storage.load(Shared, stored.shared), storage.load(Pair, stored.pairs)
        self.tables, self.units = NO_COMPARISON._replace(shared=shared, pairs=pairs), None
        if stored.starts and stored.sizes:
            self._keep(storage.load(Start, stored.starts), storage.load(Size, stored.sizes))
        if stored.units:
            self.units = KeyedLog(UnitSums)
            self.units.load(storage.load(Span, stored.units), read)
            self.expect_units()
        return self

    def store(self) -> StoredComparison:
        shared, pairs, starts, sizes, units = self.tables
        stored = StoredComparison(storage.store(shared), storage.store(pairs))
        if len(starts):
            used = self._rows_in_use
            stored.starts, stored.sizes = storage.store(starts[:used]), storage.store(sizes[:used])
        if self.units:
            stored.units = storage.store(units.bounds)
        return stored

    @property
    def nbytes(self) -> int:
        return self.tables.pairs.nbytes + self.tables.starts.nbytes + self.tables.sizes.nbytes

    def expect_units(self) -> None:
        self.units = self.units or KeyedLog(UnitSums)
        self.units.make_room(step.ROOM)
        self.tables = self.tables._replace(units=self.units.tables)

    def expect_late_rewards(self, are_expected: bool) -> None:
        """They need the weights of the past periods."""
        if not are_expected:
            self.tables = self.tables._replace(starts=_NO_STARTS, sizes=_NO_SIZES)
        elif not len(self.tables.starts):
            self._forget_periods()

    def make_room(self, oldest_trial: int = 0) -> None:
        """No more rewards will come for trials before the oldest."""
        if self.units:
            self.expect_units()
        _, _, starts, sizes, _ = self.tables
        if 0 < len(starts) <= (used := self._rows_in_use):
            first = _first_needed.run(self.tables, oldest_trial)
            self.tables.shared["oldest"] += first
            self._keep(starts[first:used], sizes[first:used])

    def grow(self, arms: int) -> None:
        _, pairs, starts, sizes, _ = self.tables
        if arms > len(pairs):
            self.tables = self.tables._replace(pairs=grown(Pair, pairs, arms))
            if len(starts):
                self._keep(starts[: self._rows_in_use], sizes[: self._rows_in_use])

    def set_control(self, arm: int) -> None:
        """The past periods were weighted for the old one, so only the current period stays."""
        shared, pairs, starts, *_ = self.tables
        if arm != shared["control"][0]:
            shared["control"], shared["since"] = arm, shared["period"]["first_ts"]
            shared["trials"] = shared["units"] = 0
            shared["first_period"] = shared["period"]["number"]
            shared["period"]["new_units"] = shared["period"]["subjects"]
            pairs["own"] = pairs["control"] = pairs["trials"] = 0
            if len(starts):
                self._forget_periods()

    def clear(self, arm: int) -> None:
        """Forget an arm that is not the control."""
        if self.tables.pairs["current"]["subjects"][arm]:
            _end_period.run(self.tables)
            self.make_room()
        self.tables.pairs[arm] = Pair.defaults
        self.tables.sizes[:, arm : arm + 1] = 0

    def add_trial(self, number: int, arm: int, unit: int, design: int, ts: float) -> None:
        """One whose rewards are yet to be credited."""
        if _add_trial.run(self.tables, number, arm, unit, design, ts):
            self.make_room()

    def credit(self, trial: Assignment, value: float, is_max: bool) -> bool:
        """False if the trial is not compared."""
        is_counted, is_full = _credit.run(self.tables, *trial, value, is_max)
        if is_full:
            self.make_room()
        return is_counted

    def estimates(self, arms: int, alpha: float) -> Any:
        """A row for each slot, with the fields of `Estimate`. `arms` of the slots are in use."""
        rows = np.empty((len(self.tables.pairs), len(Estimate._fields)))
        _estimate_all.run(self.tables, arms, alpha, rows)
        return rows

    @property
    def since(self) -> float:
        """The time of its first trial."""
        return self.tables.shared["since"].item()

    @property
    def current_subjects(self) -> list[float]:
        return self.tables.pairs["current"]["subjects"].tolist()

    @property
    def trials(self) -> float:
        return (self.tables.shared["trials"] + self.tables.shared["period"]["trials"]).item()

    @property
    def _rows_in_use(self) -> int:
        return (self.tables.shared["period"]["number"] - self.tables.shared["oldest"]).item()

    def _forget_periods(self) -> None:
        self.tables.shared["oldest"] = self.tables.shared["period"]["number"]
        self._keep(_NO_STARTS, _NO_SIZES)

    def _keep(self, starts: Any, sizes: Any) -> None:
        """These past periods, with room for more."""
        rows = len(starts) * 5 // 4 + 8
        wider = table(Size, rows, len(self.tables.pairs))
        wider[: len(sizes), : sizes.shape[1]] = sizes
        self.tables = self.tables._replace(starts=grown(Start, starts, rows), sizes=wider)


@kernel
def _add_and_check(
    tables: ComparisonTables, number: int, arm: int, unit: int, design: int, ts: float
) -> bool:
    step.add_trials(tables, Assignment(number, arm, unit, design), ts, 1.0, 0.0, 0.0)
    return step.is_full(tables)


@kernel
def _credit_and_check(
    tables: ComparisonTables,
    number: int,
    arm: int,
    unit: int,
    design: int,
    value: float,
    is_max: bool,
) -> tuple[bool, bool]:
    is_counted = step.credit(tables, Assignment(number, arm, unit, design), value, is_max)
    return is_counted, step.is_full(tables)


@kernel
def _first_row_needed(tables: ComparisonTables, oldest_trial: int) -> int:
    return max(periods.first_kept(tables), periods.row_of(tables, oldest_trial))


_add_trial, _credit = Direct(_add_and_check), Direct(_credit_and_check)
_first_needed, _end_period = Direct(_first_row_needed), Direct(periods.end)
_estimate_all = Direct(estimate.estimate_all)
