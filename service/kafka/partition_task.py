"""One partition's life on this worker: fence, restore, then read, process and commit."""

import asyncio
import logging
import os
import time
from contextlib import AsyncExitStack, suppress
from typing import Any

from aiokafka import errors
from msgspec import msgpack

from ..console.answers import answer
from ..console.queries import Query
from ..engine.records import Batch
from ..errors import Unavailable, UserError
from ..state.journal import log_changes
from ..status.reporter import Reporter
from .connection import DEADLINE, RECYCLE_AFTER, close, explain
from .context import Context
from .follower import STARTED_KEY
from .inputs import Inputs
from .receipts import RECEIPT_KEY
from .restore import COMMITS, StaleState, commit_tag, restore
from .tasks import failure_of
from .topics import require_outcomes
from .transaction import Transaction

_REPORT_SECONDS = 0.2  # at least, between two publications of statuses
_REPORT_SHARE = 0.05  # of a core, at most
# A commit costs as much as a thousand events. So they are spaced, unless choices are asked for.
_COMMIT_SECONDS, _HURRY_SECONDS = 0.1, 60.0
_FORBIDDEN = (
    errors.TopicAuthorizationFailedError,
    errors.GroupAuthorizationFailedError,
    errors.TransactionalIdAuthorizationFailed,
    errors.ClusterAuthorizationFailedError,
)

log = logging.getLogger(__name__)


class PartitionTask:
    def __init__(self, context: Context, number: int) -> None:
        self.running = False
        self.stopping = False
        self.token = os.urandom(8)  # published after a restore
        self._context, self._number = context, number
        self._hurry_until = 0.0
        self._committed = asyncio.Lock()  # while it runs, free only with committed state
        self._snapshot_taken = asyncio.Event()
        self._snapshot_taken.set()

    async def run(self) -> None:
        """After a failure nothing in memory is trusted: the task starts over from Kafka."""
        context, stale = self._context, 0
        context.metrics.progress.labels(self._number).set_to_current_time()
        try:
            while not self.stopping:
                if error := await failure_of(self._live()):
                    if isinstance(error, _FORBIDDEN):
                        raise UserError(f"Kafka denies access: {error}")
                    stale = stale + 1 if isinstance(error, StaleState) else 0
                    if stale > 5:
                        raise error.args[0]
                    context.metrics.failures.inc()
                    self._log(logging.WARNING, "failed; will restore", error=explain(error))
                if not self.stopping:
                    # If another worker has fenced this one, the group says so by the next
                    # heartbeat. Starting sooner would fence the rightful owner.
                    await asyncio.sleep(2 * context.heartbeat)
                    await context.settled.wait()
        finally:
            for gauge in (context.metrics.lag, context.metrics.progress):
                with suppress(KeyError):
                    gauge.remove(self._number)

    async def snapshot(self) -> None:
        """Store a snapshot, so that the partition's next owner has no journal to replay."""
        if self.running:
            self._snapshot_taken.clear()
            await self._snapshot_taken.wait()

    async def answer(self, query: Query) -> bytes:
        async with self._committed:
            if not self.running:
                raise Unavailable("the experiment's worker is restoring its state")
            return await self._context.run_engine(answer, self._journal.engine, query)

    async def _live(self) -> None:
        context = self._context
        self._producer = context.connector.producer(f"{context.topics.prefix}-{self._number}")
        consumer = context.connector.consumer(metadata_max_age_ms=300_000)
        self._sent = 0
        async with AsyncExitStack() as stack:
            stack.push_async_callback(close, self._producer)
            stack.push_async_callback(close, consumer)
            stack.callback(setattr, self, "running", False)
            await self._restore(consumer)
            self.running = True
            while not self.stopping and self._sent < RECYCLE_AFTER:
                await self._step()
            await self._commit(Transaction(context.topics, self._number), True, snapshot=True)

    async def _restore(self, consumer: Any) -> None:
        context, number, began = self._context, self._number, time.monotonic()
        async with asyncio.timeout(DEADLINE):
            await self._producer.start()
            await consumer.start()
        committed = await context.connector.committed_offsets()
        started = context.has_started(number)
        self._journal = journal = await restore(
            consumer, context.topics, number, committed, started
        )
        self._reporter = Reporter(journal.engine)
        self._inputs = Inputs(context, consumer, self._producer.client, number, journal.marks)
        await self._inputs.open(committed)
        transaction = Transaction(context.topics, number)
        transaction.store("status", [(STARTED_KEY, self.token)])
        await context.run_engine(
            lambda: transaction.publish(
                journal.apply_file(context.definitions, time.time(), context.origin)
            )
        )
        await self._commit(transaction, report=True)
        journal.resume(time.time())
        context.metrics.restore_time.observe(seconds := time.monotonic() - began)
        self._log(logging.INFO, "restored", seconds=round(seconds, 3))

    async def _step(self) -> None:
        before = self._inputs.offsets()
        batches = await self._inputs.poll()
        async with self._committed:
            rest_until = await self._take(batches, before)
        if rest_until:
            await asyncio.sleep(rest_until - time.monotonic())

    async def _take(self, batches: list[Batch], before: object) -> float | None:
        """Process and commit what was read since the offsets `before`. Returns the time until which
        the next poll should wait."""
        journal, inputs, metrics = self._journal, self._inputs, self._context.metrics
        transaction = Transaction(self._context.topics, self._number)
        until = inputs.next_tick()
        if batches or (until and journal.engine.next_tick <= until):
            await self._context.run_engine(self._process, transaction, batches, until)
        else:  # at most the clock moves
            self._process(transaction, batches, until)
        lag, now = inputs.lag(), time.monotonic()
        due = bool(inputs.losses) or inputs.offsets() != before or transaction.has_ticked
        # A task with a backlog shares the time for reports with all the others.
        sharers = 1 if lag == 0 and not batches else self._context.task_count()
        pause = max(_REPORT_SECONDS, self._report_cost * sharers / _REPORT_SHARE)
        report = now - self._reported >= pause
        snapshot = not self._snapshot_taken.is_set()
        if due or snapshot or (report and journal.unreported):
            await self._commit(transaction, report, snapshot)
        if snapshot:
            self._snapshot_taken.set()
        if lag is not None:
            metrics.lag.labels(self._number).set(inputs.unread())
            metrics.progress.labels(self._number).set(inputs.progressed_at())
        if transaction.may_be_awaited:
            self._hurry_until = now + _HURRY_SECONDS
        return now + _COMMIT_SECONDS if batches and lag == 0 and now > self._hurry_until else None

    def _process(self, transaction: Transaction, batches: list[Batch], until: float | None) -> None:
        for batch in batches:
            transaction.publish(self._journal.process(batch), batch)
        if until and (ticked := self._journal.tick(until)) is not None:
            transaction.publish(ticked)
            transaction.has_ticked = True

    async def _commit(self, transaction: Transaction, report: bool, snapshot: bool = False) -> None:
        journal, inputs, metrics = self._journal, self._inputs, self._context.metrics

        def store() -> None:
            transaction.store("state", journal.changes(snapshot).items())
            # Whoever gets a receipt must then find the new status, so that goes first.
            receipts, journal.engine.receipts = journal.engine.receipts, []
            self._report(transaction, everything=report or bool(receipts))
            transaction.store("status", self._reporter.report_incidents())
            transaction.store("status", [(RECEIPT_KEY, msgpack.encode(each)) for each in receipts])

        with metrics.commit_time.time():
            transaction.publish(inputs.losses)
            inputs.losses.clear()
            journal.marks[COMMITS] += 1
            await self._context.run_engine(store)
            if transaction.has_outcomes and "outcomes" not in self._context.topics.partitions:
                async with self._context.connector.admin() as admin:
                    await require_outcomes(admin, self._context.topics)
            offsets = inputs.tagged_offsets(commit_tag(journal.marks[COMMITS]))
            await transaction.commit(self._producer, offsets, inputs.check_topic)
        self._sent += len(transaction)
        metrics.count(journal.engine.accepted, transaction.rejects)
        log_changes(journal.engine)

    def _report(self, transaction: Transaction, everything: bool) -> None:
        """A deletion cannot wait: after a restore, nothing would remember it."""
        unreported, began = self._journal.unreported, time.thread_time()
        names = (
            set(unreported) if everything else unreported - self._journal.engine.experiments.keys()
        )
        transaction.store("status", self._reporter.report(names))
        unreported -= names
        if everything:
            self._reported, self._report_cost = time.monotonic(), time.thread_time() - began

    def _log(self, level: int, message: str, **fields: Any) -> None:
        log.log(level, message, extra={"partition": self._number, **fields})
