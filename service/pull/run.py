"""A pull from its start: check the queries, load the past, and then follow the present."""

import asyncio
import math
import time
from contextlib import aclosing
from dataclasses import dataclass

from ..errors import UserError
from . import checks
from .console import Console, counted, moment
from .endpoint import Endpoint
from .monitor import RemoteMonitor
from .prometheus import Prometheus, Query
from .reading import Chunk, Reader
from .retrying import Retrier
from .samples import samples_of

# Seconds to wait for a server. One that is away at the start most likely has a wrong address.
_PATIENCE_AT_START, _PATIENCE_ONCE = 2.0, 120.0
_CHECKED_STEPS = 60
_PROGRESS_SECONDS = 10.0


@dataclass(frozen=True)
class Plan:
    experiment: str
    query: Query
    trials: Query | None
    step: int  # seconds, as are the next two
    history: int
    delay: int
    once: bool


class Pull:
    def __init__(self, plan: Plan, source: Endpoint, service: Endpoint, console: Console) -> None:
        self._plan, self._console = plan, console
        self._retry = Retrier(console, _PATIENCE_AT_START)
        self._prometheus = Prometheus(source, console)
        self._reader = Reader(self._prometheus, plan.query, plan.trials, self._retry)
        self._monitor = RemoteMonitor(plan.experiment, service, self._retry, console)
        self._is_checked = False

    async def run(self) -> None:
        plan = self._plan
        await self._monitor.open()
        now = await self._complete_until()
        self._retry.patience = _PATIENCE_ONCE if plan.once else math.inf
        await self._try_queries(now)
        first = self._first_step(now)
        steps = range(first, math.floor(now) + 1, plan.step)
        await self._catch_up(steps)
        if plan.once:
            self._check_outcome()
            return
        self._console.say("Following the present")
        while True:
            first += len(steps) * plan.step
            while (now := await self._complete_until()) < first:
                await asyncio.sleep(min(first - now, plan.step))
            steps = range(first, math.floor(now) + 1, plan.step)
            await (self._catch_up(steps) if len(steps) > 1 else self._load(steps, backfill=False))

    async def _complete_until(self) -> float:
        """The time up to which all scrapes should be in."""
        return await self._retry(self._prometheus.now) - self._plan.delay

    def _aligned(self, ts: float) -> int:
        return int(ts // self._plan.step) * self._plan.step

    async def _try_queries(self, now: float) -> None:
        """On the latest steps. The first read also tells the reader how many series to expect."""
        last, step = self._aligned(now), self._plan.step
        recent = range(last - _CHECKED_STEPS * step, last + 1, step)
        latest, known = await self._reader.read(recent[-1:]), self._monitor.sampled_at
        if known:
            self._is_checked = True
            if latest.streams and known.keys().isdisjoint(latest.streams):
                self._console.warn(
                    f"{self._plan.experiment!r} has had samples only of other streams, such as "
                    f"{next(iter(known))}. The past is loaded only into a new monitor"
                )
        else:
            self._check(await self._reader.read(recent))

    def _first_step(self, now: float) -> int:
        """An earlier run may have sent only a part of its last step."""
        if sampled_at := self._monitor.sampled_at:
            return self._aligned(max(sampled_at.values()))
        return self._aligned(max(0.0, now - self._plan.history))

    def _check(self, chunk: Chunk) -> None:
        if chunk.series and not self._is_checked:
            checks.check_queries(chunk, self._plan.query, self._plan.trials, self._console)
            self._is_checked = True

    async def _catch_up(self, steps: range) -> None:
        """Incidents page only at the end, and only if they are still open then."""
        began = time.monotonic()
        if steps:
            self._console.say(
                f"Loading {counted(len(steps), 'step')} of {steps.step:,} s from {moment(steps[0])}"
            )
        samples, streams = await self._load(steps, backfill=True)
        await self._monitor.end_backfill()
        if samples:
            self._console.say(
                f"Sent {counted(samples, 'sample')} of {counted(streams, 'stream')}, up to "
                f"{moment(steps[-1])}, in {time.monotonic() - began:,.1f} s"
            )

    async def _load(self, steps: range, backfill: bool) -> tuple[int, int]:
        """Returns how many samples it has sent, and of how many streams."""
        sent, streams, reported = 0, set[str](), time.monotonic()
        async with aclosing(self._reader.read_all(steps)) as chunks:
            async for chunk in chunks:
                sent += await self._send(chunk, backfill)
                streams.update(chunk.streams)
                if time.monotonic() - reported >= _PROGRESS_SECONDS and len(steps) > 1:
                    self._console.say(f"Reached {moment(chunk.steps[-1])}")
                    reported = time.monotonic()
        await self._monitor.settle()
        if steps and not sent and not self._plan.once:
            self._console.warn(self._no_series())
        return sent, len(streams)

    async def _send(self, chunk: Chunk, backfill: bool) -> int:
        plan, monitor = self._plan, self._monitor
        self._check(chunk)
        checks.warn_of_unmatched(chunk, self._console)
        # Only now, so that a mistyped query leaves nothing behind.
        if chunk.streams and not monitor.exists:
            note = "; ".join(" ".join(query) for query in (plan.query, plan.trials) if query)
            if await monitor.define(note):
                self._console.say(f"Defined the monitor {plan.experiment!r}")
        samples = samples_of(chunk, plan.experiment, backfill)
        await monitor.send(samples)
        return len(samples)

    def _check_outcome(self) -> None:
        if self._monitor.is_incomplete:
            raise UserError("not every sample has counted; see the warnings above")
        if not self._monitor.sampled_at:
            raise UserError(self._no_series())

    def _no_series(self) -> str:
        option = (self._plan.trials or self._plan.query).option
        return (
            f"{option} gives no series. Check that its targets are scraped, that its names are "
            "right, and that each range, such as [1m], holds at least two scrapes"
        )
