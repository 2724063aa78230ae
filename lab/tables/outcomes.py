"""The table of an experiment's outcomes: writing it, and reading it back as events."""

import glob
import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import duckdb
from msgspec import Struct, json

from ...service.engine.records import Batch
from ...service.errors import UserError
from ..replay import NewMetric, NewShares
from .sql import connect, identifier

FORMATS = (".parquet", ".csv")
_COLUMNS = {
    "number": "BIGINT",
    "id": "VARCHAR",
    "unit": "VARCHAR",
    "arm": "VARCHAR",
    "is_control": "BOOLEAN",
    "propensity": "DOUBLE",
    "holdout": "BOOLEAN",
    "served": "BOOLEAN",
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
        "CREATE TABLE latest AS FROM read_json($1, format = 'nd', columns = $2, "
        "hive_partitioning = false) "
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
        columns[_column_for(name, columns)] = f"metrics[${len(parameters)}]"
    selected = ", ".join(f"{sql} AS {identifier(name)}" for name, sql in columns.items())
    db.execute(f"CREATE TABLE made AS SELECT {selected} FROM latest ORDER BY number", parameters)
    (db.table("made").write_csv if is_csv else db.table("made").write_parquet)(str(made))
    return db.execute("SELECT count(*) FROM made").fetchall()[0][0]


def _column_for(metric: str, taken: Iterable[str]) -> str:
    column, lowered = metric, {name.lower() for name in taken}
    if not metric[0].isalnum():
        column = _PREFIX + metric
    while column.lower() in lowered:
        column = _PREFIX + column
    return column


class Export:
    """A file that `write_outcomes` has written."""

    def __init__(self, db: duckdb.DuckDBPyConnection) -> None:
        self._db = db
        further = db.execute("DESCRIBE outcomes").fetchall()[len(_COLUMNS) :]
        self._columns = [name for name, kind, *_ in further if kind == "DOUBLE"]
        self.metrics = [re.sub(f"^({_PREFIX})+(?=.)", "", name) for name in self._columns]
        means = "SELECT min(reward / trials), max(reward / trials) FROM outcomes WHERE trials > 0"
        self.rewards = [each or 0.0 for each in db.execute(means).fetchall()[0]]  # the extremes
        arms = db.execute(
            "SELECT arm, bool_or(is_control) FROM outcomes GROUP BY arm ORDER BY min(number)"
        ).fetchall()
        self.arms: list[str] = [arm for arm, _ in arms]
        self.control: str | None = next((arm for arm, is_control in arms if is_control), None)

    @classmethod
    def open(cls, path: Path) -> Export | None:
        """None if it is another kind of file."""
        with path.open("rb") as file:
            start = file.read(4096).removeprefix(BOM_UTF8)
        db, parameters = connect(), list[Any]([glob.escape(str(path.absolute()))])
        if start.startswith(b"PAR1"):
            selected, source = "*", "read_parquet($1, hive_partitioning = false)"
        elif re.match(rb'"?' + rb"\W{1,3}".join(name.encode() for name in _COLUMNS), start):
            plain = ", ".join(f"regexp_replace({name}, '^''', '') AS {name}" for name in _TEXTS)
            dialect = """header = true, delim = ',', quote = '"', escape = '"' """
            types = "types = $2, auto_type_candidates = ['DOUBLE'], sample_size = -1"
            selected = f"* REPLACE ({plain})"
            source = f"read_csv($1, {dialect}, {types}, hive_partitioning = false)"
            parameters.append(_COLUMNS)
        else:
            return None
        try:
            names = [row[0] for row in db.execute(f"DESCRIBE FROM {source}", parameters).fetchall()]
            if names[: len(_COLUMNS)] != list(_COLUMNS):
                return None
            query = f"CREATE TABLE outcomes AS SELECT {selected} FROM {source} WHERE arm NOT NULL"
            db.execute(query, parameters)
        except duckdb.Error:
            if selected == "*":
                return None  # the reader of all tables says what is wrong with it
            raise UserError(
                f"{path} is an export whose separators, numbers or times have been changed; "
                "replay the original, or pass `--arm arm` to read it as any other table"
            ) from None
        return cls(db)

    def steps(self, experiment: str) -> Iterator[Batch | NewShares | NewMetric]:
        """Its rows in the order in which they were counted."""
        encode, split, row = json.Encoder().encode, (), 0
        unstarted = dict(enumerate(self.metrics))
        own = "number, unit, arm, holdout, served, compared, split, epoch(ts), trials, reward"
        columns = ", ".join([own, *map(identifier, self._columns)])
        found = self._db.execute(f"SELECT {columns} FROM outcomes ORDER BY number")
        while rows := found.fetchmany(_ROWS):
            events, places = [], []
            for values in rows:
                trial, further = _Row(*values[:10]), values[10:]
                news: list[NewShares | NewMetric] = []
                if trial.compared and trial.is_visit and trial.split != split:
                    news.append(NewShares(is_fixed=(split := trial.split) is not None))
                for place in [place for place in unstarted if further[place] is not None]:
                    news.append(NewMetric(unstarted.pop(place)))
                if news:
                    yield from (Batch(events, None, places, "row"), *news)
                    events, places = [], []
                made = trial.events(experiment, dict(zip(self.metrics, further, strict=True)))
                events += map(encode, made)
                places += [row := row + 1] * (len(events) - len(places))
            yield Batch(events, None, places, "row")


class _Row(NamedTuple):
    number: int
    unit: str | None
    arm: str
    holdout: bool
    served: bool
    compared: bool
    split: int | None
    ts: float
    trials: float
    reward: float

    @property
    def is_visit(self) -> bool:
        """Otherwise it is only a unit's late reward."""
        return self.served or self.trials > 0

    def events(self, experiment: str, metrics: dict[str, float | None]) -> Iterator[dict[str, Any]]:
        event = {
            "experiment": experiment,
            "ts": self.ts,
            "unit": self.unit,
            "holdout": self.holdout,
        }
        trial = event | {"id": self.number, "arm": self.arm}
        if self.is_visit and ((self.served and metrics) or not self.compared):
            yield trial | {"type": "exposure", "restricted": not self.compared}
            event["choice"] = self.number
        yield from (event | {"metric": name, "reward": y} for name, y in metrics.items() if y)
        if self.trials:
            yield trial | {"trials": self.trials, "reward": self.reward}
