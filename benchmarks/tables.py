"""`driftarm detect --by --time` on a three-column table, against DuckDB reading it into numpy."""

from pathlib import Path
from tempfile import TemporaryDirectory

import duckdb

from benchmarks.measure import best_seconds, show
from tests.harness import driftarm

CLICKS, PRICES = "(random() < 0.02)::INT", "format('${:,.2f}', 900 + 400 * random())"
TABLES = [
    ("CSV", "log.csv", 10**3, CLICKS),
    ("CSV", "log.csv", 10**6, CLICKS),
    ("CSV", "log.csv", 10**7, CLICKS),
    ("CSV with $1,234.50", "log.csv", 10**7, PRICES),
    ("JSON Lines", "log.jsonl", 10**7, CLICKS),
    ("Parquet", "log.parquet", 10**7, CLICKS),
]


def read(path):
    duckdb.sql(f"FROM '{path}'").fetchnumpy()


def detect(path):
    driftarm("detect", path, "--column", "value", "--by", "arm", "--time", "ts", check=True)


def main():
    for label, name, rows, values in TABLES:
        with TemporaryDirectory() as folder:
            path = Path(folder) / name
            columns = "make_timestamp_ms(1700000000000 + range * 100) ts, 'arm-' || range % 5 arm"
            duckdb.sql(f"COPY (SELECT {columns}, {values} AS value FROM range({rows})) TO '{path}'")
            ours, theirs = (best_seconds(work, path, repeats=2) for work in (detect, read))
            show(f"{label}, {rows:,} rows", f"{ours:.1f} s against {theirs:.1f}")
