"""What a worker's partition tasks share."""

import asyncio
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass

from ..engine.config_files import Origin
from ..engine.definition import Definition
from ..status.metrics import Metrics
from .connection import Connector
from .progress import GroupProgress
from .topics import Topics


@dataclass(frozen=True)
class Context:
    connector: Connector
    topics: Topics
    progress: GroupProgress
    definitions: Mapping[str, Definition]
    origin: Origin  # of the definitions
    metrics: Metrics
    settled: asyncio.Event  # clear while the group rebalances
    heartbeat: float
    task_count: Callable[[], int]
    has_started: Callable[[int], bool]  # whether a home had ever committed, by the status topic
    engines: Executor

    async def run_engine[T](self, work: Callable[..., T], *arguments: object) -> T:
        """Off the event loop, so that no input can keep the worker from its heartbeats."""
        return await asyncio.get_running_loop().run_in_executor(self.engines, work, *arguments)
