"""What one partition task reads: its partitions of the input, and the events forwarded to it."""

import asyncio
import logging
import time
from typing import Any

import numpy as np
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import OffsetOutOfRangeError
from msgspec import msgpack

from ..engine.records import Batch, Reject
from ..refusals import Source
from .connection import DEADLINE, Committed
from .context import Context
from .fetching import fetch

log = logging.getLogger(__name__)


class Inputs:
    """Input partition N is read by task N modulo the number of home partitions, so partitions
    that were added to the topic are read too."""

    def __init__(
        self, context: Context, consumer: AIOKafkaConsumer, home: int, marks: dict[str, int]
    ) -> None:
        """`marks` holds the offsets, and is saved with the state."""
        self.losses: list[Reject] = []  # the driver empties this
        self._context, self._topics = context, context.topics
        self._consumer, self._home, self._marks = consumer, home, marks
        self._partitions: dict[TopicPartition, str] = {}  # with their keys in `marks`
        self._count = self._topics.partitions["events"]

    async def open(self, committed: Committed) -> None:
        topics = self._topics
        wanted = [("events", p) for p in range(self._home, self._count, topics.homes)]
        wanted.append(("forwarded", self._home))
        self._partitions = {TopicPartition(topics[role], p): f"{role}/{p}" for role, p in wanted}
        for partition, key in self._partitions.items():
            if key not in self._marks and partition in committed:  # an operator has set it
                self._marks[key] = committed[partition].offset
        self._consumer.assign(list(self._partitions))
        starts, _ = await self._bounds()
        for partition, key in self._partitions.items():
            self._consumer.seek(partition, self._marks.setdefault(key, starts[partition]))

    async def poll(self) -> list[Batch]:
        consumer = self._consumer
        count = len(consumer.partitions_for_topic(self._topics["events"]) or ())
        if count > self._count:
            self._count = self._topics.partitions["events"] = count
            await self.open({})
        try:
            fetched = await fetch(consumer, 0.2)
        except OffsetOutOfRangeError as error:
            await self._skip_loss(list(error.args[0]))
            return []
        batches: list[Batch] = []
        for (topic, partition), records in fetched.items():
            if topic == self._topics["events"]:
                batches.append(_batch(records, partition))
            else:
                batches += [msgpack.decode(record.value, type=Batch) for record in records]
        async with asyncio.timeout(DEADLINE):
            for partition, key in self._partitions.items():
                self._marks[key] = await consumer.position(partition)
        return batches

    def offsets(self) -> dict[TopicPartition, int]:
        return {partition: self._marks[key] for partition, key in self._partitions.items()}

    def lag(self) -> int | None:
        """Records that can be read now. None if the broker has not said so lately."""
        lag = 0
        for partition, offset in self.offsets().items():
            end = self._consumer.last_stable_offset(partition)
            polled = self._consumer.last_poll_timestamp(partition)
            if end is None or polled is None or (end <= offset and time.time() - polled / 1000 > 2):
                return None
            lag += max(0, end - offset)
        return lag

    async def _bounds(self) -> tuple[Any, Any]:
        partitions = list(self._partitions)
        async with asyncio.timeout(DEADLINE):
            starts = await self._consumer.beginning_offsets(partitions)
            return starts, await self._consumer.end_offsets(partitions)

    async def _skip_loss(self, partitions: list[TopicPartition]) -> None:
        starts, ends = await self._bounds()
        committed = await self._context.connector.committed_offsets()
        for partition in partitions:
            key, start, end = self._partitions[partition], starts[partition], ends[partition]
            offset = self._marks[key]
            if offset < start:
                self._context.metrics.lost.inc(start - offset)
                why = f"offsets {offset} to {start - 1} were deleted before they were read"
                self._marks[key] = start
            elif offset <= end:
                continue
            elif committed and partition not in committed:  # deleting a topic drops its offsets
                why, self._marks[key] = "the topic was made anew, and is read from its start", start
            else:
                why, self._marks[key] = f"it was cut back from offset {offset} to {end}", end
            reason = f"input lost in {partition.topic}, partition {partition.partition}: {why}"
            log.error(reason)
            source: Source = {"partition": partition.partition, "offset": offset}
            self.losses.append(Reject(reason, "lost", source, ""))
        for partition, key in self._partitions.items():
            self._consumer.seek(partition, self._marks[key])


def _batch(records: list[Any], partition: int) -> Batch:
    now = time.time()  # a producer's clock may be wrong, but no record comes from the future
    stamps = np.fromiter([record.timestamp or 0 for record in records], np.int64) / 1000
    offsets = range(records[0].offset, records[-1].offset + 1)
    return Batch(
        [record.value or b"" for record in records],
        np.where((stamps > 0) & (stamps <= now), stamps, now).tolist(),
        list(offsets) if len(offsets) == len(records) else [record.offset for record in records],
        "offset",
        {"partition": partition},
    )
