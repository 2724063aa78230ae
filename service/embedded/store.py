"""The state folder: one SQLite file, held by one server."""

import sqlite3
from pathlib import Path
from typing import Any

from .. import limits
from ..errors import UserError
from ..state.blobs import Records
from ..state.journal import damaged
from ..status.board import RECENT

_SCHEMA = """
CREATE TABLE IF NOT EXISTS state (key TEXT PRIMARY KEY, value BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS alerts (number INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS rejects (number INTEGER PRIMARY KEY, record BLOB NOT NULL);
CREATE TABLE IF NOT EXISTS outcomes (number INTEGER PRIMARY KEY, experiment TEXT, record BLOB);
CREATE INDEX IF NOT EXISTS outcomes_by_experiment ON outcomes (experiment);
"""
_KEPT = {"alerts": 1_000_000, "rejects": 100_000, "outcomes": limits.EMBEDDED_OUTCOMES}
_OUTCOMES_AT_ONCE = 10_000


class Store:
    def __init__(self, folder: Path) -> None:
        self.where = str(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True, mode=0o700)
            self._db = sqlite3.connect(folder / "driftarm.db", timeout=1, check_same_thread=False)
            # The lock is then held until the process ends, however it ends.
            self._db.execute("PRAGMA locking_mode = EXCLUSIVE")
            self._db.execute("PRAGMA journal_mode = WAL")
            self._db.execute("PRAGMA synchronous = FULL")
            self._db.execute("PRAGMA fullfsync = ON")  # macOS's fsync stops at the drive's cache
            self._db.executescript(f"BEGIN EXCLUSIVE; {_SCHEMA} COMMIT;")
        except OSError as error:
            raise UserError(f"cannot use the state folder {folder}: {error.strerror}") from None
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def read(self) -> dict[str, bytes]:
        try:
            return dict(self._db.execute("SELECT key, CAST(value AS BLOB) FROM state"))
        except sqlite3.Error as error:
            raise self._explain(error) from None

    def recent(self, table: str) -> list[bytes]:
        rows = self._db.execute(f"SELECT record FROM {table} ORDER BY number DESC LIMIT {RECENT}")
        return [record for (record,) in rows][::-1]

    def last_outcome(self) -> int:
        return self._db.execute("SELECT coalesce(max(number), 0) FROM outcomes").fetchone()[0]

    def outcomes(self, experiment: str, after: int, last: int) -> list[tuple[int, bytes]]:
        """The next few, with their numbers."""
        query = (
            "SELECT number, record FROM outcomes WHERE experiment = ? "
            f"AND number > ? AND number <= ? ORDER BY number LIMIT {_OUTCOMES_AT_ONCE}"
        )
        return self._db.execute(query, (experiment, after, last)).fetchall()

    def commit(self, changes: Records, **published: list[tuple[Any, ...]]) -> None:
        """All of it, or none. `published` has each table's new rows, without their numbers."""
        with self._db as db:
            gone = [(key,) for key, value in changes.items() if value is None]
            db.executemany("DELETE FROM state WHERE key = ?", gone)
            kept = [(key, value) for key, value in changes.items() if value is not None]
            db.executemany("REPLACE INTO state VALUES (?, ?)", kept)
            for table, records in published.items():
                if records:
                    marks = ", ?" * len(records[0])
                    db.executemany(f"INSERT INTO {table} VALUES (NULL{marks})", records)
                    newest = f"(SELECT max(number) FROM {table})"
                    db.execute(f"DELETE FROM {table} WHERE number <= {newest} - {_KEPT[table]}")

    def close(self) -> None:
        self._db.close()

    def _explain(self, error: sqlite3.Error) -> UserError:
        if error.sqlite_errorcode == sqlite3.SQLITE_BUSY:
            return UserError(f"the state folder {self.where} is in use by another driftarm server")
        if error.sqlite_errorcode in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return damaged(self.where, str(error))
        return UserError(f"cannot use the state folder {self.where}: {error}")
