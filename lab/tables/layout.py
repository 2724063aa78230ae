"""Where a table begins and ends in a delimited file, among titles, comments and other tables."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from .spelling import is_figure, is_no_data

# A campaign may be named "#1". Database shells draw rules such as -----+-----.
COMMENT = r"^(#([\s#=-]|$)|\+?-{3,}\+)"
LONGEST_ROW = 1 << 30
_SEPARATORS = ",;\t|"
_TITLE_LINES, _SEARCHED_LINES = 100, 200_000
_ROWS_OF_A_TABLE = 3  # with fewer rows of figures below it, a line may be a title
_REMEMBERED_ROWS = 1000


class UnclosedQuote(Exception):
    def __init__(self, line: int) -> None:
        self.line = line


class Row(NamedTuple):
    line: int  # its last one
    cells: list[str]
    text: str


@dataclass(frozen=True)
class Header:
    separator: str
    names: list[str]
    line: int
    rows_above: int


def key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())


def rows_of(path: Path, separator: str, lines: int | None = None) -> Iterator[Row]:
    csv.field_size_limit(LONGEST_ROW)
    taken: list[str] = []

    def remembering(file: Iterable[str]) -> Iterator[str]:
        for line in islice(file, lines):
            taken.append(line)
            yield line
        if taken and lines is None:
            raise UnclosedQuote(reader.line_num - len(taken) + 1)

    with path.open(encoding="utf-8-sig") as file:
        reader = csv.reader(remembering(file), delimiter=separator, skipinitialspace=True)
        for cells in reader:
            yield Row(reader.line_num, cells, "".join(taken))
            taken.clear()


def find_header(path: Path, wanted: Iterable[str]) -> Header:
    """That of the first table with all the wanted columns, or else of the one with most."""
    keys = set(map(key, wanted))
    with path.open(encoding="utf-8-sig") as file:
        declared = re.fullmatch(r'"?sep=([^"\s]|\t)"?\s*', file.readline(), re.IGNORECASE)
    separators = declared[1] if declared else _SEPARATORS

    def search(lines: int) -> tuple[tuple[int, int, int], Header]:
        found = (_best_header(path, separator, keys, lines) for separator in separators)
        return max(found, key=lambda each: each[0])

    merit, header = search(_TITLE_LINES)
    return header if merit[0] == len(keys) else search(_SEARCHED_LINES)[1]


def _best_header(
    path: Path, separator: str, keys: set[str], lines: int
) -> tuple[tuple[int, int, int], Header]:
    """The first of the fullest rows that name the wanted columns. Titles are narrower."""
    best, header, rows_below = (-1, 0, 0), Header(separator, [], 0, 0), 0
    spelt = (r"[\s_-]*".join(map(re.escape, each)) for each in keys)
    mentions_a_key = re.compile("|".join(spelt)).search
    for place, (line, cells, text) in enumerate(rows_of(path, separator, lines)):
        if line > _TITLE_LINES and best[0] < len(keys) and not mentions_a_key(text.casefold()):
            continue
        worded = sum(bool(re.search(r"[^\W\d_]", cell)) for cell in cells)
        named = len(keys.intersection(map(key, cells)))
        if (merit := (named, worded * bool(named or not re.match(COMMENT, text)), -line)) > best:
            # With one column, a comma in a cell is a decimal comma.
            header = Header("\t" if len(cells) == 1 else separator, cells, line, place)
            best, rows_below = merit, 0
        elif best[0] == len(keys) and len(cells) == len(header.names) > 1:
            rows_below += any(map(is_figure, cells))
            if rows_below == _ROWS_OF_A_TABLE:
                break
    return best, header


class Kind(Enum):
    DATA = auto()
    WORDS = auto()  # a header, or a row whose figures are faulty
    TEXT = auto()  # blank, or a single cell such as a title
    COMMENT = auto()


class Body:
    """The rows of the table under a header, without the lines that are no part of it."""

    def __init__(self, path: Path, header: Header) -> None:
        self._path, self._header = path, header
        self._keys = [key(name) for name in header.names if name.strip()]
        self.left_out = Counter[str]()  # by kind of line
        self.next_table: int | None = None  # its line

    def every_row(self) -> Iterator[Row]:
        """To the end of the file, as DuckDB reads it."""
        return (row for row in self._below_header() if row.cells)

    def __iter__(self) -> Iterator[Row]:
        self.left_out.clear()
        above: list[list[str]] = []
        undecided: list[Row] = []  # they are titles or a footer, unless more data follows
        after_gap = False
        for row in self._below_header():
            kind = self._kind_of(row)
            if kind is Kind.COMMENT:
                self.left_out["comment or ruled line"] += 1
                after_gap = True
            elif kind is Kind.WORDS and not after_gap and self._repeats_header(row.cells):
                self.left_out["repeated header"] += 1
            elif kind is Kind.WORDS and above and self._begins_table(row.cells, above, after_gap):
                self.next_table = row.line
                return
            elif kind is Kind.TEXT:
                undecided += [row] if row.cells else []
                after_gap = True
            else:
                yield from undecided
                yield row
                undecided, after_gap = [], False
                if len(above) < _REMEMBERED_ROWS:
                    above.append(row.cells)
        self.left_out["footer line"] += sum(any(row.cells) for row in undecided)

    def _below_header(self) -> Iterator[Row]:
        rows = rows_of(self._path, self._header.separator)
        return islice(rows, self._header.rows_above + 1, None)

    def _kind_of(self, row: Row) -> Kind:
        if row.text[0] in "#+-" and re.match(COMMENT, row.text):
            is_full = len(row.cells) == len(self._header.names)
            return Kind.DATA if is_full and any(map(is_figure, row.cells[1:])) else Kind.COMMENT
        filled = list(filter(str.strip, row.cells))
        if len(filled) == 1 < len(self._keys) and re.search(r"[^\W\d_]", filled[0]):
            return Kind.TEXT
        if any(map(str.isdigit, filled)) or any(map(is_figure, filled)):
            return Kind.DATA
        return Kind.WORDS if filled else Kind.TEXT

    def _repeats_header(self, cells: list[str]) -> bool:
        names = (cell.lstrip("\ufeff").strip('"') for cell in cells if cell.strip())
        return list(map(key, names)) == self._keys

    def _begins_table(self, cells: list[str], above: list[list[str]], after_gap: bool) -> bool:
        """Whether a row of words is a header, and not a row whose figures are faulty."""
        names = {place: cell for place, cell in enumerate(cells) if not is_no_data(cell)}
        if not names:
            return False
        if any(key(name) in self._keys for name in names.values()) and len(names) > 1:
            return True
        if not after_gap:
            return False
        over = [(row[place], names[place]) for row in above for place in names if place < len(row)]
        return all(cell != name for cell, name in over) and any(is_figure(cell) for cell, _ in over)
