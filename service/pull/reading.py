"""Reading a span of time in pieces that Prometheus can answer."""

import asyncio
from collections.abc import AsyncGenerator
from functools import partial
from typing import NamedTuple

from .prometheus import Prometheus, Query, Streams, TooLarge
from .retrying import Retrier

_POINTS = 200_000  # of all series in one answer, which bounds the memory that a pull needs
_STEPS = 2_000  # Prometheus allows 11,000, but many series may turn up in a span that had none
_REGROW_AFTER = 20  # answers in a row, since a timeout may have had a passing cause


class Chunk(NamedTuple):
    steps: range  # their times
    values: Streams
    trials: Streams | None  # None without a query for them

    @property
    def streams(self) -> Streams:
        return self.values if self.trials is None else self.trials

    @property
    def series(self) -> int:
        return max(len(self.values), len(self.trials or ()))


class Reader:
    def __init__(
        self, prometheus: Prometheus, query: Query, trials: Query | None, retry: Retrier
    ) -> None:
        self._prometheus, self._query, self._trials, self._retry = prometheus, query, trials, retry
        self._series = 1  # the most that a query has given
        self._most_steps, self._successes = _STEPS, 0

    async def read_all(self, steps: range) -> AsyncGenerator[Chunk]:
        """Prometheus works on the next chunk while the caller has this one."""
        if not steps:
            return
        chunk = await self.read(steps)
        while steps := steps[len(chunk.steps) :]:
            reading = asyncio.create_task(self.read(steps))
            try:
                yield chunk
                chunk = await reading
            finally:
                reading.cancel()
                await asyncio.gather(reading, return_exceptions=True)
        yield chunk

    async def read(self, steps: range) -> Chunk:
        """As many of the first steps as fit into one answer."""
        while True:
            part = steps[: max(1, min(self._most_steps, _POINTS // self._series))]
            try:
                chunk = await self._retry(partial(self._read_whole, part))
            except TooLarge:
                self._most_steps, self._successes = len(part) // 2, 0
            else:
                self._successes += 1
                if self._successes % _REGROW_AFTER == 0:
                    self._most_steps = min(_STEPS, 2 * self._most_steps)
                self._series = max(self._series, chunk.series)
                return chunk

    async def _read_whole(self, steps: range) -> Chunk:
        values = await self._prometheus.streams(self._query, steps)
        trials = self._trials and await self._prometheus.streams(self._trials, steps)
        return Chunk(steps, values, trials)
