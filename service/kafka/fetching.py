"""Unpacks what a consumer has fetched, in place of aiokafka's own reader.

That one builds a dataclass for each record, which costs more than all else that a worker does
with it. It also raises at a control batch that compaction has emptied, where Java's reads on.
"""

import math
import time
from collections.abc import AsyncIterator, Iterator
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.consumer import fetcher
from aiokafka.errors import CorruptRecordException
from aiokafka.record.control_record import ABORT_MARKER, ControlRecord
from aiokafka.record.memory_records import MemoryRecords

_RUN = 25_000  # records; a fetch of compressed ones can hold a million


def in_runs(value: bytes) -> bytes:
    """As a consumer's `value_deserializer`, it marks that consumer as one for `fetch`."""
    return value


async def fetch(consumer: AIOKafkaConsumer, seconds: float) -> dict[TopicPartition, list[Any]]:
    """One partition's next committed records, each with `key`, `value`, `offset` and `timestamp`.

    Taking a single run also keeps aiokafka from fetching ahead. What it got then would be stale
    by the end of a commit, and so every request would wait for one commit more.
    """
    fetched: Any = await consumer.getmany(timeout_ms=int(seconds * 1000), max_records=1)
    return {at: run for at, [run] in fetched.items()}


def set_broker_wait(consumer: Any, seconds: float) -> None:
    """For how long the broker holds a fetch that finds nothing. A long wait saves an idle worker's
    CPU, but can hold up a busy partition behind an empty one."""
    consumer._fetcher._fetch_max_wait_ms = int(seconds * 1000)


async def fetch_up_to(
    consumer: AIOKafkaConsumer, ends: dict[TopicPartition, int], patience: float
) -> AsyncIterator[tuple[TopicPartition, list[Any]]]:
    """Until each partition's position has reached its end. It may bring records beyond."""
    least, progress = math.inf, time.monotonic()
    while left := sum([max(0, end - await consumer.position(at)) for at, end in ends.items()]):
        if left < least:
            least, progress = left, time.monotonic()
        elif time.monotonic() - progress > patience:
            raise TimeoutError
        for at, records in (await fetch(consumer, 0.05)).items():
            yield at, records


class _Runs:
    """One partition's part of a fetch. aiokafka takes each run for a single record."""

    def __init__(self, at: TopicPartition, batches: Any, aborted: Any, offset: int) -> None:
        self.next_fetch_offset = offset
        self._at = at
        self._batches: Any = batches
        # Each aborted transaction, as its producer and first offset; the earliest is last.
        self._aborted = sorted(aborted or (), key=lambda transaction: -transaction[1])
        self._aborting: set[int] = set()  # producers that are in one now

    def __iter__(self) -> Iterator[list[Any]]:
        while run := self._next_run():
            yield run

    def _next_run(self) -> list[Any]:
        run, start, end = [], self.next_fetch_offset, self.next_fetch_offset
        while len(run) < _RUN and self._batches.has_next():
            batch = self._batches.next_batch()
            if not batch.validate_crc():
                self._batches = MemoryRecords(b"")  # so that the run is fetched again
                raise CorruptRecordException(f"a damaged batch in {self._at}")
            if self._is_committed_data(batch):
                run += batch
                if run and run[0].offset < start:  # a fetch begins with a whole batch
                    run = [record for record in run if record.offset >= start]
            end = batch.next_offset
        self.next_fetch_offset = end
        return run

    def _is_committed_data(self, batch: Any) -> bool:
        while self._aborted and self._aborted[-1][1] < batch.next_offset:
            self._aborting.add(self._aborted.pop()[0])
        if not batch.is_control_batch:
            return not (batch.is_transactional and batch.producer_id in self._aborting)
        if any(ControlRecord.parse(marker.key) == ABORT_MARKER for marker in batch):
            self._aborting.discard(batch.producer_id)
        return False


def _reader(*arguments: Any, stock: Any = fetcher.PartitionRecords) -> Any:
    return _Runs(*arguments[:4]) if in_runs in arguments else stock(*arguments)


fetcher.PartitionRecords = _reader  # other consumers in the process keep the stock one
