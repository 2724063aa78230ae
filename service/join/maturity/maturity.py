"""Maturity's interface for Python. It owns the tables that the kernels of `step` work on."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from msgspec import Struct

from ....kernels import storage
from ....kernels.jit import Direct, kernel
from ....kernels.storage import StoredTable
from ....kernels.tables import grown, table
from . import delays, step
from .state import Arm, MaturityTables, Shared

#: For kernels, where there is no window.
NO_MATURITY: Any = MaturityTables(table(Shared, 0), table(Arm, 0))

_wait, _next_fit = Direct(step.wait), Direct(step.next_fit)


class StoredMaturity(Struct, array_like=True):
    shared: StoredTable
    arms: StoredTable


@Direct
@kernel
def _share_seen(maturity: MaturityTables, arm: int, window: float) -> float:
    cutoff = delays.place_of(step.cutoff(maturity, window))
    return delays.share_by(maturity.arms[arm].arrived, cutoff, delays.place_of(window))


@Direct
@kernel
def _fill_quantiles(
    maturity: MaturityTables, window: float, shares: tuple[float, float, float], quantiles: Any
) -> None:
    for index in range(len(quantiles)):
        arrived = maturity.arms[index - 1].arrived if index else maturity.shared[0].arrived
        is_known = index == 0 or maturity.arms[index - 1].rewards > 0
        for column, share in enumerate(shares):
            seconds = delays.quantile(arrived, share, window) if is_known else math.nan
            quantiles[index, column] = seconds


class Maturity:
    """Only an experiment with a window has one."""

    __slots__ = ("tables",)

    def __init__(self, stored: StoredMaturity | None = None) -> None:
        shared = storage.load(Shared, stored.shared) if stored else table(Shared, 1)
        arms = storage.load(Arm, stored.arms) if stored else NO_MATURITY.arms
        self.tables: Any = MaturityTables(shared, arms)

    def store(self) -> StoredMaturity:
        return StoredMaturity(*map(storage.store, self.tables))

    @property
    def nbytes(self) -> int:
        return sum(rows.nbytes for rows in self.tables)

    def grow(self, arms: int) -> None:
        if arms > len(self.tables.arms):
            self.tables = self.tables._replace(arms=grown(Arm, self.tables.arms, arms))

    def clear(self, arms: int | list[int]) -> None:
        """Forget their open trials, and their delays."""
        self.tables.arms[arms] = Arm.defaults

    def set_live(self, live: Sequence[bool]) -> None:
        self.tables.arms["is_retired"][: len(live)] = np.logical_not(live)

    def wait(self, window: float) -> float:
        """Seconds from a trial until the monitor sees it."""
        return _wait.run(self.tables, window)

    @property
    def now(self) -> float:
        return float(self.tables.shared["now"][0])

    @property
    def next_fit(self) -> float:
        return _next_fit.run(self.tables)

    def share_seen(self, arm: int, window: float) -> float:
        """Of the arm's reward, by the monitor."""
        return _share_seen.run(self.tables, arm, window) or 1.0

    def quantiles(self, window: float, shares: tuple[float, float, float]) -> list[list[float]]:
        """The delays by which these shares of the reward come, for all arms and then for each."""
        quantiles = np.empty((1 + len(self.tables.arms), len(shares)))
        _fill_quantiles.run(self.tables, window, shares, quantiles)
        return quantiles.tolist()
