"""The monitor on a running service, as a pull sees it."""

import asyncio
import time
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import httpx
from msgspec import DecodeError, Struct, json

from .. import limits
from ..errors import UserError
from .console import Console, counted
from .endpoint import Endpoint
from .retrying import Retrier
from .samples import Sample

_BODY_BYTES = 1_000_000  # proxies often allow no more, and other experiments wait while one is run
_FIRST_POLL, _LONGEST_POLL = 0.05, 2.0
_STUCK_SECONDS = 60.0  # in which a worker has run no sample


class _Definition(Struct):
    mode: str
    reward_window: float | None = None


class _View(Struct):
    definition: _Definition
    sampled_at: dict[str, float]
    failure: str | None


class _Refused(Struct):
    index: int
    reason: str


class _Answer(Struct):
    rejected: list[_Refused]
    pending: list[int] = []


class _Reject(Struct):
    reason: str
    source: dict[str, Any]
    raw: str


class _Problem(Struct):
    detail: str


class RemoteMonitor:
    def __init__(self, name: str, endpoint: Endpoint, retry: Retrier, console: Console) -> None:
        self.name = name
        self.exists = False
        self.sampled_at: dict[str, float] = {}  # by stream, as of the last look
        self.is_incomplete = False  # whether a sample was rejected, or is not known to count
        self._endpoint, self._retry, self._console = endpoint, retry, console
        self._last_accepted: Sample | None = None
        self._known_rejects: set[str] = set()  # their sources

    async def open(self) -> None:
        await self._retry(self._look)
        await self._retry(self._new_rejects)  # those of earlier runs

    async def define(self, note: str) -> bool:
        """False if it exists already."""
        await self._retry(self._look)
        if self.exists:
            return False
        event = {"type": "configure", "experiment": self.name, "mode": "monitor"}
        body = json.encode(event | {"by": "driftarm pull", "note": note[: limits.NOTE_LENGTH]})
        answer = await self._post(body)
        if answer.rejected:
            raise UserError(f"cannot define the monitor: {answer.rejected[0].reason}")
        self.exists = not answer.pending
        return True

    async def send(self, samples: list[Sample]) -> None:
        """A request whose answer is lost is sent again, which counts nothing twice."""
        start = 0
        for body in _bodies(json.Encoder().encode_lines(samples)):
            count, rejected = body.count(b"\n"), (await self._post(body)).rejected
            refused = {each.index for each in rejected}
            if len(refused) == count:
                await self._retry(self._look)  # it may have been deleted or redefined
            else:
                last = next(index for index in reversed(range(count)) if index not in refused)
                self._last_accepted = samples[start + last]
            if rejected:
                first = rejected[0]
                self._report(
                    len(rejected), json.encode(samples[start + first.index]).decode(), first.reason
                )
            start += count

    async def settle(self) -> None:
        """Wait until the service has run all that was sent. A Kafka worker answers before that,
        and tells of most rejects only afterwards."""
        last, self._last_accepted = self._last_accepted, None
        pause, moved_at = _FIRST_POLL, time.monotonic()
        while last:
            before = self.sampled_at
            await self._retry(self._look)
            rejects = await self._retry(self._new_rejects)
            if rejects:
                self._report(len(rejects), rejects[0].raw, rejects[0].reason)
            last_raw = json.encode(last).decode()
            is_rejected = any(last_raw.startswith(each.raw) for each in rejects)
            if is_rejected or self.sampled_at.get(last.arm, -1.0) >= last.ts:
                return
            if rejects or self.sampled_at != before:
                moved_at = time.monotonic()
            elif time.monotonic() - moved_at > _STUCK_SECONDS:
                self.is_incomplete = True
                self._console.warn("the samples are stored, but no worker has run them all yet")
                return
            await asyncio.sleep(pause)
            pause = min(2 * pause, _LONGEST_POLL)

    async def end_backfill(self) -> None:
        """Repeats the latest sample without the mark, so that it counts for nothing else."""
        if self.sampled_at:
            stream = max(self.sampled_at, key=self.sampled_at.__getitem__)
            await self._post(json.encode(Sample(self.name, stream, self.sampled_at[stream], 0, 0)))

    async def _look(self) -> None:
        path = "/v1/experiments/" + quote(self.name, safe="")
        reply = await self._endpoint.request("GET", path)
        if reply.status_code == 404 and "unknown experiment" in reply.text:
            if self.exists:
                raise UserError(f"{self.name!r} has been deleted; run this again to start it anew")
            return
        view = self._decode(reply, _View)
        _check_takes_samples(self.name, view)
        self.exists, self.sampled_at = True, view.sampled_at

    async def _new_rejects(self) -> list[_Reject]:
        """This monitor's from Kafka, among the latest that the service keeps."""
        reply = await self._endpoint.request("GET", "/v1/rejects")
        opening = json.encode({"type": "sample", "experiment": self.name}).decode()[:-1]
        rejects = {
            str(each.source): each
            for each in self._decode(reply, list[_Reject])
            if "offset" in each.source and each.raw.startswith(opening)
        }
        known, self._known_rejects = self._known_rejects, set(rejects)
        return [each for source, each in rejects.items() if source not in known]

    async def _post(self, body: bytes) -> _Answer:
        async def attempt() -> _Answer:
            reply = await self._endpoint.request("POST", "/v1/events", content=body)
            return self._decode(reply, _Answer)

        return await self._retry(attempt)

    def _decode[T](self, reply: httpx.Response, kind: type[T]) -> T:
        try:
            return json.decode(reply.content, type=kind)
        except DecodeError:
            raise self._endpoint.failure(reply, _detail(reply)) from None

    def _report(self, count: int, first: str, reason: str) -> None:
        self.is_incomplete = True
        what = f"the service has rejected at least {counted(count, 'sample')}"
        kind = reason.split()[0]  # the rest of a reason differs from sample to sample
        self._console.warn(f"{what}: {reason}. The first was {first}", topic=kind)


def _check_takes_samples(name: str, view: _View) -> None:
    if view.definition.mode != "monitor":
        raise UserError(f"{name!r} is a bandit, and not a monitor; name another --experiment")
    if view.definition.reward_window:
        raise UserError(
            f"{name!r} has a `reward_window`, so it takes no samples; name another --experiment"
        )
    if view.failure:
        raise UserError(
            f"an unexpected error has stopped {name!r}: {view.failure}; "
            "`driftarm reset` starts it again"
        )


def _bodies(lines: bytes) -> Iterator[bytes]:
    start = 0
    while start < len(lines):
        end = lines.rindex(b"\n", start, start + _BODY_BYTES) + 1
        yield lines[start:end]
        start = end


def _detail(reply: httpx.Response) -> str:
    """The service's own words, if the reply has any."""
    try:
        return f"({json.decode(reply.content, type=_Problem).detail})"
    except DecodeError:
        return ""
