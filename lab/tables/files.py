"""Loading the wanted columns of a CSV, TSV, Parquet or JSON Lines file into DuckDB."""

import csv
import re
import shutil
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import mkdtemp

import duckdb
import numpy as np

from ...service.errors import UserError
from ..encodings import UNICODE_OR_WESTERN, codec_named, copy_as_utf8, encoding_of
from . import labels
from .formats import Delimited, Format, Json, Parquet
from .layout import UnclosedQuote, key
from .sql import connect, identifier

_OTHER_ENCODING = "pass --encoding with its code page, such as cp1250 or cp1251"


class BadRow(Exception):
    """A row cannot be read. It may yet turn out to be no part of the table."""

    def __init__(self, row: int, why: str) -> None:
        self.row, self.why = row, why


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"


class TableFile:
    """Loads the wanted columns into the table `cells`, named by their roles.

    There a row also has `has_gap` if one of its first cells is blank. The table `odd_rows` has the
    `place` of each row with a total's `label`, an `extra` cell beyond the header, or `is_comment`.
    """

    format: Format

    def __init__(self, path: Path, name: str, encoding: str | None = None) -> None:
        self.db = connect()
        self.name, self.columns = name, dict[str, str]()
        self._path, self._places = path, dict[str, int]()
        self._encoding = encoding and codec_named(encoding)
        self._doubt = ""  # about the encoding

    def load(self, wanted: dict[str, str], defaults: dict[str, list[str]]) -> None:
        """By role, the names that the user gave, and those to try for the other roles."""
        usual = [(role, name) for role in defaults for name in reversed(defaults[role])]
        with self._explaining():
            self.format = self._open(list(wanted.values()), [name for _, name in usual])
            keys = set(map(key, self.format.names))
            wanted = {role: name for role, name in usual if key(name) in keys} | wanted
            self._places = {role: self._find(name) for role, name in wanted.items()}
            self.columns = {
                role: self.format.names[place].strip() for role, place in self._places.items()
            }
            if not isinstance(self.format, Delimited):
                self._fill()
            elif not self._fill_directly(self.format):
                self._fill_from_tidy_copy(self.format)

    def reload_without(self, row: int) -> bool:
        """Loads only the table's own rows, if lines up to this row are no part of it."""
        with self._explaining():
            file = self.format
            if not isinstance(file, Delimited) or file.is_tidied or file.is_table_up_to(row):
                return False
            self._fill_from_tidy_copy(file)
            return True

    def is_text(self, role: str) -> bool:
        return self.format.is_text(self._places[role])

    def type_of(self, role: str) -> str:
        return str(self.db.sql(f"SELECT {identifier(role)} FROM cells").types[0])

    def first(self, condition: str, shown: str) -> tuple[int, str] | None:
        query = f"SELECT rowid, {shown}::VARCHAR FROM cells WHERE {condition} LIMIT 1"
        return self.db.execute(query).fetchone()

    def first_odd_row(self, condition: str) -> int | None:
        return self.db.execute(f"SELECT min(place) FROM odd_rows WHERE {condition}").fetchall()[0][
            0
        ]

    def array(self, query: str) -> np.ndarray:
        """Masked if it holds a NULL."""
        [column] = self.db.sql(query).fetchnumpy().values()
        return np.asanyarray(column)

    def error_at(self, row: int, why: str) -> UserError:
        with self._explaining():
            return UserError(f"{self.name}, {self.format.position(int(row))}: {why}")

    def notes(self) -> Iterator[str]:
        """What was assumed about the file, and which of its lines were left out."""
        if self._doubt:
            yield self._doubt
        if isinstance(file := self.format, Delimited):
            if file.header.line > 1:
                above = counted(file.header.rows_above, "line")
                yield f"Skipped {above} above the header, which is on line {file.header.line:,}."
            for kind, count in (+file.body.left_out).items():
                yield f"Skipped {counted(count, kind)}."
            if line := file.body.next_table:
                yield f"Skipped everything from line {line:,}, where another table begins."

    @cached_property
    def _folder(self) -> Path:
        folder = mkdtemp(prefix="driftarm-")
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        return Path(folder)

    def _open(self, wanted: list[str], usual: list[str]) -> Format:
        with self._path.open("rb") as binary:
            signature = binary.read(4)
        if signature == b"PAR1":
            return Parquet(self.db, self._path)
        if signature.startswith((b"\x1f\x8b", b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
            why = "is compressed, or a workbook; unpack it, or save it as CSV"
            raise UserError(f"{self.name} {why}")
        path, encoding = self._path, self._encoding or encoding_of(self._path, UNICODE_OR_WESTERN)
        if encoding == "cp1252" and not self._encoding:
            self._doubt = f"Read as Windows-1252. If names look wrong, {_OTHER_ENCODING}."
        self._encoding = encoding
        with path.open(encoding=encoding) as text:
            start = text.read(4096).removeprefix("\ufeff").lstrip()
        if not start:
            raise UserError(f"{self.name} is empty")
        is_json = re.match(r"(\[\s*)?\{", start)
        if encoding != "utf-8" and (is_json or encoding != "utf-8-sig"):
            path = copy_as_utf8(path, encoding, self._folder / "text")
        if is_json:
            return Json(self.db, path, wanted + usual)
        if (file := Delimited(path, wanted)).names[:1] and file.names[0].startswith('{"'):
            raise UserError(f"{self.name} has text above its first JSON object; remove that")
        return file

    def _fill_directly(self, file: Delimited) -> bool:
        # Only the serial reader takes line breaks in cells.
        for file.is_parallel in (True, False):
            try:
                if not file.skips_titles_alike(self.db):
                    return False
                self._fill()
                return self.first_odd_row("is_comment") is None
            except duckdb.Error as error:
                if "parallel" not in str(error):
                    break
        return False

    def _fill_from_tidy_copy(self, file: Delimited) -> None:
        file.tidy(self._folder / "table")
        self._fill()

    def _fill(self) -> None:
        file, places = self.format, self._places
        first = range(min(len(file.names), labels.LABELLED_COLUMNS))
        leading = [each for each in first if each not in places.values() and file.is_text(each)]
        time = places["time"] if "time" in places and self.is_text("time") else None
        extra = len(file.names) if isinstance(file, Delimited) else None
        tests = labels.label_tests(leading, time, extra)
        cases = "".join(f"WHEN {test} THEN {label} " for test, label in tests.items())
        label = f"CASE {cases} END" if tests else labels.NO_LABEL
        extra_cell, is_comment = "NULL::VARCHAR", "false"
        if isinstance(file, Delimited):
            extra_cell, is_comment = f"c{extra}", file.comment_test()
        is_odd = " OR ".join([f"{extra_cell} NOT NULL", is_comment, *tests])
        oddity = f"{{label: {label}, extra: {extra_cell}, is_comment: {is_comment}}}"
        selected = {role: f"c{place}" for role, place in places.items()} | {
            "has_gap": " OR ".join(labels.is_blank(f"c{place}") for place in leading) or "false",
            # In a list, its fields take no room in the millions of ordinary rows.
            "oddity": f"CASE WHEN {is_odd} THEN [{oddity}] END",
        }
        columns = ", ".join(f"{sql} AS {identifier(name)}" for name, sql in selected.items())
        source = file.source([*places.values(), *range(max(leading, default=-1) + 1)])
        self.db.execute(f"""
            CREATE OR REPLACE TABLE cells AS SELECT {columns} FROM {source};
            CREATE OR REPLACE TABLE odd_rows AS
            SELECT rowid AS place, unnest(oddity[1]) FROM cells WHERE oddity NOT NULL""")

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        try:
            yield
        except UnicodeError, csv.Error:
            why = f"is not a table in {self._encoding}; save it as CSV UTF-8, or {_OTHER_ENCODING}"
            raise UserError(f"{self.name} {why}") from None
        except UnclosedQuote as quote:
            raise UserError(f"{self.name}, line {quote.line}: a quote is never closed") from None
        except OSError as error:
            raise UserError(f"cannot read {self.name}: {error.strerror}") from None
        except duckdb.Error as error:
            cause = " ".join(re.split(r"\n\n|Try setting", str(error))[0].split())[:400]
            if "state machine" in cause:
                cause = "it has a stray quote; save it again as CSV"
            raise UserError(f"cannot read {self.name}: {cause}") from None

    def _find(self, name: str) -> int:
        names = self.format.names
        for same in (str.strip, key):
            places = [place for place, found in enumerate(names) if same(found) == same(name)]
            if len(places) == 1:
                return places[0]
        if places:
            raise UserError(
                f"{self.name} has {len(places)} columns named {name!r}; rename the others"
            )
        existing = ", ".join(repr(found.strip()) for found in names if found.strip())[:2000]
        doubt = f". {self._doubt}" if self._doubt else ""
        raise UserError(f"{self.name} has no column {name!r}; its columns are: {existing}{doubt}")
