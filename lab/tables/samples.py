"""A table's rows as observations in the order of time."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from unicodedata import normalize

import numpy as np

from ...service.errors import UserError
from . import totals
from .cells import BLANK
from .files import BadRow, TableFile, counted
from .numbers import Numbers
from .sql import trimmed
from .streams import NO_NAME, read_streams, without_unused
from .times import read_times
lazy from ...detectors.spec import MAX_TRIALS, MIN_TRIALS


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
    encoding: str | None = None


@dataclass(frozen=True)
class Samples:
    table: TableFile
    rows: np.ndarray  # each one's place in the table
    values: np.ndarray
    trials: np.ndarray | None
    times: np.ndarray | None
    streams: np.ndarray  # indexes into `names`
    names: list[str]
    skipped: int  # rows with an empty cell or no trials
    units: np.ndarray | None  # a number for each, and 0 where the cell is empty
    metrics: dict[str, np.ndarray]  # by name; an empty cell is 0
    notes: list[str] = field(default_factory=list)  # for the user: what was left out or assumed

    def by_stream(self) -> Iterator[tuple[str, np.ndarray]]:
        """Each stream's name, and the indexes of its samples in the order of time."""
        if len(self.names) <= 8:  # a pass for each is quicker than sorting
            codes = self.streams.astype(np.uint8)
            members = (np.flatnonzero(codes == code) for code in range(len(self.names)))
        else:  # numpy sorts 16-bit keys in linear time
            codes = self.streams.astype(np.min_scalar_type(len(self.names)))
            ends = np.bincount(self.streams, minlength=len(self.names)).cumsum()
            members = np.split(np.argsort(codes, kind="stable"), ends[:-1])
        return zip(self.names, members, strict=True)

    def outside(self, low: float, high: float) -> np.ndarray:
        trials = 1 if self.trials is None else self.trials
        return np.flatnonzero((self.values < low * trials) | (self.values > high * trials))

    def written_times(self, rows: list[int]) -> dict[int, str]:
        if not rows or self.times is None:
            return {}
        listed = ", ".join(str(int(row)) for row in rows)
        query = f"SELECT rowid, {trimmed('time')} FROM cells WHERE rowid IN ({listed})"
        return dict(self.table.db.execute(query).fetchall())

    def lookalike_names(self) -> list[str]:
        """Two streams' names that differ only in letter case or in the form of a letter."""
        seen: dict[str, str] = {}
        for name in self.names:
            if (other := seen.setdefault(normalize("NFKC", name).casefold(), name)) != name:
                return [other, name]
        return []


def read_samples(path: Path, name: str, reading: Reading) -> Samples:
    """A row with an empty cell in a column that is read is skipped, unless that is a unit, a
    further metric, or a count beside its trials."""
    table = TableFile(path, name, reading.encoding)
    metrics = {f"metric{place}": metric for place, metric in enumerate(reading.metrics)}
    wanted = reading.wanted | {
        role: each for role, each in metrics.items() if reading.metrics[each]
    }
    defaults = reading.defaults | {role: [each] for role, each in metrics.items()}
    table.load({role: column for role, column in wanted.items() if column}, defaults)
    if reading.rates and "trials" not in table.columns:
        raise UserError("--rates needs --trials, the column that says of how many each is the mean")
    metrics = {role: metric for role, metric in metrics.items() if role in table.columns}
    while True:  # at most twice
        try:
            return _samples(table, reading, metrics)
        except BadRow as bad:
            if not table.reload_without(bad.row):
                raise table.error_at(bad.row, bad.why) from None


def _samples(table: TableFile, reading: Reading, metrics: dict[str, str]) -> Samples:
    numbers, rows_of_totals = Numbers(table, reading.decimal), totals.Totals(table)
    wide = table.first_odd_row("trim(extra) <> '' AND label.is_sure IS NOT TRUE")
    if wide is not None:
        raise BadRow(wide, "it has more cells than the header; quote those with separators")
    usable = ~rows_of_totals.found
    values = numbers.read("value", usable)
    trials, is_zero = None, np.zeros(len(values), bool)
    if "trials" in table.columns:
        trials = numbers.read("trials", usable)
        usable &= np.isfinite(trials)
        if not reading.rates or _are_shares(values):  # a blank mean latency is not 0
            is_zero = values == BLANK
            values[is_zero] = 0
    usable &= np.isfinite(values)
    names, streams = [table.columns["value"]], np.zeros(len(usable), np.int32)
    if "stream" in table.columns:
        names, streams = read_streams(table)
        usable &= streams >= 0
    times = None
    if "time" in table.columns:
        times = read_times(table, reading.date_order, usable)
        usable &= np.isfinite(times)
    amounts = [values] if trials is None else [trials] if reading.rates else [values, trials]
    rows_of_totals.add_those_that_sum(names, streams, amounts, usable)
    usable &= ~rows_of_totals.found
    if trials is not None:
        is_busy = (trials != 0) | (values != 0)
        values = _sums(table, values, trials, usable & is_busy, reading)
        usable &= reading.any_trials | is_busy
    rows = np.flatnonzero(usable)
    if not len(rows):
        listed = ", ".join(table.columns.values())
        why = f"{table.name} has no row with all of: {listed}."
        raise UserError(" ".join([why, *table.notes(), *rows_of_totals.notes()]))
    skipped = len(usable) - len(rows) - rows_of_totals.count()
    notes = [*table.notes(), *rows_of_totals.notes()]
    if skipped:
        no_trials = "" if trials is None else " or no trials"
        notes.append(f"Skipped {counted(skipped, 'row')} with an empty cell{no_trials}.")
    if zeros := int(np.count_nonzero(is_zero & usable)):
        notes.append(f"Took {counted(zeros, 'empty cell')} of {table.columns['value']!r} as 0.")

    # Millions of rows that are all usable and in order need no copy.
    picked = slice(None) if len(rows) == len(usable) else rows
    if times is not None and (order := _time_order(times[picked])) is not None:
        picked = rows = rows[order]
    if len(rows) < len(usable):
        names, streams = without_unused(names, streams, usable)
    further = {metric: numbers.read(role, usable)[picked] for role, metric in metrics.items()}
    return Samples(
        table,
        rows,
        values[picked],
        None if trials is None else trials[picked],
        None if times is None else times[picked],
        streams[picked],
        names,
        skipped,
        _units(table, picked),
        {metric: np.nan_to_num(column, neginf=0) for metric, column in further.items()},
        notes,
    )


def _units(table: TableFile, picked: np.ndarray | slice) -> np.ndarray | None:
    if "unit" not in table.columns:
        return None
    unit = trimmed("unit")  # 53 bits, which JSON's numbers hold
    number = f"if({unit} NOT IN {NO_NAME}, 1 + (hash({unit}) >> 11), 0)::BIGINT"
    units = table.array(f"SELECT {number} FROM cells")[picked]
    return units if np.ptp(units) > 0 else None  # else it may say "ms"


def _sums(
    table: TableFile, values: np.ndarray, trials: np.ndarray, usable: np.ndarray, reading: Reading
) -> np.ndarray:
    unfit, kind = (trials < MIN_TRIALS) | (trials > MAX_TRIALS), "a number above 0"
    if not reading.any_trials:
        unfit, kind = unfit | (trials != np.floor(trials)), "a whole number from 1"
    for row in np.flatnonzero(usable & unfit)[:1]:
        raise BadRow(int(row), f"trials must be {kind}, not {trials[row]:g}")
    if reading.rates:
        return np.multiply(values, trials, out=values, where=usable)
    if (
        reading.rates is None
        and look_like_rates(values[usable])
        and np.median(trials[usable]) >= 10
    ):
        column = table.columns["value"]
        raise UserError(f"{column!r} looks like rates; pass --rates, or --sums if it holds sums")
    return values


def _are_shares(values: np.ndarray) -> bool:
    return not (np.isfinite(values) & ((values < 0) | (values > 1))).any()


def look_like_rates(values: np.ndarray) -> bool:
    """None is outside [0, 1], and most that are not 0 are inside it."""
    inside = np.count_nonzero((values > 0) & (values < 1))
    return bool(2 * inside > np.count_nonzero(values) and values.min() >= 0 and values.max() <= 1)


def _time_order(times: np.ndarray) -> np.ndarray | None:
    """None if they are in order. A newest-first export is turned round first, so that rows with
    equal times are too."""
    falls = np.count_nonzero(times[1:] < times[:-1])
    if not falls:
        return None
    if falls > np.count_nonzero(times[1:] > times[:-1]):
        return len(times) - 1 - np.argsort(times[::-1], kind="stable")
    return np.argsort(times, kind="stable")
