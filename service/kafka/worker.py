"""A member of the consumer group: runs a task for each partition that the group gives it."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from aiokafka import ConsumerRebalanceListener
from aiokafka.errors import GroupAuthorizationFailedError, InvalidSessionTimeoutError

from ..backend import Backend, Submission
from ..console.queries import Query
from ..engine.config_files import Origin
from ..engine.definition import Definition
from ..errors import UserError
from ..settings import Settings
from .connection import DEADLINE, Connector, close, explain, hush_dropped_clients
from .context import Context
from .follower import HOMES_KEY, Follower
from .gateway import Gateway
from .outcomes import read_outcomes
from .partition_task import PartitionTask
from .progress import GroupProgress
from .receipts import Receipts
from .relay import Answerer, Relay
from .sender import Messages, Sender
from .tasks import failure_of
from .topics import check_partitions, prepare_topics

_STARTING_SECONDS = 30.0
_PARTING_SECONDS = 8.0  # for the last commits; without them the next owner replays a journal

log = logging.getLogger(__name__)


class KafkaWorker(Backend, ConsumerRebalanceListener):
    """The group's consumer only tracks membership. Each partition task reads with a consumer of its
    own, so one that restores holds up no other, and a rebalance does not disturb one that stays."""

    def __init__(self, definitions: Mapping[str, Definition], settings: Settings) -> None:
        super().__init__(definitions)
        self._settings, self._origin = settings, Origin(settings.config_path, time.time())
        self._receipts = Receipts()
        self._connector = Connector(settings)
        self._heartbeat = min(1.0, settings.session_timeout / 6)
        self._member = self._connector.consumer(
            group_id=settings.prefix,
            auto_offset_reset="latest",
            session_timeout_ms=int(settings.session_timeout * 1000),
            rebalance_timeout_ms=int(max(settings.session_timeout, 2 * _PARTING_SECONDS) * 1000),
            heartbeat_interval_ms=int(self._heartbeat * 1000),
            request_timeout_ms=int((max(settings.session_timeout, DEADLINE) + 5) * 1000),
        )
        self._assigned: dict[int, tuple[PartitionTask, asyncio.Task[None]]] = {}
        self._engines = ThreadPoolExecutor(1, "engine")  # more would only contend for the GIL
        self._settled = asyncio.Event()
        self._answered = self._joined = False
        self._closers: list[Callable[[], Awaitable[None]]] = []

    @property
    def ready(self) -> bool:
        running = all(task.running for task, _ in self._assigned.values())
        return self._joined and running and not self._progress.input_is_missing

    def own_experiments(self) -> list[str]:
        return [name for name, home in list(self.board.homes.items()) if home in self._assigned]

    def owns(self, name: str) -> bool:
        return self._is_current(self.home_of(name))

    def owned_partitions(self) -> set[int]:
        return set(filter(self._is_current, self._assigned))

    def _is_current(self, home: int) -> bool:
        """Once the follower has read our token, it has read all that earlier owners published."""
        task, _ = self._assigned.get(home, (None, None))
        return task is not None and task.token == self._follower.started.get(home)

    def home_of(self, name: str) -> int:
        return self._topics.home_of(name)

    async def experiments(self) -> list[str]:
        return list(self.board.homes)

    async def _answer(self, home: int, query: Query) -> bytes:
        return await self._relay.ask(home, query)

    def _answerer_for(self, home: int) -> Answerer | None:
        return self._assigned[home][0].answer if home in self._assigned else None

    def outcomes(self, name: str) -> AsyncIterator[list[bytes]]:
        return read_outcomes(self._connector, self._topics, name)

    async def _wait_for(self, submission: Submission) -> None:
        try:
            await submission.done
            if submission.pending:
                await self._receipts.collect(submission)
        finally:
            self._receipts.abandon(submission)

    async def start(self) -> None:
        """A cluster that has answered gets some patience: one of its brokers may have just died."""
        asyncio.get_running_loop().set_exception_handler(hush_dropped_clients)
        began = time.monotonic()
        while error := await failure_of(self._connect()):
            await self._disconnect()
            if not self._answered or time.monotonic() - began > _STARTING_SECONDS:
                reason = await self._connector.why_unreachable() or explain(error)
                hint = "check the address, and the TLS and SASL settings"
                raise UserError(f"cannot reach Kafka at {self._settings.kafka} ({reason}); {hint}")
            log.warning("cannot start yet", extra={"error": explain(error)})
            await asyncio.sleep(1)

    async def _connect(self) -> None:
        settings, connector = self._settings, self._connector
        async with connector.admin() as admin:
            self._answered = True
            self.cluster_id = (await admin.describe_cluster())["cluster_id"]
            self._topics = await prepare_topics(admin, settings.prefix, settings.partitions)
        sender, own_sender = Sender(connector, self._topics), Sender(connector, self._topics)
        self._gateway = Gateway(sender, self._topics, self.metrics, self._receipts)
        self._relay = Relay(own_sender, self._answerer_for)  # so that events never wait for it
        self._follower = Follower(connector, self._topics, self.board, self._receipts, self._relay)
        self._closers = [self._follower.close, sender.close, own_sender.close]
        await self._follower.catch_up()
        self._topics.homes = self._follower.homes or self._topics.homes
        check_partitions(self._topics)
        homes: Messages = {("status", 0): [(HOMES_KEY, b"%d" % self._topics.homes)]}
        if not self._follower.homes and (failure := await sender.send(homes)):
            raise failure

    async def _disconnect(self) -> None:
        closers, self._closers = self._closers, []
        await asyncio.gather(*(closer() for closer in closers))

    async def run(self) -> None:
        async with asyncio.TaskGroup() as self._jobs:
            self._progress = GroupProgress(self._connector, self._topics)
            jobs = (self._follower.run(), self._progress.run(), self._relay.run(), self._stay())
            background = list(map(self._jobs.create_task, jobs))
            while (submissions := await self.next_submissions()) or not self.stopping:
                await self._gateway.forward(submissions)
            for task, _ in self._assigned.values():
                task.stopping = True
            if parting := [job for task, job in self._assigned.values() if task.running]:
                await asyncio.wait(parting, timeout=_PARTING_SECONDS)
            for job in background + [job for _, job in self._assigned.values()]:
                job.cancel()

    async def close(self) -> None:
        self.stopping = True
        await asyncio.gather(close(self._member), self._disconnect())

    async def on_partitions_revoked(self, revoked: Any) -> None:  # pyright: ignore
        self._settled.clear()
        if not self.stopping:
            with suppress(TimeoutError):
                async with asyncio.timeout(_PARTING_SECONDS / 4):
                    await asyncio.gather(*(task.snapshot() for task, _ in self._assigned.values()))

    async def on_partitions_assigned(self, assigned: Any) -> None:  # pyright: ignore
        self._member.pause(*assigned)
        if self.stopping:
            return
        numbers = {at.partition for at in assigned if at.partition < self._topics.homes}
        for number in self._assigned.keys() - numbers:
            self._assigned.pop(number)[1].cancel()
        context = Context(
            self._connector,
            self._topics,
            self._progress,
            self.definitions,
            self._origin,
            self.metrics,
            self._settled,
            self._heartbeat,
            self._assigned.__len__,
            self._follower.started.__contains__,
            self._engines,
        )
        for number in numbers - self._assigned.keys():
            task = PartitionTask(context, number)
            self._assigned[number] = (task, self._jobs.create_task(task.run()))
        self._joined = True
        self._settled.set()
        log.info("assigned", extra={"partitions": sorted(numbers)})

    async def _stay(self) -> None:
        """Join the group, and poll so that it keeps this member."""
        if error := await failure_of(self._member.start()):
            raise UserError(f"cannot join the consumer group: {explain(error)}")
        self._member.subscribe([self._topics["events"]], listener=self)
        while error := await failure_of(self._poll()):
            if isinstance(error, GroupAuthorizationFailedError | InvalidSessionTimeoutError):
                raise UserError(f"cannot join the consumer group: {error}")
            log.warning("the consumer group failed", extra={"error": explain(error)})
            await asyncio.sleep(1)

    async def _poll(self) -> None:
        while True:
            await self._member.getmany(timeout_ms=1000)
