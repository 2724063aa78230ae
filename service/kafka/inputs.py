"""What one partition task reads: its partitions of the input, and the events forwarded to it."""

import asyncio
import logging
import time
from typing import Any

import numpy as np
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import OffsetOutOfRangeError
from aiokafka.structs import OffsetAndMetadata
from msgspec import msgpack

from ..engine.records import Batch, Reject
from ..refusals import Source
from .connection import DEADLINE, Committed
from .context import Context
from .fetching import fetch, set_broker_wait
from .identity import TopicReplaced
from .progress import Reading, read_to_tag
from .topics import look_up_input

_UNTIL, _TOPIC_ID = "until", "events id"  # in the marks: the latest tick, and the input topic's id

_OURS = "driftarm"  # begins the metadata of each offset that a worker commits

_IDLE_AFTER, _IDLE_WAIT, _BUSY_WAIT = 5.0, 6.0, 0.1  # seconds

log = logging.getLogger(__name__)


class Inputs:
    """Input partition N is read by task N modulo the number of home partitions, so partitions
    that were added to the topic are read too."""

    def __init__(
        self,
        context: Context,
        consumer: AIOKafkaConsumer,
        client: Any,
        home: int,
        marks: dict[str, int],
    ) -> None:
        """`client` is not busy fetching. `marks` holds the offsets, and is saved with the state."""
        self.losses: list[Reject] = []  # the driver empties this
        self._context, self._topics = context, context.topics
        self._consumer, self._client, self._home, self._marks = consumer, client, home, marks
        self._partitions: dict[TopicPartition, str] = {}  # with their keys in `marks`
        self._count = 0  # of the input's partitions, when they were last assigned
        self._forwarded = TopicPartition(self._topics["forwarded"], home)
        self._record_times: dict[TopicPartition, float] = {}  # up to which each has been read
        self._progressed: dict[TopicPartition, float] = {}  # when each last moved, or was done
        self._reading: Reading | None = None  # one whose forwards are still to be read
        self._fetched_at = time.time()
        self._until = float(marks.get(_UNTIL, 0))

    async def open(self, committed: Committed) -> None:
        topic_id = await self._look_up()
        if self._marks.setdefault(_TOPIC_ID, topic_id) != topic_id:
            self._follow_new_topic(topic_id, committed)
        await self._assign(committed)

    async def _look_up(self) -> int:
        """Returns the input topic's id."""
        async with asyncio.timeout(DEADLINE):
            await look_up_input(self._client, self._topics)
        return self._topics.input_id

    async def _assign(self, committed: Committed) -> None:
        topics, marks = self._topics, self._marks
        self._count = topics.partitions["events"]
        wanted = [("events", p) for p in range(self._home, self._count, topics.homes)]
        wanted.append(("forwarded", self._home))
        self._partitions = {TopicPartition(topics[role], p): f"{role}/{p}" for role, p in wanted}
        for at in self._partitions.keys() & committed.keys():
            self._heed_operator(at, committed[at])
        self._consumer.assign(list(self._partitions))
        starts, _ = await self._bounds()
        for at, key in self._partitions.items():
            self._consumer.seek(at, marks.setdefault(key, starts[at]))
            self._progressed.setdefault(at, time.time())

    def _follow_new_topic(self, topic_id: int, committed: Committed) -> None:
        """The offsets so far were in another topic of the same name."""
        self._marks[_TOPIC_ID] = topic_id
        for key in [key for key in self._marks if key.startswith("events/")]:
            at = TopicPartition(self._topics["events"], int(key.partition("/")[2]))
            if at in committed and committed[at].metadata.startswith(_OURS):
                del committed[at]
            why = "the topic was made anew, and is read from its start"
            self._note_loss(at, self._marks.pop(key), why)

    def _heed_operator(self, at: TopicPartition, committed: OffsetAndMetadata) -> None:
        """An operator may say where to start, or skip input. Going back would count it twice."""
        key = self._partitions[at]
        offset = self._marks.setdefault(key, committed.offset)
        if committed.metadata.startswith(_OURS) or committed.offset == offset:
            return
        if committed.offset > offset:
            self._marks[key] = committed.offset
            self._context.metrics.lost.inc(committed.offset - offset)
            why = f"an offset reset skips offsets {offset} to {committed.offset - 1}"
            self._note_loss(at, offset, why)
        else:
            log.error(
                f"the offset reset of {at.topic}, partition {at.partition}, to {committed.offset} "
                f"is undone: the events up to {offset} have been counted. To count them again, "
                "copy them to the input of a new --prefix"
            )

    async def check_topic(self) -> None:
        """Before each commit: what was read must be from the topic that the offsets are in."""
        self._expect_topic(await self._look_up())

    def _expect_topic(self, topic_id: int) -> None:
        """A new topic is followed only after a restore, which drops all that told of the old."""
        if topic_id != self._marks[_TOPIC_ID]:
            raise TopicReplaced(self._topics["events"])

    async def poll(self) -> list[Batch]:
        consumer = self._consumer
        self._expect_topic(self._topics.input_id)  # a fetch shows nothing if the ends are the same
        if self._topics.partitions["events"] != self._count:
            await self._assign({})
        is_idle = time.time() > self._fetched_at + _IDLE_AFTER
        set_broker_wait(consumer, _IDLE_WAIT if is_idle else _BUSY_WAIT)
        try:
            fetched = await fetch(consumer, 1.5 if is_idle else 0.2)
        except OffsetOutOfRangeError as error:
            await self._skip_loss(list(error.args[0]))
            return []
        if fetched:  # the next fetch begins before the next poll, and must not wait for long
            set_broker_wait(consumer, _BUSY_WAIT)
        batches: list[Batch] = []
        now = time.time()
        for at, records in fetched.items():
            self._fetched_at = now
            if at == self._forwarded:
                batches += [msgpack.decode(record.value, type=Batch) for record in records]
            else:
                batch, self._record_times[at] = _batch(records, at.partition, now)
                batches.append(batch)
        for batch in batches:
            batch.read_after = self._until
        async with asyncio.timeout(DEADLINE):
            for at, key in self._partitions.items():
                before, self._marks[key] = self._marks[key], await consumer.position(at)
                if self._marks[key] != before or not self._unread_in(at):
                    self._progressed[at] = now
        return batches

    def next_tick(self) -> float | None:
        """A new time before which all events for this home have been polled, if there is one."""
        reading = self._reading = self._reading or self._context.progress.reading
        if not reading or self.offsets()[self._forwarded] < reading.forwarded_ends[self._forwarded]:
            return None
        self._reading = None
        if reading.until <= self._until:
            return None
        self._until, self._marks[_UNTIL] = reading.until, int(reading.until)
        return reading.until

    def offsets(self) -> dict[TopicPartition, int]:
        return {partition: self._marks[key] for partition, key in self._partitions.items()}

    def tagged_offsets(self, commit_tag: str) -> Committed:
        tags = {at: read_to_tag(self._record_times.get(at, 0.0)) for at in self._partitions}
        tags[self._forwarded] = commit_tag
        return {at: OffsetAndMetadata(n, tags[at]) for at, n in self.offsets().items()}

    def unread(self) -> int:
        """Records that wait, also those that an open transaction holds back."""
        return sum(map(self._unread_in, self._partitions))

    def progressed_at(self) -> float:
        """When the partition that has been stuck for longest last moved."""
        return min(self._progressed.values())

    def _unread_in(self, at: TopicPartition) -> int:
        return max(0, (self._consumer.highwater(at) or 0) - self._marks[self._partitions[at]])

    def lag(self) -> int | None:
        """Records that can be read now. None if the broker has not said so lately."""
        lag = 0
        for partition, offset in self.offsets().items():
            end = self._consumer.last_stable_offset(partition)
            polled = self._consumer.last_poll_timestamp(partition)
            is_stale = polled is None or time.time() - polled / 1000 > _IDLE_WAIT + 2
            if end is None or (end <= offset and is_stale):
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
            self._note_loss(partition, offset, why)
        for partition, key in self._partitions.items():
            self._consumer.seek(partition, self._marks[key])

    def _note_loss(self, at: TopicPartition, offset: int, why: str) -> None:
        log.error(reason := f"input lost in {at.topic}, partition {at.partition}: {why}")
        source: Source = {"partition": at.partition, "offset": offset}
        self.losses.append(Reject(reason, "lost", source, ""))


def _batch(records: list[Any], partition: int, now: float) -> tuple[Batch, float]:
    """Also returns the time of the earliest record. A producer's clock may be wrong, but no record
    comes from the future."""
    stamps = np.fromiter([record.timestamp or 0 for record in records], np.int64) / 1000
    credible = (stamps > 0) & (stamps <= now)
    offsets = range(records[0].offset, records[-1].offset + 1)
    batch = Batch(
        [record.value or b"" for record in records],
        np.where(credible, stamps, now).tolist(),
        list(offsets) if len(offsets) == len(records) else [record.offset for record in records],
        "offset",
        {"partition": partition},
    )
    return batch, float(stamps.min()) if credible.all() else 0.0
