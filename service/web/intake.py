"""Reading requests' bodies, within a bound on the memory of all that are in progress."""

import asyncio
import time
from typing import Self

from fastapi import HTTPException
from starlette.types import Receive, Scope

from .. import limits
from ..errors import Unavailable

_REQUEST_BYTES = 8192  # what a request costs beside its body
_BODY_SECONDS = 60
_STRIDE = 64 * 1024  # an upload that gains less in `_STALLED_SECONDS` has stalled
_STALLED_SECONDS = 1.0
_SMALL = 1024 * 1024  # a request up to this size goes before any larger upload


class Intake:
    def __init__(self) -> None:
        self.held = 0
        self.arriving: set[Admitted] = set()  # those whose body is not complete

    def admit(self, scope: Scope) -> Admitted:
        return Admitted(self, int(dict(scope["headers"]).get(b"content-length", 0)))

    def make_room(self, asking: Admitted) -> None:
        """Drops unfinished uploads. Else a few that have stalled would keep all others out."""
        stalled_at, small = time.monotonic() - _STALLED_SECONDS, asking.expected <= _SMALL
        givers = [
            upload
            for upload in self.arriving - {asking}
            if upload.moved_at < stalled_at or (small and upload.size > _SMALL)
        ]
        for upload in sorted(givers, key=lambda upload: upload.moved_at):
            upload.drop()
            if self.held <= limits.QUEUED_BYTES:
                return
        raise Unavailable("too many requests are in progress")


class Admitted:
    """One request, whose bytes count until its block ends or it is dropped."""

    def __init__(self, intake: Intake, announced: int) -> None:
        self.size, self.moved_at = 0, time.monotonic()
        self._intake, self._announced = intake, announced
        self._body, self._counts = bytearray(), True

    @property
    def expected(self) -> int:
        return max(self.size, self._announced)

    def __enter__(self) -> Self:
        self._intake.held += _REQUEST_BYTES
        return self

    def __exit__(self, *_: object) -> None:
        self._release()

    async def body(self, receive: Receive, limit: int) -> bytes:
        self._hold(b"", limit)  # refuses at once what is announced as too large
        self._intake.arriving.add(self)
        try:
            async with asyncio.timeout(_BODY_SECONDS) as self._deadline:
                while (message := await receive())["type"] == "http.request" and self._counts:
                    self._hold(message.get("body", b""), limit)
                    if not message.get("more_body"):
                        return bytes(self._body)
        except TimeoutError:
            pass
        finally:
            self._intake.arriving.discard(self)
            self._body.clear()
        if not self._counts:
            raise Unavailable("the body was still arriving when other requests needed its memory")
        raise HTTPException(408, "the body did not arrive in full")

    def drop(self) -> None:
        self._release()
        if not self._deadline.expired():
            self._deadline.reschedule(0)

    def _release(self) -> None:
        if self._counts:
            self._counts = False
            self._intake.held -= self.size + _REQUEST_BYTES
            self._intake.arriving.discard(self)
            self._body.clear()

    def _hold(self, chunk: bytes, limit: int) -> None:
        if (self.size + len(chunk)) // _STRIDE > self.size // _STRIDE:
            self.moved_at = time.monotonic()
        self.size += len(chunk)
        self._intake.held += len(chunk)
        if self.expected > limit:
            raise HTTPException(413, f"the body is over the limit of {limit:,} bytes")
        if self._intake.held > limits.QUEUED_BYTES:
            self._intake.make_room(self)
        self._body += chunk
