"""One commit: the outputs, the state and the input position, all or none."""

import asyncio
import time
from collections import defaultdict
from collections.abc import Callable, Iterable

from aiokafka import AIOKafkaProducer
from msgspec import json, msgpack

from ...client.allocation import Allocation, Choice
from .. import limits
from ..engine.records import Batch, Deleted, Misrouted, Outcome, Output, Reject
from .connection import DEADLINE, Committed, Message, send_all
from .tasks import Work, run_all
from .topics import Topics

_ROLES = {Choice: "choices", Allocation: "allocations", Deleted: "allocations", Outcome: "outcomes"}
_encode = json.Encoder().encode


class Transaction:
    def __init__(self, topics: Topics, home: int) -> None:
        self.rejects: list[Reject] = []
        self.has_ticked = False
        self._topics, self._home = topics, home
        self._messages: defaultdict[str, list[Message]] = defaultdict(list)  # by role
        self._forwarded: defaultdict[int, list[Message]] = defaultdict(list)  # by home

    def __len__(self) -> int:
        return sum(map(len, [*self._messages.values(), *self._forwarded.values()]))

    @property
    def may_be_awaited(self) -> bool:
        """Whether it answers a request for a choice, or perhaps forwards one."""
        return "choices" in self._messages or bool(self._forwarded)

    @property
    def has_outcomes(self) -> bool:
        return "outcomes" in self._messages

    def publish(self, outputs: Iterable[Output], batch: Batch | None = None) -> None:
        """`batch` is the input that the outputs came from."""
        misrouted: defaultdict[int, list[int]] = defaultdict(list)
        for record in outputs:
            if type(record) is Misrouted:
                misrouted[self._topics.home_of(record.experiment)] += record.indexes
            elif type(record) is Reject:
                self.rejects.append(record)
                self._messages["rejects"].append((None, _encode(record)))
            else:
                key = record.experiment.encode()  # pyright: ignore[reportAttributeAccessIssue]
                value = None if type(record) is Deleted else _encode(record)
                self._messages[_ROLES.get(type(record), "alerts")].append((key, value))
        for home, indexes in misrouted.items():
            assert batch
            parts = batch.select(sorted(indexes), limits.EVENT_BYTES)
            self._forwarded[home] += [(None, msgpack.encode(part)) for part in parts]

    def store(self, role: str, records: Iterable[tuple[str, bytes | None]]) -> None:
        self._messages[role] += [(key.encode(), value) for key, value in records]

    async def commit(
        self,
        producer: AIOKafkaProducer,
        offsets: Committed,
        check: Callable[[], Work],
    ) -> None:
        """`check` runs beside the sends, and may stop the commit. After any exception the outcome
        is unknown: drop the producer, and restore."""
        topics, now = self._topics, time.time()
        sends = [
            (topics[role], self._home % topics.partitions[role], messages)
            for role, messages in self._messages.items()
            if messages
        ]
        sends += [(topics["forwarded"], home, parts) for home, parts in self._forwarded.items()]

        async def send_offsets() -> None:
            async with asyncio.timeout(DEADLINE):
                await producer.send_offsets_to_transaction(offsets, topics.prefix)

        await producer.begin_transaction()
        await run_all(
            [*(send_all(producer, *send, now) for send in sends), send_offsets(), check()]
        )
        async with asyncio.timeout(DEADLINE):
            await producer.commit_transaction()
