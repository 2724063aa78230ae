"""Puts the events that come by HTTP into the input topic."""

import asyncio
import logging
import time
from collections import defaultdict
from itertools import count

from aiokafka import AIOKafkaProducer
from msgspec import json

from ..backend import Submission, settle
from ..engine.events import Operation, Unreadable, decode_all
from ..engine.records import Reject
from ..status.metrics import Metrics
from .connection import DEADLINE, RECYCLE_AFTER, Connector, Message, close, explain, send_all
from .receipts import Receipts
from .tasks import failure_of, run_all
from .topics import Topics

log = logging.getLogger(__name__)


class Gateway:
    def __init__(
        self, connector: Connector, topics: Topics, metrics: Metrics, receipts: Receipts
    ) -> None:
        self._connector, self._topics, self._metrics = connector, topics, metrics
        self._producer: AIOKafkaProducer | None = None
        self._receipts, self._sent = receipts, 0

    async def forward(self, submissions: list[Submission]) -> None:
        """Refuses what is malformed. Only the experiment's own engine can judge the rest."""
        messages: defaultdict[tuple[str, int], list[Message]] = defaultdict(list)
        routes: dict[str, tuple[list[Message], bytes]] = {}  # an experiment's partition and key
        for submission in submissions:
            for index, raw, event in zip(count(), submission.events, decode_all(submission.events)):
                if isinstance(event, Operation) and not submission.done.cancelled():
                    raw = self._receipts.expect(submission, index)
                if route := routes.get(name := event.experiment):
                    route[0].append((route[1], raw))
                elif isinstance(event, Unreadable):
                    reject = Reject.of(event.refusal, {"index": index}, raw)
                    submission.rejects.append(reject)
                    messages["rejects", 0].append((None, json.encode(reject)))
                else:
                    part, key = messages["events", self._topics.home_of(name)], name.encode()
                    routes[name] = part, key
                    part.append((key, raw))
            self._metrics.count({}, submission.rejects)
        failure = None
        if error := await failure_of(self.send(messages)):
            failure = f"Kafka did not confirm the events: {explain(error)}"
            log.warning(failure)
        settle(submissions, failure)
        if failure or self._sent > RECYCLE_AFTER:
            await self.close()

    async def send(self, messages: dict[tuple[str, int], list[Message]]) -> None:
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
