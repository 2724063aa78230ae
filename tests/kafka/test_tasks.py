"""aiokafka's stray and swallowed cancellations end no task, and confirm no send."""

import asyncio
import time
from types import SimpleNamespace
from unittest.mock import AsyncMock, MagicMock

import pytest
from aiokafka.errors import KafkaError
from aiokafka.producer.message_accumulator import MessageBatch

from driftarm.service.kafka import connection, tasks
from driftarm.service.kafka.follower import Follower
from driftarm.service.kafka.partition_task import PartitionTask
from driftarm.service.kafka.progress import GroupProgress
from driftarm.service.kafka.topics import Topics
from driftarm.service.kafka.transaction import Transaction
from driftarm.service.settings import Settings


async def stray(*_, **__):
    raise asyncio.CancelledError


async def fail():
    raise KafkaError("refused")


@pytest.mark.parametrize(
    ("kind", "method"),
    [(PartitionTask, "_live"), (GroupProgress, "_follow"), (Follower, "_follow")],
)
def test_a_task_outlives_a_stray_cancellation_and_ends_at_a_real_one(caplog, kind, method):
    async def run():
        attempts, third = [lambda: tasks.run_all([fail()]), stray], asyncio.Event()

        async def attempt():
            if attempts:
                await attempts.pop(0)()
            third.set()
            await asyncio.Future()

        context = SimpleNamespace(metrics=MagicMock(), heartbeat=0, settled=AsyncMock())
        arguments = {PartitionTask: [context, 0], GroupProgress: [None, None]}
        owner = kind(*arguments.get(kind, [MagicMock(), None, None, None, None]))
        setattr(owner, method, attempt)
        job = asyncio.create_task(owner.run())
        await asyncio.wait_for(third.wait(), 10)
        job.cancel()
        await asyncio.wait([job], timeout=5)
        assert job.cancelled()

    asyncio.run(run())
    assert [record.error for record in caplog.records] == [
        "KafkaError: refused",
        "KafkaError: a call was cancelled",
    ]


@pytest.mark.parametrize("then", [fail, asyncio.Future])
def test_a_real_cancellation_holds_though_the_work_swallows_it(monkeypatch, then):
    async def swallow():
        try:
            await asyncio.Future()
        except asyncio.CancelledError:
            await then()

    async def run():
        job = asyncio.create_task(tasks.failure_of(swallow()))
        await asyncio.sleep(0.01)
        job.cancel()
        await asyncio.wait([job], timeout=5)
        assert (job.cancelled(), len(asyncio.all_tasks())) == (True, 1)

    monkeypatch.setattr(tasks, "_CANCEL_AGAIN_SECONDS", 0.01)
    asyncio.run(run())


def test_a_transaction_is_not_committed_without_a_send_that_was_cancelled():
    producer = AsyncMock(create_batch=MagicMock(), send_batch=stray)
    transaction = Transaction(Topics("test", {"state": 1}, 1), 0)
    transaction.store("state", [("key", b"value")])
    failure = asyncio.run(tasks.failure_of(transaction.commit(producer, {}, AsyncMock())))
    assert (type(failure), producer.commit_transaction.called) == (KafkaError, False)


def test_an_admin_client_that_does_not_close_is_given_up(monkeypatch):
    async def run():
        async with connection.Connector(Settings(kafka="127.0.0.1:1")).admin() as admin:
            admin._client.close = lambda: asyncio.sleep(15)

    monkeypatch.setattr(connection.AIOKafkaAdminClient, "start", AsyncMock())
    began = time.monotonic()
    asyncio.run(run())
    assert time.monotonic() - began < 10


def test_only_the_leftovers_of_a_failed_producer_are_kept_out_of_the_log():
    loop, bug = MagicMock(), {"exception": KeyError("a bug")}
    leftovers = [KafkaError(), KeyError(object.__new__(MessageBatch))]
    for context in [*({"exception": error} for error in leftovers), bug]:
        connection.hush_dropped_clients(loop, context)
    loop.default_exception_handler.assert_called_once_with(bug)
