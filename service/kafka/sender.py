"""Sends records outside any transaction."""

import asyncio
import time

from aiokafka import AIOKafkaProducer

from .connection import DEADLINE, RECYCLE_AFTER, Connector, Message, close, send_all
from .tasks import failure_of, run_all
from .topics import Topics

Messages = dict[tuple[str, int], list[Message]]  # by role and partition


class Sender:
    """Its callers take turns."""

    def __init__(self, connector: Connector, topics: Topics) -> None:
        self._connector, self._topics = connector, topics
        self._producer: AIOKafkaProducer | None = None
        self._sent, self._turn = 0, asyncio.Lock()

    async def send(self, messages: Messages) -> BaseException | None:
        """Returns the failure, if Kafka has not confirmed them all."""
        async with self._turn:
            failure = await failure_of(self._send(messages))
            if failure or self._sent > RECYCLE_AFTER:
                await self.close()
            return failure

    async def _send(self, messages: Messages) -> None:
        if self._producer is None:
            self._producer, self._sent = self._connector.producer(), 0
            async with asyncio.timeout(DEADLINE):
                await self._producer.start()
        now = time.time()
        self._sent += sum(map(len, messages.values()))
        await run_all(
            send_all(self._producer, self._topics[role], partition, part, now)
            for (role, partition), part in messages.items()
        )

    async def close(self) -> None:
        if self._producer:
            await close(self._producer)
            self._producer = None
