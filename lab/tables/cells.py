"""Reading a column of cells into an array, in one pass that also finds the faulty ones."""

from collections.abc import Sequence

import numpy as np

from .files import BadRow, TableFile
from .spelling import EMPTY, NO_DATA
from .sql import identifier, literal, trimmed

# What stands for a cell that has no value. One that says "no data", such as `--`, is NaN.
BLANK, UNREADABLE = -np.inf, np.inf
FIRST_ROWS = 2048  # on which a way of reading is tried before all rows are read


def convert(table: TableFile, role: str, reading: str, rows: int | None = None) -> np.ndarray:
    """`reading` is SQL that is NULL for a cell that it cannot read."""
    source = "cells" if rows is None else f"(FROM cells LIMIT {rows})"
    # `coalesce` looks at its second part only for the few cells that the reading has left.
    column = table.array(f"""
        SELECT coalesce(({reading})::DOUBLE, CASE
            WHEN {identifier(role)} IS NULL THEN NULL
            WHEN regexp_full_match({trimmed(role)}, {literal(EMPTY)}) THEN NULL
            WHEN regexp_full_match({trimmed(role)}, {literal(NO_DATA)}) THEN 'nan'::DOUBLE
            ELSE '{UNREADABLE}'::DOUBLE
        END) FROM {source}""")
    values = np.asarray(column)
    values[values == BLANK] = UNREADABLE  # the cell says "-inf"
    if (is_null := getattr(column, "mask", None)) is not None:
        values[is_null] = BLANK
    return values


def first_unreadable(values: np.ndarray, needed: np.ndarray) -> int | None:
    faulty = (values == UNREADABLE) & needed[: len(values)]
    return int(faulty.argmax()) if faulty.any() else None


def attempt(table: TableFile, role: str, reading: str, needed: np.ndarray) -> np.ndarray | int:
    """The column, or the first needed row that cannot be read this way."""
    values = convert(table, role, reading, FIRST_ROWS)
    if first_unreadable(values, needed) is None and len(values) == FIRST_ROWS:
        values = convert(table, role, reading)
    row = first_unreadable(values, needed)
    return values if row is None else row


def only_reading(
    table: TableFile,
    role: str,
    attempts: Sequence[np.ndarray | int],
    needed: np.ndarray,
    what: str,
    options: Sequence[str],
) -> np.ndarray:
    """That of the attempts that read the whole column, if they agree. `options` would settle it."""
    sound = [each for each in attempts if not isinstance(each, int)]
    if not sound:
        row = max(each for each in attempts if isinstance(each, int))
        raise BadRow(row, f"{_quoted(table, role, row)} is not {what} like those above it")
    for other in sound[1:]:
        for row in np.flatnonzero(needed & np.isfinite(other) & (other != sound[0]))[:1]:
            fix = " or ".join(f"`{option}`" for option in options)
            raise BadRow(int(row), f"{_quoted(table, role, row)} is ambiguous; pass {fix}")
    return sound[0]


def _quoted(table: TableFile, role: str, row: int) -> str:
    _, cell = table.first(f"rowid = {row}", trimmed(role)) or (row, "")
    return f"{cell[:80]!r} in column {table.columns[role]!r}"
