"""A table's rows as observations in the order of time."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from ..detectors.spec import MAX_TRIALS
from ..service.errors import Problem
from . import cells
from .table_files import TableFile


@dataclass(frozen=True)
class Samples:
    table: TableFile
    rows: np.ndarray  # each one's place in the table
    values: np.ndarray
    trials: np.ndarray | None
    times: np.ndarray | None
    streams: np.ndarray  # indexes into `names`
    names: list[str]
    skipped: int

    def outside(self, low: float, high: float) -> np.ndarray:
        trials = 1 if self.trials is None else self.trials
        return np.flatnonzero((self.values < low * trials) | (self.values > high * trials))

    def written_times(self, rows: list[int]) -> dict[int, str]:
        query = (
            f"SELECT rowid, {cells.text('time')} FROM cells WHERE rowid IN (SELECT unnest($rows))"
        )
        return dict(self.table.db.execute(query, {"rows": rows}).fetchall()) if rows else {}


def read_samples(
    path: Path,
    name: str,
    wanted: dict[str, str | None],
    optional: dict[str, str],
    decimal: str | None,
    date_order: str | None,
) -> Samples:
    """The roles are `value`, `trials`, `time` and `stream`. A row with an empty one is skipped."""
    table = TableFile(path, name)
    table.load({role: column for role, column in wanted.items() if column}, optional)
    fields = {
        r: cells.numbers(table, r, decimal) for r in ("value", "trials") if r in table.columns
    }
    if "time" in table.columns:
        fields["time"] = cells.times(table, "time", date_order)
    names = [table.columns["value"]]
    if "stream" in table.columns:
        table.db.execute("CREATE TABLE written AS SELECT DISTINCT stream FROM cells")
        distinct = f"SELECT DISTINCT {cells.text('stream')} AS name FROM written"
        table.db.execute(
            f"CREATE TYPE name AS ENUM (FROM ({distinct}) WHERE name <> '' ORDER BY 1)"
        )
        names = table.db.execute("SELECT enum_range(NULL::name)").fetchall()[0][0]
        exact = "try_cast(stream::VARCHAR AS name)"
        fields["stream"] = f"enum_code(coalesce({exact}, try_cast({cells.text('stream')} AS name)))"
    selected = ", ".join(
        f"coalesce(({sql})::DOUBLE, 'nan') AS \"{role}\"" for role, sql in fields.items()
    )
    columns: dict[str, Any] = table.db.execute(f"SELECT {selected} FROM cells").fetchnumpy()

    usable = np.logical_and.reduce([~np.isnan(column) for column in columns.values()])
    if (trials := columns.get("trials")) is not None:
        usable &= (trials != 0) | (columns["value"] != 0)
        for row in np.flatnonzero(
            usable & ((trials < 1) | (trials > MAX_TRIALS) | (trials % 1 > 0))
        )[:1]:
            raise table.problem(row, f"trials must be a whole number from 1, not {trials[row]:g}")
    rows = np.flatnonzero(usable)
    if not len(rows):
        raise Problem(f"{name} has no row with all of: {', '.join(table.columns.values())}")
    if "time" in columns:
        rows = _in_time_order(rows, columns["time"])
    picked = {role: column[rows] for role, column in columns.items()}
    streams = (
        picked["stream"].astype(np.int32) if "stream" in picked else np.zeros(len(rows), np.int32)
    )
    skipped = len(usable) - len(rows)
    return Samples(
        table,
        rows,
        picked["value"],
        picked.get("trials"),
        picked.get("time"),
        streams,
        names,
        skipped,
    )


def _in_time_order(rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """A newest-first export is turned round first, so that rows with equal times are too."""
    steps = np.diff(times[rows])
    if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):
        rows = rows[::-1]
    return rows[np.argsort(times[rows], kind="stable")] if (steps < 0).any() else rows
