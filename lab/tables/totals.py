"""Telling an export's totals rows from its data, by their labels or by their sums."""

import re
from collections.abc import Iterator, Sequence

import numpy as np

from .files import TableFile, counted
from .labels import LABEL, MENTION

_LABELS_SHOWN = 3
_ROUNDING = 1e-4  # by which a total may differ from the sum of its rounded parts

type Amounts = Sequence[np.ndarray]  # the columns that a total would sum


class Totals:
    """At first, the rows whose label leaves no doubt."""

    def __init__(self, table: TableFile) -> None:
        self._table, self._labels, self._kept = table, set[str](), set[str]()
        [(rows,)] = table.db.execute("SELECT count(*) FROM cells").fetchall()
        self.found = np.zeros(rows, bool)
        # A label on many rows may be a campaign's name.
        is_sure = "label.is_sure OR label.is_first AND count(*) OVER (PARTITION BY label.text) = 1"
        table.db.execute(f"""
            CREATE OR REPLACE TABLE labelled AS
            SELECT place, trim(label.text) AS text, label.is_first, {is_sure} AS is_sure
            FROM odd_rows WHERE label.is_sure NOT NULL""")
        self.found[table.array("SELECT place FROM labelled WHERE is_sure")] = True
        self._labels |= self._labels_where("is_sure")

    def add_those_that_sum(
        self, names: list[str], streams: np.ndarray, amounts: Amounts, usable: np.ndarray
    ) -> None:
        if not usable.any():
            return
        doubted = self._table.array("SELECT place FROM labelled WHERE NOT is_sure")
        # A total has at least two parts. With one, it may be the equal arm of a test.
        is_few = 3 * len(busy := doubted[usable[doubted]]) <= np.count_nonzero(usable)
        if len(busy) and is_few and _sum_the_others(busy, amounts, usable):
            self.found[doubted] = True
            self._labels |= self._labels_where("NOT is_sure")
            usable = usable & ~self.found
        elif len(busy):
            self._kept |= self._labels_where("is_first AND NOT is_sure")
        if "stream" in self._table.columns:
            if totals := _streams_of_totals(names, streams, amounts, usable):
                self.found |= np.isin(streams, totals)
                self._labels |= {names[code] for code in totals}
            self._kept |= {name for name in names if re.search(LABEL, name)} - self._labels
        elif np.count_nonzero(usable) > 2:
            # Meta's totals row has no label, only blank cells where the other rows have names.
            for row in (usable.argmax(), len(usable) - 1 - usable[::-1].argmax()):
                has_gap = self._table.first(f"rowid = {row} AND has_gap", "1")
                if has_gap and _sum_the_others(np.array([row]), amounts, usable):
                    self.found[row] = np.count_nonzero(amounts[-1][usable]) > 2

    def count(self) -> int:
        return int(np.count_nonzero(self.found))

    def notes(self) -> Iterator[str]:
        if count := self.count():
            labels = f" ({_listed(self._labels)})" if self._labels else ""
            yield f"Skipped {counted(count, 'totals row')}{labels}."
        if self._kept:
            yield f"Took the rows of {_listed(self._kept)} as data: they do not sum the others."

    def _labels_where(self, condition: str) -> set[str]:
        query = f"SELECT DISTINCT text FROM labelled WHERE {condition}"
        return {label for (label,) in self._table.db.execute(query).fetchall()}


def _listed(labels: set[str]) -> str:
    shown = ", ".join(repr(label[:80]) for label in sorted(labels)[:_LABELS_SHOWN])
    return shown + " and others" * (len(labels) > _LABELS_SHOWN)


def _sum_the_others(rows: np.ndarray, amounts: Amounts, usable: np.ndarray) -> bool:
    total = np.array([column[rows].sum() for column in amounts])
    return _agree(total, np.array([column.sum(where=usable) for column in amounts]) - total)


def _streams_of_totals(
    names: list[str], streams: np.ndarray, amounts: Amounts, usable: np.ndarray
) -> list[int]:
    """Those whose names say so. Where a campaign could have the name, the sums must agree."""
    mentions_a_total = re.compile(f"{MENTION}|{LABEL}").search
    suspects = [code for code, name in enumerate(names) if mentions_a_total(name)]
    if not suspects:
        return []
    rows = np.bincount(streams[usable], minlength=len(names))
    sums = np.stack([np.bincount(streams[usable], each[usable], len(names)) for each in amounts], 1)
    codes = {name: code for code, name in enumerate(names)}

    def is_labelled(code: int) -> bool:
        return bool(re.search(LABEL, names[code])) and (rows[code] <= 1 or ":" in names[code])

    def is_subtotal(code: int) -> bool:
        part = codes.get(re.sub(MENTION, "", names[code]).strip(), code)
        return rows[code] == 1 < rows[part] and _agree(sums[code], sums[part])

    found = {code for code in suspects if is_labelled(code) or is_subtotal(code)}
    all_rows, all_sums = (np.delete(each, list(found), 0).sum(axis=0) for each in (rows, sums))
    for code in sorted(set(suspects) - found):
        # Arms of a test may have equal sums, so one that only mentions a total must stand alone.
        is_plausible = re.search(LABEL, names[code]) or rows[code] == 1 < all_rows - 1
        if is_plausible and _agree(sums[code], all_sums - sums[code]):
            return [*found, code]
    return list(found)


def _agree(total: np.ndarray, of_parts: np.ndarray) -> bool:
    return bool(total.any() and np.allclose(of_parts, total, rtol=_ROUNDING, atol=0))
