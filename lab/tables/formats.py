"""Parquet, JSON and delimited files as DuckDB should read them, with nothing left to its guessing.

Each format gives a table whose columns are named by their places: `c0`, `c1` and so on.
"""

import glob
from collections.abc import Iterable, Sequence
from itertools import islice, zip_longest
from pathlib import Path

import duckdb

from .layout import COMMENT, Body, find_header, key
from .sql import PADDING, literal

_HEAD_ROWS = 1000


def _file(path: Path) -> str:
    """DuckDB takes a path for a pattern, and a folder such as `campaign=all` for a column."""
    return f"{literal(glob.escape(str(path.absolute())))}, hive_partitioning = false"


def _named(places: Iterable[int]) -> str:
    return f"AS file({', '.join(f'c{place}' for place in places)})"


class Format:
    names: list[str]
    separator: str | None = None

    def source(self, places: Sequence[int]) -> str:
        """For a FROM clause. It has at least these columns, the most needed first."""
        raise NotImplementedError

    def head(self) -> list[Sequence[str]]:
        """The first cells of each column of text."""
        raise NotImplementedError

    def is_text(self, place: int) -> bool:
        """False where the format itself says that the column holds numbers or times."""
        return True

    def position(self, row: int) -> str:
        return f"row {row + 1}"


class Parquet(Format):
    def __init__(self, db: duckdb.DuckDBPyConnection, path: Path) -> None:
        self._db, self._source = db, f"read_parquet({_file(path)})"
        described = db.execute(f"DESCRIBE FROM {self._source}").fetchall()
        self.names, self._types = [row[0] for row in described], [row[1] for row in described]

    def source(self, places: Sequence[int]) -> str:
        return f"{self._source} {_named(range(len(self.names)))}"

    def head(self) -> list[Sequence[str]]:
        places = list(filter(self.is_text, range(len(self.names))))
        cells = ", ".join(f"coalesce(c{place}, '')" for place in places) or "''"
        query = f"SELECT {cells} FROM {self.source(places)} LIMIT {_HEAD_ROWS}"
        return list(zip(*self._db.execute(query).fetchall(), strict=True))

    def is_text(self, place: int) -> bool:
        return self._types[place] == "VARCHAR"


class Json(Format):
    """One object a line, or one array of them. Every value is read as the text that it has."""

    def __init__(self, db: duckdb.DuckDBPyConnection, path: Path, sought: Iterable[str]) -> None:
        self._file = f"{_file(path)}, format = 'auto'"
        objects = f"read_json_objects({self._file})"
        entries = "json_keys(json), json_type(json, '$.*'), json_extract_string(json, '$.*')"
        first = db.execute(f"SELECT {entries} FROM {objects} LIMIT {_HEAD_ROWS}").fetchall()
        self._texts: dict[str, list[str]] = {}  # by key, in the first rows
        self._typed = set[str]()  # keys that have another kind of value there
        for row in first:
            for name, kind, value in zip(*(each or () for each in row), strict=False):
                texts = self._texts.setdefault(name, [])
                if kind == "VARCHAR":
                    texts.append(value)
                elif kind != "NULL":
                    self._typed.add(name)
        if len(first) == _HEAD_ROWS and set(map(key, sought)) - set(map(key, self._texts)):
            query = f"SELECT DISTINCT unnest(json_keys(json)) FROM {objects} ORDER BY 1"
            for (name,) in db.execute(query).fetchall():
                self._texts.setdefault(name, [])
        self.names = list(filter(None, self._texts))

    def source(self, places: Sequence[int]) -> str:
        # DuckDB cannot read two keys that differ only in case, so the later one is left empty.
        read = list({self.names[place].lower(): place for place in reversed(places)}.values())
        columns = ", ".join(f"{literal(self.names[place])}: 'VARCHAR'" for place in read)
        empty = "".join(f", NULL::VARCHAR AS c{place}" for place in set(places).difference(read))
        file = f"read_json({self._file}, records = true, columns = {{{columns}}}) {_named(read)}"
        return f"(SELECT *{empty} FROM {file})"

    def head(self) -> list[Sequence[str]]:
        return list(self._texts.values())

    def is_text(self, place: int) -> bool:
        name = self.names[place]
        return bool(self._texts[name]) or name not in self._typed


class Delimited(Format):
    """DuckDB reads the file itself if it can, and otherwise a tidy copy of the table's rows.

    The source has one more column than the header, for any cell too many.
    """

    def __init__(self, path: Path, wanted: Iterable[str]) -> None:
        self._path, self.header = path, find_header(path, wanted)
        self.names, self.separator = self.header.names, self.header.separator
        self.body, self.is_tidied, self.is_parallel = Body(path, self.header), False, True
        self._lines: dict[int, int] = {}  # by row, since finding one takes a pass over the file
        self._options = f"{_file(path)}, skip = {self.header.rows_above + 1}"

    def source(self, places: Sequence[int]) -> str:
        return self._read(self._options)

    def head(self) -> list[Sequence[str]]:
        rows = (row.cells for row in islice(Body(self._path, self.header), _HEAD_ROWS))
        return list(zip_longest(*rows, fillvalue=""))

    def position(self, row: int) -> str:
        if row not in self._lines:
            rows = Body(self._path, self.header) if self.is_tidied else self.body.every_row()
            self._lines[row] = next((each.line for each in islice(rows, row, None)), 0)
        return f"line {self._lines[row] or '?'}"

    def skips_titles_alike(self, db: duckdb.DuckDBPyConnection) -> bool:
        """Whether DuckDB finds the header in the same row. Odd quotes or line ends can move it."""
        if not self.header.rows_above:
            return True
        source = self._read(f"{_file(self._path)}, skip = {self.header.rows_above}")
        cells = db.execute(f"FROM {source} LIMIT 1").fetchone() or ()
        found = [(cell or "").strip(PADDING) for cell in cells[:-1]]
        return found == [name.strip(PADDING) for name in self.names]

    def is_table_up_to(self, row: int) -> bool:
        """Whether a tidy copy would have the same rows that far."""
        body = Body(self._path, self.header)
        found = next(islice(body, row, None), None)
        if not found or body.left_out:
            return False
        self._lines[row] = found.line
        return True

    def tidy(self, copy: Path) -> None:
        """Blank lines keep the rows at their lines, which DuckDB's messages name."""
        longest, line = 1 << 20, 0
        with copy.open("w", encoding="utf-8", newline="") as file:
            for row in self.body:
                text = row.text.removesuffix("\n") + "\n"
                file.write("\n" * (row.line - line - text.count("\n")) + text)
                longest, line = max(longest, len(text)), row.line
        most = 4 * longest  # bytes
        self._options = f"{_file(copy)}, max_line_size = {most}, buffer_size = {4 * most}"
        self.is_tidied, self.is_parallel, self._lines = True, False, {}

    def comment_test(self) -> str:
        return f"c0 < '.' AND regexp_matches(c0, {literal(COMMENT)})"

    def _read(self, options: str) -> str:
        columns = {f"c{place}": "VARCHAR" for place in range(len(self.names) + 1)}
        layout = f"delim = {literal(self.header.separator)}, columns = {columns}"
        fixed = """header = false, auto_detect = false, quote = '"', escape = '"' """
        padding = f"null_padding = true, parallel = {self.is_parallel}"
        return f"read_csv({options}, {layout}, {fixed}, {padding})"
