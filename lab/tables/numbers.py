"""Reading columns of numbers as people write them. The decimal mark is never guessed."""

from functools import cached_property

import numpy as np

from . import cells
from .files import TableFile
from .spelling import DRESSING, GROUPING, NUMBER, TRUTH_VALUES, marks_shown_by, marks_that_fit
from .sql import identifier, literal, trimmed

_OPTIONS = [f"--decimal {mark}" for mark in NUMBER]


class Numbers:
    """The columns of one file, since one may show the decimal mark that another leaves open."""

    def __init__(self, table: TableFile, decimal: str | None) -> None:
        self._table, self._decimal = table, decimal

    def read(self, role: str, needed: np.ndarray) -> np.ndarray:
        """Only the needed rows must be readable."""
        table = self._table
        plain = f"try_cast({identifier(role)} AS DOUBLE)"
        if table.type_of(role) != "VARCHAR":
            readings = [plain]
        elif self._expects_points(role) and not isinstance(
            values := cells.attempt(table, role, plain, needed), int
        ):
            return values
        else:
            readings = [self._reading(role, mark) for mark in self._marks(role)]
        attempts = [cells.attempt(table, role, reading, needed) for reading in readings]
        return cells.only_reading(table, role, attempts, needed, "a number", _OPTIONS)

    def _expects_points(self, role: str) -> bool:
        """Whether 1.234 is a fraction, if nothing in its own column says otherwise."""
        if self._decimal or len(self._marks_in_head) == 1:
            return (self._decimal or min(self._marks_in_head)) == "."
        # Trials are counts, and semicolons come with decimal commas.
        return role != "trials" and self._table.format.separator != ";"

    def _marks(self, role: str) -> list[str]:
        """Those that the column may have. It is ambiguous if they read it differently."""
        table, cell = self._table, identifier(role)
        if not table.is_text(role):
            return ["."]
        if self._decimal:
            return [self._decimal]
        if not table.first(_has_mark(role), "1"):
            return ["."]
        if mark := self._own_mark(role):
            return [mark]
        if len(self._marks_of_file) == 1:
            return list(self._marks_of_file)
        is_plain = self._expects_points(role) and not table.first(f"contains({cell}, ',')", "1")
        return ["."] if is_plain else list(NUMBER)

    def _own_mark(self, role: str) -> str | None:
        """That of the first cell that has only one reading."""
        fits = [
            f"regexp_full_match({identifier(role)}, {literal(each)})" for each in NUMBER.values()
        ]
        found = self._table.first(f"{_has_mark(role)} AND {' <> '.join(fits)}", identifier(role))
        return min(marks_that_fit(found[1])) if found else None

    @cached_property
    def _marks_in_head(self) -> set[str]:
        return marks_shown_by(self._table.format.head())

    @cached_property
    def _marks_of_file(self) -> set[str]:
        table = self._table
        if self._marks_in_head:
            return self._marks_in_head
        roles = [role for role in ("value", "trials") if role in table.columns]
        if shown := set(filter(None, map(self._own_mark, filter(table.is_text, roles)))):
            return shown
        if "trials" not in roles or not table.is_text("trials"):
            return set()
        # Trials are counts, so 25,668 is grouped. Only 25,000 is whole either way.
        grouped = table.first(
            r"regexp_matches(trials, '[.,]\d{3}') AND NOT regexp_matches(trials, '[.,]000')",
            "trials",
        )
        return {mark for mark in NUMBER if grouped and GROUPING[mark] in grouped[1]}

    def _reading(self, role: str, mark: str) -> str:
        """The quick ways come first. Each later one sees only the cells that they left."""
        cell = identifier(role)
        query = f"SELECT string_agg({cell}, '') FROM (FROM cells LIMIT {cells.FIRST_ROWS})"
        seen = self._table.db.execute(query).fetchall()[0][0] or ""
        usual = "".join(each for each in DRESSING + GROUPING[mark] if each in seen)
        bare = [
            _cast(cell, mark, usual),
            _cast(f"replace({cell}, '−', '-')", mark, DRESSING + GROUPING[mark]),
        ]
        dressed = (
            f"CASE WHEN regexp_full_match({cell}, {literal(NUMBER[mark])}) "
            f"THEN coalesce({', '.join(bare)}) / if(contains({cell}, '%'), 100, 1) END"
        )
        words = " ".join(f"WHEN '{word}' THEN {value}" for word, value in TRUTH_VALUES.items())
        plain = _cast(cell, mark, "")
        if mark != ".":
            plain = f"CASE WHEN NOT contains({cell}, '.') THEN {plain} END"
        ways = [dressed, plain] if usual else [plain, dressed]
        return f"coalesce({', '.join(ways)}, CASE lower({trimmed(role)}) {words} END)"


def _has_mark(role: str) -> str:
    return f"(contains({identifier(role)}, '.') OR contains({identifier(role)}, ','))"


def _cast(cell: str, mark: str, dropped: str) -> str:
    for character in dropped:
        cell = f"replace({cell}, {literal(character)}, '')"
    pointed = cell if mark == "." else f"replace({cell}, '{mark}', '.')"
    return f"try_cast({pointed} AS DOUBLE)"
