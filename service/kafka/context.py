"""What a worker's homes share."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from ..engine.definition import Definition
from ..metrics import Metrics
from .connection import Connector
from .survey import Survey
from .topics import Topics


@dataclass(frozen=True)
class Context:
    connector: Connector
    topics: Topics
    survey: Survey
    definitions: Mapping[str, Definition]
    metrics: Metrics
    settled: asyncio.Event  # clear while the group rebalances
    heartbeat: float
    home_count: Callable[[], int]
