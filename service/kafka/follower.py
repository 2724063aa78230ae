"""Puts what all workers publish on this one's board, so that it can answer for any experiment."""

import asyncio
import logging
from typing import Any

from aiokafka import TopicPartition

from ..status.board import RECENT, Board
from .connection import DEADLINE, Connector, close, explain
from .fetching import fetch, fetch_up_to
from .receipts import RECEIPT_KEY, Receipts
from .relay import ANSWER_KEY, QUESTION_KEY, Relay
from .tasks import failure_of
from .topics import Topics

HOMES_KEY = b"homes"
STARTED_KEY = "started"  # in each home's partition; it outlives a deleted state topic

log = logging.getLogger(__name__)


class Follower:
    def __init__(
        self, connector: Connector, topics: Topics, board: Board, receipts: Receipts, relay: Relay
    ) -> None:
        self.homes: int | None = None  # as the first worker ever wrote it down
        self.started: dict[int, bytes] = {}  # each home that has ever committed: its task's token
        self._topics, self._board, self._receipts, self._relay = topics, board, receipts, relay
        self._consumer = connector.consumer(auto_offset_reset="earliest", fetch_max_wait_ms=3000)

    async def catch_up(self) -> None:
        topics, consumer = self._topics, self._consumer
        partitions = [
            TopicPartition(topics[role], partition)
            for role in ("allocations", "status", "alerts", "rejects")
            for partition in range(topics.partitions[role])
        ]
        async with asyncio.timeout(DEADLINE):
            await consumer.start()
            consumer.assign(partitions)
            starts = await consumer.beginning_offsets(partitions)
            ends = await consumer.end_offsets(partitions)
        self._board.alerts.clear()  # of an attempt that failed
        self._board.rejects.clear()
        for partition in partitions:
            compacted = partition.topic in (topics["allocations"], topics["status"])
            recent = ends[partition] - 2 * RECENT  # each commit takes an offset too
            consumer.seek(partition, max(starts[partition], 0 if compacted else recent))
        async for partition, records in fetch_up_to(consumer, ends, DEADLINE):
            self._put(partition, records)

    async def run(self) -> None:
        while error := await failure_of(self._follow()):
            log.warning("cannot read the published records", extra={"error": explain(error)})
            await asyncio.sleep(1)

    async def _follow(self) -> None:
        while True:
            for partition, records in (await fetch(self._consumer, 1)).items():
                self._put(partition, records)

    async def close(self) -> None:
        await close(self._consumer)

    def _put(self, partition: TopicPartition, records: list[Any]) -> None:
        board, role = self._board, partition.topic.rpartition(".")[2]
        if role in ("alerts", "rejects"):
            getattr(board, role).extend(record.value for record in records[-RECENT:])
            return
        for record in records:
            if role == "allocations":
                board.put_allocation(record.key.decode(), record.value)
            elif record.key == RECEIPT_KEY.encode():
                self._receipts.put(record.value)
            elif record.key in (QUESTION_KEY, ANSWER_KEY):
                self._relay.put(partition.partition, record.key, record.value)
            elif record.key == HOMES_KEY:
                self.homes = self.homes or int(record.value)
            elif record.key == STARTED_KEY.encode():
                self.started[partition.partition] = record.value
            else:
                board.put_page(record.key.decode(), record.value, partition.partition)
