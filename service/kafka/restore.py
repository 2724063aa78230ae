"""Reading one home partition's state back from the state topic."""

import asyncio
from typing import Any

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from ..state.journal import Journal, damaged
from .connection import DEADLINE, Committed
from .fetching import fetch
from .topics import Topics

COMMITS = "commits"  # in the journal's marks, and as the metadata of the group's offsets


class StaleState(KafkaError):
    """The state is older than the group's offsets. A new leader can be so for a moment."""


def commit_tag(commits: int) -> str:
    return f"driftarm commit {commits}"


async def restore(
    consumer: AIOKafkaConsumer,
    topics: Topics,
    home: int,
    committed: Committed,
    has_started: bool,
) -> Journal:
    """The task's producer must have started first: that fences the old owner, and ends its
    open transaction."""
    where = f"topic {topics['state']}, partition {home}"
    stored, start = await _read_all(consumer, TopicPartition(topics["state"], home))
    if start > 0 and not stored:
        raise damaged(where, "its records were deleted")
    journal = await asyncio.to_thread(
        Journal, stored, where, lambda name: topics.home_of(name) == home
    )
    if journal.marks.setdefault("homes", topics.homes) != topics.homes:
        raise damaged(where, f"it was written for {journal.marks['homes']} partitions")
    tag = committed.get(TopicPartition(topics["forwarded"], home))
    known = (
        int(tag.metadata.rpartition(" ")[2]) if tag and tag.metadata.startswith("driftarm") else 0
    )
    if journal.marks.setdefault(COMMITS, 0) < known:
        problem = damaged(where, f"it holds {journal.marks[COMMITS]} of the {known} commits made")
        raise StaleState(problem) if stored else problem
    if has_started and not stored:  # the offsets above expire after a week
        raise damaged(where, "it is empty, though a worker has stored state there")
    return journal


async def _read_all(consumer: Any, partition: TopicPartition) -> tuple[dict[str, bytes], int]:
    """Also returns the first offset. Markers and aborted records move the position without
    yielding anything, so the end is where the position meets the high watermark."""
    stored: dict[str, bytes] = {}
    consumer.assign([partition])
    async with asyncio.timeout(DEADLINE) as deadline:
        start = position = (await consumer.beginning_offsets([partition]))[partition]
        consumer.seek(partition, start)
        while (end := consumer.highwater(partition)) is None or position < end:
            for record in (await fetch(consumer, 0.02)).get(partition, ()):
                key = (record.key or b"").decode(errors="replace")
                if record.value is None:
                    stored.pop(key, None)
                else:
                    stored[key] = record.value
            if position < (position := await consumer.position(partition)):
                deadline.reschedule(asyncio.get_running_loop().time() + DEADLINE)
    return stored, start
