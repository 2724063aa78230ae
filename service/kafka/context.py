"""What a worker's partition tasks share."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ..engine.definition import Definition
from ..status.metrics import Metrics
from .backlog_scan import BacklogScan
from .connection import Connector
from .topics import Topics


@dataclass(frozen=True)
class Context:
    connector: Connector
    topics: Topics
    backlog: BacklogScan
    definitions: Mapping[str, Definition]
    metrics: Metrics
    settled: asyncio.Event  # clear while the group rebalances
    heartbeat: float
    task_count: Callable[[], int]
