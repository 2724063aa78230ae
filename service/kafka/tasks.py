"""Running calls to aiokafka, which may raise a cancellation that nobody asked for, or swallow one.

asyncio takes a cancelled task for one that has ended well, so neither would show.
"""

import asyncio
from collections.abc import Coroutine, Iterable
from typing import Any

from aiokafka.errors import KafkaError

FAILURES = (KafkaError, TimeoutError, OSError)
_CANCEL_AGAIN_SECONDS = 10.0  # longer than it takes to close a task's clients

Work = Coroutine[Any, Any, None]


async def failure_of(work: Work) -> BaseException | None:
    """Returns the Kafka failure that ends the work, if one does. Other errors are raised.

    The work gets a task of its own, so that only the caller's cancellation is a real one.
    """
    task, failure = asyncio.create_task(work), None
    try:
        await asyncio.wait([task])
    except asyncio.CancelledError:
        task.add_done_callback(ended_well)  # so that asyncio logs no error of its last moments
        while task.cancel():
            await asyncio.wait([task], timeout=_CANCEL_AGAIN_SECONDS)
        raise
    if task.cancelled():
        return KafkaError("a call was cancelled")
    try:
        task.result()
    except* FAILURES as group:
        failure = group.exceptions[0]
    return failure


async def run_all(works: Iterable[Work]) -> None:
    """Side by side. Returns only if each has run to its end."""
    async with asyncio.TaskGroup() as group:
        tasks = list(map(group.create_task, works))
    for task in tasks:
        task.result()


def ended_well(task: asyncio.Task[None]) -> bool:
    return task.done() and not task.cancelled() and not task.exception()
