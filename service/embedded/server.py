"""Feeds requests to the engine, and answers them once SQLite has committed."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import AsyncIterator, Callable, Iterable, Mapping
from pathlib import Path

from msgspec import json

from ...client.allocation import Allocation, Choice
from ..backend import Backend, Submission, settle
from ..console.answers import answer
from ..console.queries import Query
from ..engine.config_files import Origin
from ..engine.definition import Definition
from ..engine.records import TICK_SECONDS, Batch, Deleted, Outcome, Output, Reject, is_alert
from ..errors import UserError
from ..state.journal import Journal, log_changes, log_failures
from ..status.reporter import Reporter
from .store import Store

_REPORTED_AT_ONCE = 200  # experiments; commits go on in between

Work = Callable[[], list[Output] | None]  # runs the engine
_Stored = tuple[list[Output], list[bytes], list[Reject], list[bytes]]

log = logging.getLogger(__name__)


class EmbeddedServer(Backend):
    def __init__(self, definitions: Mapping[str, Definition], folder: Path, path: str = "") -> None:
        """`path` is that of the config file."""
        super().__init__(definitions)
        self._store, self._origin = Store(folder), Origin(path)
        self._committed = asyncio.Lock()  # free only while the engine holds committed state
        self._ready = False
        self._ticked = 0.0

    @property
    def ready(self) -> bool:
        return self._ready

    def own_experiments(self) -> list[str]:
        return list(self.board.homes)

    def owns(self, name: str) -> bool:
        return True

    async def start(self) -> None:
        await self._restore()
        self.board.alerts += self._store.recent("alerts")
        self.board.rejects += self._store.recent("rejects")
        try:
            await self._commit(
                lambda: self._journal.apply_file(self.definitions, time.time(), self._origin)
            )
        except sqlite3.Error as error:
            raise UserError(f"cannot write to {self._store.where}: {error}") from None
        self._journal.resume(time.time())

    async def run(self) -> None:
        while (submissions := await self.next_submissions(TICK_SECONDS)) or not self.stopping:
            async with self._committed:
                await self._serve(submissions)
            self.metrics.progress.labels("0").set_to_current_time()
            self.metrics.lag.labels("0").set(sum(len(waiting.events) for waiting in self._queue))
        async with self._committed:
            await self._try_commit(list, snapshot=True)

    async def close(self) -> None:
        self._store.close()

    async def refresh(self, names: Iterable[str] | None = None) -> None:
        stale = list(self._journal.unreported if names is None else names)
        for start in range(0, len(stale), _REPORTED_AT_ONCE):
            async with self._committed:
                due = self._journal.unreported.intersection(
                    stale[start : start + _REPORTED_AT_ONCE]
                )
                if not due:
                    continue
                self._journal.unreported -= due
                for key, page in await asyncio.to_thread(list, self._reporter.report(due)):
                    self.board.put_page(key, page, 0)
                log_failures(self._journal.engine)

    def home_of(self, name: str) -> int:
        return 0

    async def experiments(self) -> list[str]:
        async with self._committed:
            return list(self._journal.engine.experiments)

    async def _answer(self, home: int, query: Query) -> bytes:
        return await asyncio.shield(self._read(query))  # a thread cannot be cancelled

    async def _read(self, query: Query) -> bytes:
        async with self._committed:
            return await asyncio.to_thread(answer, self._journal.engine, query)

    async def outcomes(self, name: str) -> AsyncIterator[list[bytes]]:
        async with self._committed:
            after, last = 0, self._store.last_outcome()
        while True:
            async with self._committed:
                rows = await asyncio.to_thread(self._store.outcomes, name, after, last)
            if not rows:
                return
            after = rows[-1][0]
            yield [record for _, record in rows]

    async def _serve(self, submissions: list[Submission]) -> None:
        settle(submissions, await self._try_commit(lambda: self._process(submissions)))

    def _process(self, submissions: list[Submission]) -> list[Output] | None:
        """None if there is nothing to commit."""
        outputs: list[Output] = []
        now = time.time()
        for submission in submissions:
            count = len(submission.events)
            batch = Batch(submission.events, [now] * count, list(range(count)), "index")
            for record in (records := self._journal.process(batch)):
                if isinstance(record, Choice):
                    submission.choices.append(record)
                elif isinstance(record, Reject) and record.is_immediate:
                    submission.rejects.append(record)
            outputs += records
        ticked = None
        if abs(now - self._ticked) >= TICK_SECONDS:
            self._ticked, ticked = now, self._journal.tick(now)
        return outputs + (ticked or []) if submissions or ticked is not None else None

    async def _try_commit(self, work: Work, snapshot: bool = False) -> str | None:
        """Returns why it failed, if it did. The engine is then back at the last commit."""
        try:
            await self._commit(work, snapshot)
        except sqlite3.Error as error:
            log.error("cannot store events", extra={"error": str(error)})
            self.metrics.failures.inc()
            unreported = self._journal.unreported
            await self._restore()
            self._journal.unreported |= unreported
            self._journal.resume(time.time())
            return f"cannot store the events: {error}"
        return None

    async def _commit(self, work: Work, snapshot: bool = False) -> None:
        outputs, alerts, rejects, encoded = await asyncio.to_thread(
            self._store_work, work, snapshot
        )
        self.metrics.count(self._journal.engine.accepted, rejects)
        self.board.alerts += alerts
        self.board.rejects += encoded
        for key, page in self._reporter.report_incidents():
            self.board.put_page(key, page, 0)
        for record in outputs:
            if isinstance(record, Allocation | Deleted):
                allocation = record if isinstance(record, Allocation) else None
                self.board.put_allocation(record.experiment, allocation)

    def _store_work(self, work: Work, snapshot: bool) -> _Stored:
        """In a thread, so that a long request holds up no probe."""
        if (outputs := work()) is None:
            return [], [], [], []
        alerts = [json.encode(record) for record in outputs if is_alert(record)]
        rejects = [record for record in outputs if isinstance(record, Reject)]
        encoded = [json.encode(reject) for reject in rejects]
        with self.metrics.commit_time.time():
            self._store.commit(
                self._journal.changes(snapshot),
                alerts=list(zip(alerts)),
                rejects=list(zip(encoded)),
                outcomes=[(r.experiment, json.encode(r)) for r in outputs if type(r) is Outcome],
            )
        self._journal.engine.receipts.clear()  # requests get their answers directly
        log_changes(self._journal.engine)
        return outputs, alerts, rejects, encoded

    async def _restore(self) -> None:
        self._ready = False
        with self.metrics.restore_time.time():
            stored = await asyncio.to_thread(self._store.read)
            self._journal = await asyncio.to_thread(Journal, stored, self._store.where)
        self._reporter = Reporter(self._journal.engine)
        for allocation in self._journal.engine.allocations():
            self.board.put_allocation(allocation.experiment, allocation)
        self._ready = True
