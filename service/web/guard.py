"""Who may ask."""

from base64 import b64decode
from functools import lru_cache
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from .replies import reply

_PROBES = {"/healthz", "/readyz"}


def is_loopback(host: str | None) -> bool:
    try:
        return host == "localhost" or ip_address(host or "").is_loopback
    except ValueError:
        return False


class Guard:
    """Asks for the token, and turns away what a browser sends for another site."""

    def __init__(self, app: ASGIApp, token: str | None, local: bool) -> None:
        self._app, self._token, self._local = app, token, local
        self._open = _PROBES if token else _PROBES | {"/metrics"}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        guarded = scope["type"] == "http" and scope["path"] not in self._open
        refusal = self._refusal(dict(scope["headers"])) if guarded else None
        await (refusal or self._app)(scope, receive, send)

    def _refusal(self, headers: dict[bytes, bytes]) -> Response | None:
        host, origin = headers.get(b"host", b""), headers.get(b"origin")
        if origin is not None and origin.partition(b"://")[2] != host:
            return reply({"detail": "requests from another origin are refused"}, 403)
        if self._token:
            if compare_digest(
                _credential(headers.get(b"authorization", b"")), self._token.encode()
            ):
                return None
            detail = "send the token as `Authorization: Bearer TOKEN`"
            # Basic makes a browser ask for it, for the live page.
            return reply({"detail": detail}, 401, {"WWW-Authenticate": 'Basic realm="token"'})
        if not self._local:
            detail = "off loopback this needs a token; start the server with DRIFTARM_TOKEN set"
            return reply({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        if not _names_loopback(host):  # a foreign name that resolves to this machine
            return reply({"detail": "without a token, the host must be localhost"}, 403)
        return None


def _credential(authorization: bytes) -> bytes:
    scheme, _, value = authorization.partition(b" ")
    try:
        return b64decode(value).partition(b":")[2] if scheme.lower() == b"basic" else value.strip()
    except ValueError:
        return b""


@lru_cache(maxsize=16)
def _names_loopback(host: bytes) -> bool:
    try:
        return is_loopback(urlsplit("//" + host.decode()).hostname)
    except ValueError:
        return False
