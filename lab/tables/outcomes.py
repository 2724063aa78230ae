"""The table of an experiment's outcomes: writing it, and reading it back as events."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import duckdb
from msgspec import Struct, json

from ...service.engine.records import Batch
from ...service.errors import UserError
from ..replay import NewShares
from .files import connect, identifier

FORMATS = (".parquet", ".csv")
_COLUMNS = {
    "number": "BIGINT",
    "id": "VARCHAR",
    "unit": "VARCHAR",
    "arm": "VARCHAR",
    "is_control": "BOOLEAN",
    "propensity": "DOUBLE",
    "holdout": "BOOLEAN",
    "compared": "BOOLEAN",
    "split": "INTEGER",
    "ts": "TIMESTAMPTZ",
    "trials": "DOUBLE",
    "reward": "DOUBLE",
}
_TEXTS = ("id", "unit", "arm")
# A spreadsheet takes text that begins so for a formula, unless an apostrophe comes first.
_FORMULA = r"^[\s=+\-@'＝＋－＠]"
_PREFIX = "metric:"  # of a metric's column, if its name alone would be unsafe or taken
_ROWS = 20_000


class _Heading(Struct, gc=False):
    sequence: int


class Written(NamedTuple):
    rows: int
    missing: int  # records that the service no longer has


def write_outcomes(records: Iterable[bytes], control: str | None, file: Path) -> Written:
    """One row for each trial, with its last correction. The file appears whole or not at all."""
    try:
        with TemporaryDirectory(dir=file.parent, prefix=".driftarm-") as folder:
            lines, made = Path(folder, "outcomes.jsonl"), Path(folder, f"made{file.suffix.lower()}")
            missing = _spool(records, lines)
            rows = _convert(lines, control, made)
            os.replace(made, file)
    except OSError as error:
        raise UserError(f"cannot write {file}: {error.strerror}") from None
    return Written(rows, missing)


def _spool(records: Iterable[bytes], lines: Path) -> int:
    """Returns how many records are missing."""
    read_heading, count, sequence = json.Decoder(_Heading).decode, 0, -1
    with lines.open("wb") as spool:
        for record in records:
            if (latest := read_heading(record).sequence) <= sequence:
                spool.seek(count := 0)  # those so far were of a deleted experiment of this name
                spool.truncate()
            count, sequence = count + 1, latest
            spool.write(record + b"\n")
    return sequence + 1 - count


def _convert(lines: Path, control: str | None, made: Path) -> int:
    db, is_csv = connect(), made.suffix == ".csv"
    db.execute("SET temp_directory = $1", [str(made.with_name("spill"))])
    types = _COLUMNS | {"sequence": "BIGINT", "ts": "DOUBLE", "metrics": "MAP(VARCHAR, DOUBLE)"}
    db.execute(
        "CREATE TABLE latest AS FROM read_json($1, format = 'nd', columns = $2) "
        "QUALIFY row_number() OVER (PARTITION BY number ORDER BY sequence DESC) = 1",
        [glob.escape(str(lines)), types],
    )
    found = db.execute("SELECT DISTINCT unnest(map_keys(metrics)) FROM latest ORDER BY 1")
    metrics = [name for (name,) in found.fetchall()]
    columns = {name: name for name in _COLUMNS}
    columns |= {"is_control": "coalesce(arm = $1, false)", "ts": "to_timestamp(ts)"}
    if is_csv:
        columns |= {name: f"regexp_replace({name}, $2, '''\\0')" for name in _TEXTS}
        columns["ts"] = "strftime(to_timestamp(ts), '%Y-%m-%dT%H:%M:%S.%fZ')"
    parameters: list[Any] = [control, _FORMULA] if is_csv else [control]
    for name in metrics:
        parameters.append(name)
        is_plain = name[0].isalnum() and name.lower() not in _COLUMNS and ":" not in name
        columns[name if is_plain else _PREFIX + name] = f"coalesce(metrics[${len(parameters)}], 0)"
    selected = ", ".join(f"{sql} AS {identifier(name)}" for name, sql in columns.items())
    db.execute(f"CREATE TABLE made AS SELECT {selected} FROM latest ORDER BY number", parameters)
    (db.table("made").write_csv if is_csv else db.table("made").write_parquet)(str(made))
    return db.execute("SELECT count(*) FROM made").fetchall()[0][0]


class Export:
    """A file that `write_outcomes` has written."""

    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self._db = db
        names = db.table("outcomes").columns[len(_COLUMNS) :]
        self.metrics = [name.removeprefix(_PREFIX) for name in names]
        arms = db.execute(
            "SELECT arm, bool_or(is_control) FROM outcomes GROUP BY arm ORDER BY min(number)"
        ).fetchall()
        self.arms: list[str] = [arm for arm, _ in arms]
        self.control: str | None = next((arm for arm, is_control in arms if is_control), None)

    @classmethod
    def open(cls, path: Path) -> "Export | None":
        """None if it is another kind of file, or has been changed in a spreadsheet."""
        with path.open("rb") as file:
            start = file.read(4096)
        db, pattern = connect(), glob.escape(str(path.absolute()))
        try:
            if start.startswith(b"PAR1"):
                source, parameters = "read_parquet($1, hive_partitioning = false)", [pattern]
                names = [
                    row[0] for row in db.execute(f"DESCRIBE FROM {source}", parameters).fetchall()
                ]
                if names[: len(_COLUMNS)] != list(_COLUMNS):
                    return None
                db.execute(f"CREATE TABLE outcomes AS FROM {source}", parameters)
            elif start.startswith(",".join(_COLUMNS).encode()):
                plain = ", ".join(f"regexp_replace({n}, '^''', '') AS {n}" for n in _TEXTS)
                dialect = """header = true, delim = ',', quote = '"', escape = '"' """
                types = "types = $2, auto_type_candidates = ['DOUBLE']"
                source = f"read_csv($1, {dialect}, {types}, hive_partitioning = false)"
                query = f"CREATE TABLE outcomes AS SELECT * REPLACE ({plain}) FROM {source}"
                db.execute(query, [pattern, _COLUMNS])
            else:
                return None
        except duckdb.Error:
            return None  # the reader of all tables says what is wrong with it, or reads it
        return cls(db)

    def steps(self, experiment: str) -> Iterator[Batch | NewShares]:
        """Its rows in the order in which they were counted."""
        encode, split, row = json.Encoder().encode, (), 0
        found = self._db.execute(
            "SELECT * EXCLUDE (id, is_control, propensity) REPLACE (epoch(ts) AS ts) "
            "FROM outcomes ORDER BY number"
        )
        while rows := found.fetchmany(_ROWS):
            events, places = [], []
            for number, unit, arm, holdout, compared, own_split, ts, trials, reward, *more in rows:
                if compared and trials and own_split != split:
                    yield Batch(events, None, places, "row")
                    yield NewShares(is_fixed=(split := own_split) is not None)
                    events, places = [], []
                event = {"experiment": experiment, "ts": ts, "unit": unit, "holdout": holdout}
                trial, own = event | {"id": number, "arm": arm}, []
                if trials and (self.metrics or not compared):
                    own.append(trial | {"type": "exposure", "restricted": not compared})
                    event["choice"] = number
                further = zip(self.metrics, more, strict=True)
                own += [
                    event | {"metric": name, "reward": value} for name, value in further if value
                ]
                if trials:
                    own.append(trial | {"trials": trials, "reward": reward})
                events += map(encode, own)
                places += [row := row + 1] * len(own)
            yield Batch(events, None, places, "row")
