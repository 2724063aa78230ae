"""How far the whole group has read the input, so that a task knows when nothing is on its way.

An event may wait behind an open transaction, in a partition with no owner, or in a forward. The
first two keep the group's offset below the high watermark. The last shows in the forwarded topic.
"""

import asyncio
import logging
import time
from contextlib import AsyncExitStack
from typing import Any, NamedTuple

from aiokafka import TopicPartition
from aiokafka.errors import UnknownTopicOrPartitionError
from aiokafka.structs import OffsetAndMetadata

from ..engine.records import TICK_SECONDS
from .connection import DEADLINE, Connector, close, explain
from .tasks import failure_of
from .topics import Topics, look_up_input

_READ_TO = "driftarm read to "

log = logging.getLogger(__name__)


def read_to_tag(record_time: float) -> str:
    """For the metadata of an input partition's offset. It shows progress within a backlog."""
    return f"{_READ_TO}{record_time:.0f}"


class Reading(NamedTuple):
    until: float  # all input from before this time has been processed, or forwarded
    forwarded_ends: dict[TopicPartition, int]  # the forwarded part lies before these offsets


class _End(NamedTuple):
    offset: int
    seen_at: float


class GroupProgress:
    def __init__(self, connector: Connector, topics: Topics) -> None:
        self.reading: Reading | None = None
        self.input_is_missing = False
        self._connector, self._topics, self._topic_id = connector, topics, 0
        self._awaited: dict[TopicPartition, _End] = {}  # an end that the group has yet to reach
        self._read_to: dict[TopicPartition, float] = {}
        self._read_ends: dict[TopicPartition, int] = {}  # the last ends, if all was read up to them

    async def run(self) -> None:
        while error := await failure_of(self._follow()):
            log.warning("cannot tell how far the input is read", extra={"error": explain(error)})
            await asyncio.sleep(TICK_SECONDS)

    async def _follow(self) -> None:
        # Under `read_uncommitted`, a partition's end is its high watermark.
        consumer = self._connector.consumer(isolation_level="read_uncommitted")
        admin = self._connector.admin_client()
        async with AsyncExitStack() as stack:
            stack.push_async_callback(close, consumer)
            stack.push_async_callback(close, admin)
            async with asyncio.timeout(DEADLINE):
                await consumer.start()
                await admin.start()
            while True:
                async with asyncio.timeout(DEADLINE):
                    self.reading = await self._take_reading(consumer, admin)
                await asyncio.sleep(TICK_SECONDS)

    async def _take_reading(self, consumer: Any, admin: Any) -> Reading:
        """The order matters: each answer must be newer than the one before."""
        topics, now = self._topics, time.time()
        await self._watch_input(admin._client)
        ends = await consumer.end_offsets(self._partitions("events", topics.partitions["events"]))
        if self.reading and ends == self._read_ends:  # nothing has come since all was read
            self._read_to = dict.fromkeys(ends, now)
            return self.reading._replace(until=now)
        committed = await admin.list_consumer_group_offsets(topics.prefix)
        forwarded = await consumer.end_offsets(self._partitions("forwarded", topics.homes))
        for at, end in ends.items():
            known = self._known_time(at, _End(end, now), committed.get(at))
            self._read_to[at] = max(known, self._read_to.get(at, 0.0))
        until = min(now, *self._read_to.values())
        self._read_ends = ends if until == now else {}
        return Reading(until, forwarded)

    async def _watch_input(self, client: Any) -> None:
        try:
            await look_up_input(client, self._topics)
        except UnknownTopicOrPartitionError:
            self.input_is_missing = True
            raise
        self.input_is_missing = False
        if self._topics.input_id != self._topic_id:
            self._topic_id = self._topics.input_id
            self._awaited, self._read_to, self._read_ends = {}, {}, {}

    def _known_time(
        self, at: TopicPartition, end: _End, committed: OffsetAndMetadata | None
    ) -> float:
        """A busy partition is never read to its end, but it passes the ends that it once had."""
        offset, tag = (max(0, committed.offset), committed.metadata) if committed else (0, "")
        awaited = self._awaited.setdefault(at, end)
        if end.offset < awaited.offset:  # the topic was cut back
            awaited = self._awaited[at] = end
        if offset >= awaited.offset:
            self._awaited[at] = end
            return end.seen_at if offset >= end.offset else awaited.seen_at
        return float(tag.removeprefix(_READ_TO)) if tag.startswith(_READ_TO) else 0.0

    def _partitions(self, role: str, count: int) -> list[TopicPartition]:
        return [TopicPartition(self._topics[role], number) for number in range(count)]
