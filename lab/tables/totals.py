"""Telling an export's totals rows from its data, by their labels or by their sums."""

import re
from collections.abc import Iterator

import numpy as np

from .files import TableFile, counted
from .labels import LABEL, MENTION

_LABELS_SHOWN = 3


class Totals:
    """At first, the rows whose label leaves no doubt."""

    def __init__(self, table: TableFile) -> None:
        self._table = table
        [(rows,)] = table.db.execute("SELECT count(*) FROM cells").fetchall()
        self.found = np.zeros(rows, bool)
        self.found[table.array("SELECT rowid FROM cells WHERE label.is_sure")] = True
        self._labels = self._labels_where("label.is_sure")

    def add_those_that_sum(
        self, names: list[str], streams: np.ndarray, amounts: np.ndarray, usable: np.ndarray
    ) -> None:
        """`amounts` is a column that a total would sum."""
        if not usable.any():
            return
        doubted = self._table.array("SELECT rowid FROM cells WHERE NOT label.is_sure")
        if _sum_the_others(doubted[usable[doubted]], amounts, usable):
            self.found[doubted] = True
            self._labels += self._labels_where("NOT label.is_sure")
            usable = usable & ~self.found
        if "stream" in self._table.columns:
            if codes := _streams_of_totals(names, streams, amounts, usable):
                self.found |= np.isin(streams, codes)
                self._labels += [names[code] for code in codes]
            return
        # Meta's totals row has no label, only blank cells where the other rows have names.
        for row in _outer_rows_that_sum(amounts, usable):
            self.found[row] = bool(self._table.first(f"rowid = {row} AND has_gap", "1"))

    def count(self) -> int:
        return int(np.count_nonzero(self.found))

    def notes(self) -> Iterator[str]:
        if count := self.count():
            shown = ", ".join(repr(label[:80]) for label in self._labels[:_LABELS_SHOWN])
            more = " and others" * (len(self._labels) > _LABELS_SHOWN)
            yield f"Skipped {counted(count, 'totals row')}{shown and f' ({shown}{more})'}."

    def _labels_where(self, condition: str) -> list[str]:
        query = f"SELECT DISTINCT trim(label.text) FROM cells WHERE {condition} ORDER BY 1"
        return [label for (label,) in self._table.db.execute(query).fetchall()]


def _sum_the_others(rows: np.ndarray, amounts: np.ndarray, usable: np.ndarray) -> bool:
    """A total has at least two parts. With one, the rows may be the equal arm of a test."""
    if not 0 < 3 * len(rows) <= np.count_nonzero(usable):
        return False
    total = amounts[rows].sum()
    return _agree(total, amounts.sum(where=usable) - total)


def _streams_of_totals(
    names: list[str], streams: np.ndarray, amounts: np.ndarray, usable: np.ndarray
) -> list[int]:
    """Those whose names say so. Where a campaign could have the name, the sums must agree."""
    suspects = [
        code
        for code, name in enumerate(names)
        if re.search(MENTION, name) or re.search(LABEL, name)
    ]
    if not suspects:
        return []
    rows = np.bincount(streams[usable], minlength=len(names))
    sums = np.bincount(streams[usable], amounts[usable], len(names))
    is_data = rows > 0
    codes = {name: code for code, name in enumerate(names)}

    def is_labelled(code: int) -> bool:
        return bool(re.search(LABEL, names[code])) and (rows[code] <= 1 or ":" in names[code])

    def is_subtotal(code: int) -> bool:
        part = codes.get(re.sub(MENTION, "", names[code]).strip(), code)
        return rows[code] == 1 < rows[part] and _agree(sums[code], sums[part])

    found = [code for code in suspects if is_labelled(code) or is_subtotal(code)]
    is_data[found] = False
    for code in filter(is_data.__getitem__, suspects):
        others = is_data & (np.arange(len(names)) != code)
        # Arms of a test may have equal sums, so one that only mentions a total must stand alone.
        is_plausible = re.search(LABEL, names[code]) or rows[code] == 1 < rows[others].sum()
        if is_plausible and _agree(sums[code], sums[others].sum()):
            found.append(code)
            is_data[code] = False
    return found


def _outer_rows_that_sum(amounts: np.ndarray, usable: np.ndarray) -> list[int]:
    """The first or the last usable row, if it equals the sum of the others."""
    ends = {int(usable.argmax()), len(usable) - 1 - int(usable[::-1].argmax())}
    whole = amounts.sum(where=usable)
    found = [row for row in ends if _agree(amounts[row], whole - amounts[row])]
    return found if found and np.count_nonzero(amounts[usable]) > 2 else []


def _agree(total: float, of_parts: float) -> bool:
    return bool(total and abs(total - of_parts) <= 1e-6 * abs(total))
