"""Reading requests' bodies, within a bound on the memory of all that are in progress."""

import asyncio
from typing import Self

from fastapi import HTTPException
from starlette.types import Receive, Scope

from .. import limits
from ..errors import Unavailable

_REQUEST_BYTES = 8192  # what a request costs beside its body
_BODY_SECONDS = 60


class Intake:
    def __init__(self) -> None:
        self.held = 0

    def admit(self, scope: Scope) -> "Admitted":
        return Admitted(self, int(dict(scope["headers"]).get(b"content-length", 0)))


class Admitted:
    """One request, whose bytes count until its block ends."""

    def __init__(self, intake: Intake, announced: int) -> None:
        self._intake, self._announced, self._size = intake, announced, 0

    def __enter__(self) -> Self:
        self._intake.held += _REQUEST_BYTES
        return self

    def __exit__(self, *_: object) -> None:
        self._intake.held -= self._size + _REQUEST_BYTES

    async def body(self, receive: Receive, limit: int) -> bytes:
        chunks: list[bytes] = []
        self._hold(0, limit)  # refuses at once what is announced as too large
        try:
            async with asyncio.timeout(_BODY_SECONDS):
                while (message := await receive())["type"] == "http.request":
                    chunks.append(chunk := message.get("body", b""))
                    self._hold(len(chunk), limit)
                    if not message.get("more_body"):
                        return b"".join(chunks)
        except TimeoutError:
            pass
        raise HTTPException(408, "the body did not arrive in full")

    def _hold(self, size: int, limit: int) -> None:
        self._size += size
        self._intake.held += size
        if self._size > limit or self._announced > limit:
            raise HTTPException(413, f"the body is over the limit of {limit:,} bytes")
        if self._intake.held > limits.QUEUED_BYTES:
            raise Unavailable("too many requests are in progress")
