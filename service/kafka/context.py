"""What a worker's partition tasks share."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass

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
    metrics: Metrics
    settled: asyncio.Event  # clear while the group rebalances
    heartbeat: float
    task_count: Callable[[], int]
