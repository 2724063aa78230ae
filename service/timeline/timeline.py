"""A timeline's interface for Python."""

from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from ...kernels import storage
from ...kernels.storage import StoredTable
from ...kernels.tables import grown, table
from .step import COLUMNS, Axis, Cell, Column, TimelineTables

_FIRST_COLUMNS = 5

#: For kernels, where no timeline is kept.
NO_TIMELINE = TimelineTables(table(Axis, 0), table(Column, 0), table(Cell, 0, 0))


class StoredTimeline(Struct, array_like=True, gc=False):
    axis: StoredTable
    columns: StoredTable
    cells: StoredTable


class Past(NamedTuple):
    """Columns in order of time. A cell's field has a row for each, and an entry for each stream."""

    first: Any
    last: Any
    trials: Any
    total: Any
    expected: Any
    latest: Any


class Timeline:
    __slots__ = ("tables",)

    def __init__(self, stored: StoredTimeline | None, streams: int) -> None:
        self.tables: Any = NO_TIMELINE._replace(axis=table(Axis, 1))
        if stored:
            self.tables = TimelineTables(
                storage.load(Axis, stored.axis),
                storage.load(Column, stored.columns),
                storage.load(Cell, stored.cells),
            )
        self.grow(streams)

    def store(self) -> StoredTimeline:
        return StoredTimeline(*map(storage.store, self.tables))

    @property
    def nbytes(self) -> int:
        return self.tables.columns.nbytes + self.tables.cells.nbytes

    def times(self) -> tuple[Any, Any]:
        """Each column's first and last."""
        return self._used()["first"].copy(), self._used()["last"].copy()

    def trials_before(self, column: int) -> float:
        """Of all streams."""
        return float(self.tables.cells["trials"][self._used()["row"][:column]].sum())

    def grow(self, streams: int) -> None:
        """It also gains columns, if it has none to spare."""
        axis, columns, cells = self.tables
        length = len(columns)
        if axis["used"][0] == length:
            length = min(COLUMNS, 2 * length or _FIRST_COLUMNS)
        if (length, streams) != cells.shape:
            longer = grown(Column, columns, length)
            longer["row"][len(columns) :] = range(len(columns), length)
            wider = grown(Cell, table(Cell, 0, streams), length)
            _numbers(wider)[: len(cells), : cells.shape[1]] = _numbers(cells)
            self.tables = TimelineTables(axis, longer, wider)

    def clear(self, stream: int) -> None:
        self.tables.cells[:, stream] = Cell.defaults

    def pin(self, ts: float) -> None:
        """Keep what came before this time apart from what came after it."""
        columns, axis = self._used(), self.tables.axis
        place = np.searchsorted(columns["last"], ts)
        straddles = place < len(columns) and columns["first"][place] < ts
        for index in range(place, min(len(columns), place + 1 + straddles)):
            axis["pins"] += 1
            columns["pin"][index] = axis["pins"][0]

    def read(self, streams: Any) -> Past:
        """Of these slots."""
        columns = self._used()
        cells = self.tables.cells[np.ix_(columns["row"], np.asarray(streams, int))]
        fields = (cells[name] for name in Past._fields[2:])
        return Past(*self.times(), *fields)

    def _used(self) -> Any:
        return self.tables.columns[: self.tables.axis["used"][0]]


def _numbers(cells: Any) -> Any:
    """The same memory, which numpy copies much faster like this."""
    return np.ndarray((*cells.shape, cells.itemsize // 8), float, cells)
