"""Opening a CSV, TSV, Parquet or JSON Lines file. DuckDB reads it; this finds its header."""

import csv
import glob
import re
from collections.abc import Iterator, Sequence
from itertools import islice, takewhile
from pathlib import Path

import duckdb

from ...service.errors import UserError

_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 100  # lines


def _key(name: str) -> str:
    return re.sub(r"[\s_-]", "", name.casefold())


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def connect() -> duckdb.DuckDBPyConnection:
    db = duckdb.connect(config={"autoinstall_known_extensions": False})
    return db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")


class TableFile:
    """Loads the wanted columns into the table `cells`, named by their roles."""

    def __init__(self, path: Path, name: str) -> None:
        self.db = connect()
        self.name, self.columns = name, dict[str, str]()
        self.separator: str | None = None  # of a delimited file
        self._path, self._header_line = path, 0
        # DuckDB takes a path for a pattern.
        self._parameters = {"path": glob.escape(str(path.absolute()))}

    def load(self, wanted: dict[str, str], defaults: dict[str, list[str]]) -> None:
        """By role, the names that the user gave, and those to try for the other roles."""
        try:
            source, names = self._open(list(wanted.values()))
            keys = list(map(_key, names))
            usual = ((role, name) for role in defaults for name in reversed(defaults[role]))
            wanted = {role: name for role, name in usual if _key(name) in keys} | wanted
            places = {role: self._find(name, names) for role, name in wanted.items()}
            self.columns = {role: names[place].strip() for role, place in places.items()}
            chosen = [f"#{place + 1} AS {identifier(role)}" for role, place in places.items()]
            extra = f"#{len(names) + 1}" if self.separator else "NULL::VARCHAR"
            query = (
                f"CREATE TABLE cells AS SELECT {', '.join(chosen)}, {extra} AS extra FROM {source}"
            )
            self.db.execute(query, self._parameters)
        except UnicodeError, csv.Error:
            raise UserError(f"{self.name} is not a table in UTF-8; save it as CSV UTF-8") from None
        except OSError as error:
            raise UserError(f"cannot read {self.name}: {error.strerror}") from None
        except duckdb.Error as error:
            cause = " ".join(str(error).split("\n\n")[0].split())[:400]
            if "state machine" in cause:
                cause = "it mixes kinds of line ends, or has a stray quote; save it again as CSV"
            raise UserError(f"cannot read {self.name}: {cause}") from None
        if found := self.first("trim(extra) <> ''", "extra"):
            raise self.error_at(
                found[0], "it has more cells than the header; quote those with separators"
            )

    def first(self, condition: str, shown: str) -> tuple[int, str] | None:
        query = f"SELECT rowid, {shown}::VARCHAR FROM cells WHERE {condition} LIMIT 1"
        return self.db.execute(query).fetchone()

    def error_at(self, row: int, why: str) -> UserError:
        place = f"row {row + 1}"
        if self.separator:
            lines = (
                line
                for line, cells in self._rows(self.separator)
                if cells and line > self._header_line
            )
            place = f"line {next(islice(lines, row, None), '?')}"
        return UserError(f"{self.name}, {place}: {why}")

    def _open(self, wanted: Sequence[str]) -> tuple[str, list[str]]:
        with self._path.open("rb") as file:
            start = file.read(4096).removeprefix(b"\xef\xbb\xbf").lstrip()
        if not start:
            raise UserError(f"{self.name} is empty")
        if start.startswith((b"\x1f\x8b", b"PK\x03\x04")):
            raise UserError(
                f"{self.name} is compressed, or a workbook; unpack it, or save it as CSV"
            )
        if start.startswith(b"PAR1") or re.match(rb"(\[\s*)?\{", start):
            source = (
                "read_parquet($path)" if start[0] in b"P" else "read_json($path, sample_size = -1)"
            )
            described = self.db.execute(f"DESCRIBE FROM {source}", self._parameters)
            return source, [row[0] for row in described.fetchall()]
        self.separator, self._header_line, names = self._find_header(set(map(_key, wanted)))
        columns = {f"c{place}": "VARCHAR" for place in range(len(names) + 1)}
        lines = (line for line, _ in self._rows(self.separator))
        skip = len(
            list(takewhile(lambda line: line <= self._header_line, lines))
        )  # DuckDB counts rows
        layout = f"delim = '{self.separator}', skip = {skip}, columns = {columns}"
        fixed = """header = false, auto_detect = false, quote = '"', escape = '"' """
        return f"read_csv($path, {layout}, {fixed}, null_padding = true, parallel = false)", names

    def _find_header(self, wanted: set[str]) -> tuple[str, int, list[str]]:
        """The first of the fullest rows that name the wanted columns. Titles are narrower."""

        def merit(candidate: tuple[str, int, list[str]]) -> tuple[int, int, int]:
            _, line, cells = candidate
            worded = sum(bool(re.search(r"[^\W\d_]", cell)) for cell in cells)
            return len(wanted.intersection(map(_key, cells))), worded, -line

        candidates = [
            (separator, line, cells)
            for separator in _SEPARATORS
            for line, cells in islice(self._rows(separator), _HEADER_WITHIN)
        ]
        separator, line, names = max(candidates, key=merit)
        # With one column, a comma in a cell is a decimal comma.
        return ("\t" if len(names) == 1 else separator), line, names

    def _rows(self, separator: str) -> Iterator[tuple[int, list[str]]]:
        with self._path.open(encoding="utf-8-sig", newline="") as file:
            reader = csv.reader(file, delimiter=separator, skipinitialspace=True)
            yield from ((reader.line_num, cells) for cells in reader)

    def _find(self, name: str, names: list[str]) -> int:
        for same in (str.strip, _key):
            places = [place for place, found in enumerate(names) if same(found) == same(name)]
            if len(places) == 1:
                return places[0]
        if places:
            raise UserError(
                f"{self.name} has {len(places)} columns named {name!r}; rename the others"
            )
        existing = ", ".join(repr(found.strip()) for found in names if found.strip())
        raise UserError(f"{self.name} has no column {name!r}; its columns are: {existing[:2000]}")
