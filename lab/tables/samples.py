"""A table's rows as observations in the order of time."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from unicodedata import normalize

import numpy as np

from ...detectors.spec import MAX_TRIALS, MIN_TRIALS
from ...service.errors import UserError
from . import cells
from .files import TableFile


@dataclass(frozen=True)
class Reading:
    """How to read a table. The roles of columns are `value`, `trials`, `time`, `stream` and
    `unit`."""

    wanted: dict[str, str | None]  # by role
    defaults: dict[str, list[str]]  # names that are taken if the table has them
    rates: bool | None = None  # whether values are means of their trials, and not sums
    decimal: str | None = None
    date_order: str | None = None

    any_trials: bool = False  # whether trials may be fractions, and rows of none are kept
    metrics: dict[str, bool] = field(default_factory=dict)  # columns, and whether each must exist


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
    units: np.ndarray | None  # a number for each, and 0 where the cell is empty
    metrics: dict[str, np.ndarray]  # by name; an empty cell is 0

    def outside(self, low: float, high: float) -> np.ndarray:
        trials = 1 if self.trials is None else self.trials
        return np.flatnonzero((self.values < low * trials) | (self.values > high * trials))

    def written_times(self, rows: list[int]) -> dict[int, str]:
        if not rows or self.times is None:
            return {}
        query = f"SELECT rowid, {cells.text('time')} FROM cells WHERE rowid IN (SELECT unnest($1))"
        return dict(self.table.db.execute(query, [rows]).fetchall())

    def lookalike_names(self) -> list[str]:
        """Two streams' names that differ only in letter case or in the form of a letter."""
        seen: dict[str, str] = {}
        for name in self.names:
            if (other := seen.setdefault(normalize("NFKC", name).casefold(), name)) != name:
                return [other, name]
        return []


def read_samples(path: Path, name: str, reading: Reading) -> Samples:
    """A row with an empty cell in a column that is read is skipped, unless that is a unit or a
    further metric."""
    table = TableFile(path, name)
    metrics = {f"metric{place}": metric for place, metric in enumerate(reading.metrics)}
    wanted = reading.wanted | {
        role: each for role, each in metrics.items() if reading.metrics[each]
    }
    defaults = reading.defaults | {role: [each] for role, each in metrics.items()}
    table.load({role: column for role, column in wanted.items() if column}, defaults)
    numeric = table.columns.keys() & {"value", "trials"}
    fields = {role: cells.numbers(table, role, reading.decimal) for role in sorted(numeric)}
    for role in sorted(table.columns.keys() & metrics.keys()):
        fields[role] = f"coalesce({cells.numbers(table, role, reading.decimal)}, 0)"
    if "unit" in table.columns:  # 53 bits, which a double holds
        fields["unit"] = (
            f"if({cells.text('unit')} <> '', 1 + (hash({cells.text('unit')}) >> 11), 0)"
        )
    if "time" in table.columns:
        fields["time"] = cells.times(table, "time", reading.date_order)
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
        is_idle = (trials == 0) & (columns["value"] == 0)
        columns["value"] = _sums(table, columns["value"], trials, usable & ~is_idle, reading)
        usable &= reading.any_trials | ~is_idle
    elif reading.rates:
        raise UserError("--rates needs --trials, the column that says of how many each is the mean")
    rows = np.flatnonzero(usable)
    if not len(rows):
        raise UserError(f"{name} has no row with all of: {', '.join(table.columns.values())}")
    if "time" in columns:
        rows = _in_time_order(rows, columns["time"])
    picked = {role: column[rows] for role, column in columns.items()}
    streams = (
        picked["stream"].astype(np.int32) if "stream" in picked else np.zeros(len(rows), np.int32)
    )
    has_units = "unit" in picked and np.ptp(picked["unit"]) > 0  # else it may say "ms"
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
        picked["unit"].astype(np.int64) if has_units else None,
        {metric: picked[role] for role, metric in metrics.items() if role in picked},
    )


def _sums(
    table: TableFile, values: np.ndarray, trials: np.ndarray, usable: np.ndarray, reading: Reading
) -> np.ndarray:
    rates, unfit, kind = (
        reading.rates,
        (trials < MIN_TRIALS) | (trials > MAX_TRIALS),
        "a number above 0",
    )
    if not reading.any_trials:
        unfit, kind = unfit | (trials % 1 > 0), "a whole number from 1"
    for row in np.flatnonzero(usable & unfit)[:1]:
        raise table.error_at(row, f"trials must be {kind}, not {trials[row]:g}")
    if rates is None and look_like_rates(values[usable]) and np.median(trials[usable]) >= 10:
        column = table.columns["value"]
        raise UserError(f"{column!r} looks like rates; pass --rates, or --sums if it holds sums")
    return values * trials if rates else values


def look_like_rates(values: np.ndarray) -> bool:
    """None is outside [0, 1], and most that are not 0 are inside it."""
    inside = np.count_nonzero((values > 0) & (values < 1))
    return bool(2 * inside > np.count_nonzero(values) and values.min() >= 0 and values.max() <= 1)


def _in_time_order(rows: np.ndarray, times: np.ndarray) -> np.ndarray:
    """A newest-first export is turned round first, so that rows with equal times are too."""
    steps = np.diff(times[rows])
    if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):
        rows = rows[::-1]
    return rows[np.argsort(times[rows], kind="stable")] if (steps < 0).any() else rows
