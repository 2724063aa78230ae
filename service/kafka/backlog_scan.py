"""A scan of the whole backlog, for the partitions that each experiment's events are in.

The join cannot wait for a partition that it has never heard from. Without the scan it might run
through days of one partition's choices before it sees the first of their rewards in another.
"""

import asyncio
import logging
import time
from collections import defaultdict
from typing import Any

from aiokafka import TopicPartition
from msgspec import msgpack

from ..engine.engine import experiments_with_traffic
from ..engine.records import Batch
from .connection import DEADLINE, Connector, close
from .fetching import fetch_up_to
from .topics import Topics

log = logging.getLogger(__name__)


class BacklogScan:
    """Partition tasks that start together share one scan."""

    def __init__(self, connector: Connector, topics: Topics) -> None:
        self._connector, self._topics = connector, topics
        self._sources: dict[str, set[int]] = {}
        self._taken = 0.0
        self._taking = asyncio.Lock()

    async def sources(self, home: int, since: float) -> dict[str, list[int]]:
        """For this home partition's experiments, as the backlog stood at `since` or later."""
        async with self._taking:
            if self._taken < since:
                began, consumer = time.time(), self._connector.consumer()
                try:
                    self._sources, self._taken = await self._take(consumer), began
                finally:
                    await close(consumer)
        home_of = self._topics.home_of
        return {
            name: sorted(found) for name, found in self._sources.items() if home_of(name) == home
        }

    async def _take(self, consumer: Any) -> dict[str, set[int]]:
        sources, events = defaultdict[str, set[int]](set), self._topics["events"]
        async for at, records in fetch_up_to(consumer, await self._open(consumer), DEADLINE):
            values = [record.value or b"" for record in records]
            if at.topic == events:
                parts = [(at.partition, values)]
            else:
                batches = (msgpack.decode(value, type=Batch) for value in values)
                parts = [(batch.partition, batch.values) for batch in batches]
            for partition, values in parts:
                for name in experiments_with_traffic(values):
                    sources[name].add(partition)
        return sources

    async def _open(self, consumer: Any) -> dict[TopicPartition, int]:
        """Seek to what no task has read yet. Returns where that ends."""
        committed = await self._connector.committed_offsets()
        partitions = [
            TopicPartition(self._topics[role], number)
            for role in ("events", "forwarded")
            for number in range(self._topics.partitions[role])
        ]
        async with asyncio.timeout(DEADLINE):
            await consumer.start()
            starts = await consumer.beginning_offsets(partitions)
            ends = await consumer.end_offsets(partitions)
        for at in committed.keys() & starts.keys():
            starts[at] = max(starts[at], committed[at].offset)
        unread = {at: end for at, end in ends.items() if starts[at] < end}
        backlog = sum(end - starts[at] for at, end in unread.items())
        log.info("looking through the backlog", extra={"records": backlog})
        consumer.assign(list(unread))
        for at in unread:
            consumer.seek(at, starts[at])
        return unread
