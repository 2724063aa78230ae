"""The column that tells streams apart, as names and each row's index into them."""

import numpy as np

from .cells import FIRST_ROWS
from .files import TableFile
from .sql import PADDING, literal

NO_NAME = ("", "--")
_CELL = "coalesce(stream::VARCHAR, '')"
_FEW = 12  # names, which are quicker to compare with one by one than to look up


def read_streams(table: TableFile) -> tuple[list[str], np.ndarray]:
    """The names are sorted. A row with no name has the index -1."""
    written, codes = _among_first_names(table) or _among_all_names(table)
    written = [name.strip(PADDING) for name in written]
    names = sorted(set(written).difference(NO_NAME))
    places = {name: place for place, name in enumerate(names)}
    return names, np.array([places.get(name, -1) for name in written], np.int32)[codes]


def without_unused(
    names: list[str], streams: np.ndarray, usable: np.ndarray
) -> tuple[list[str], np.ndarray]:
    is_used = np.zeros(len(names), bool)
    is_used[streams[usable]] = True
    if is_used.all():
        return names, streams
    places = is_used.cumsum(dtype=np.int32) - 1
    return [name for name, used in zip(names, is_used, strict=True) if used], places[streams]


def _among_first_names(table: TableFile) -> tuple[list[str], np.ndarray] | None:
    """None unless the first rows have a few names, and the others no more."""
    query = f"SELECT DISTINCT {_CELL} FROM (FROM cells LIMIT {FIRST_ROWS})"
    names = [name for (name,) in table.db.execute(query).fetchall()]
    if not 0 < len(names) <= _FEW or "" in names:
        return None
    cases = " ".join(
        f"WHEN stream::VARCHAR = {literal(name)} THEN {code}" for code, name in enumerate(names)
    )
    codes = table.array(f"SELECT (CASE {cases} ELSE {_FEW} END)::UTINYINT FROM cells")
    return (names, codes) if codes.max() < _FEW else None


def _among_all_names(table: TableFile) -> tuple[list[str], np.ndarray]:
    table.db.execute(f"CREATE OR REPLACE TYPE written AS ENUM (SELECT DISTINCT {_CELL} FROM cells)")
    [(names,)] = table.db.execute("SELECT enum_range(NULL::written)").fetchall()
    return names, table.array(f"SELECT enum_code({_CELL}::written) FROM cells")
