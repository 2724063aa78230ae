"""`driftarm detect --by --time` on a three-column CSV, against DuckDB reading it into numpy."""

from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from benchmarks.measure import best_seconds, show
from tests.harness import driftarm


def read(path):
    duckdb.read_csv(str(path)).fetchnumpy()


def detect(path):
    driftarm("detect", path, "--column", "click", "--by", "arm", "--time", "ts", check=True)


def main():
    with TemporaryDirectory() as folder:
        for rows in (10**3, 10**6, 10**7):
            path = Path(folder) / "log.csv"
            columns = "make_timestamp_ms(1700000000000 + range * 100) ts, 'arm-' || range % 5 arm"
            query = f"SELECT {columns}, (random() < 0.02)::INT click FROM range({rows})"
            duckdb.sql(query).write_csv(str(path))
            ours, theirs = (best_seconds(work, path, repeats=2) for work in (detect, read))
            show(f"{rows:,} rows", f"{ours:.1f} s against {theirs:.1f}")
