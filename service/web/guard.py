"""Who may ask, and how much at once."""

import asyncio
from base64 import b64decode
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import HTTPException, Request
from fastapi.responses import JSONResponse
from starlette.requests import ClientDisconnect
from starlette.types import ASGIApp, Receive, Scope, Send

from .. import limits
from ..errors import Unavailable

_OPEN = {"/metrics", "/healthz", "/readyz"}
_REQUEST_BYTES = 8192  # what a request costs beside its body
_BODY_SECONDS = 60


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    """Asks for the token, and turns away what a browser sends for another site."""

    def __init__(self, app: ASGIApp, token: str | None, local: bool) -> None:
        self._app, self._token, self._local = app, token, local

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] == "http" and scope["path"] not in _OPEN
        refusal = self._refusal(dict(scope["headers"])) if guarded else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, headers: dict[bytes, bytes]) -> JSONResponse | None:
        host, origin = headers.get(b"host", b""), headers.get(b"origin")
        if origin is not None and origin.partition(b"://")[2] != host:
            return JSONResponse({"detail": "requests from another origin are refused"}, 403)
        if self._token:
            if compare_digest(
                _credential(headers.get(b"authorization", b"")), self._token.encode()
            ):
                return None
            detail = "send the token as `Authorization: Bearer TOKEN`"
            # Basic makes a browser ask for it, for the live page.
            return JSONResponse(
                {"detail": detail}, 401, {"WWW-Authenticate": 'Basic realm="token"'}
            )
        if not self._local:
            detail = "off loopback this needs a token; start the server with DRIFTARM_TOKEN set"
            return JSONResponse({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        if not is_loopback(_host_name(host)):  # a foreign name that resolves to this machine
            return JSONResponse({"detail": "without a token, the host must be localhost"}, 403)
        return None


def _credential(authorization: bytes) -> bytes:
    scheme, _, value = authorization.partition(b" ")
    try:
        return b64decode(value).partition(b":")[2] if scheme.lower() == b"basic" else value.strip()
    except ValueError:
        return b""


def _host_name(host: bytes) -> str | None:
    try:
        return urlsplit("//" + host.decode()).hostname
    except ValueError:
        return None


class Intake:
    """Bounds the memory of all requests in progress."""

    def __init__(self) -> None:
        self._held = 0

    @asynccontextmanager
    async def body(self, request: Request, limit: int) -> AsyncIterator[bytes]:
        chunks: list[bytes] = []
        too_large = HTTPException(413, f"the body is over the limit of {limit:,} bytes")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        size = 0
        self._held += _REQUEST_BYTES
        try:
            try:
                async with asyncio.timeout(_BODY_SECONDS):
                    async for chunk in request.stream():
                        size += len(chunk)
                        self._held += len(chunk)
                        if size > limit:
                            raise too_large
                        if self._held > limits.QUEUED_BYTES:
                            raise Unavailable("too many requests are in progress")
                        chunks.append(chunk)
            except (TimeoutError, ClientDisconnect):
                raise HTTPException(408, "the body did not arrive in full") from None
            yield b"".join(chunks)
        finally:
            self._held -= size + _REQUEST_BYTES
