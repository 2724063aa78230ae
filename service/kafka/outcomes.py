"""Reading one experiment's outcomes back from their topic."""

import asyncio
from collections.abc import AsyncIterator

from aiokafka import TopicPartition

from .connection import DEADLINE, Connector, close
from .fetching import fetch_up_to
from .topics import Topics


async def read_outcomes(
    connector: Connector, topics: Topics, name: str
) -> AsyncIterator[list[bytes]]:
    """All that are committed now."""
    if not (partitions := topics.partitions.get("outcomes")):
        return
    at, key = TopicPartition(topics["outcomes"], topics.home_of(name) % partitions), name.encode()
    consumer = connector.consumer(auto_offset_reset="earliest")
    try:
        async with asyncio.timeout(DEADLINE):
            await consumer.start()
            consumer.assign([at])
            ends = await consumer.end_offsets([at])
        async for _, records in fetch_up_to(consumer, ends, DEADLINE):
            yield [record.value for record in records if record.key == key]
    finally:
        await close(consumer)
