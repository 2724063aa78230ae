"""Who may ask."""

from base64 import b64decode
from functools import lru_cache
from hmac import compare_digest
from ipaddress import ip_address
from urllib.parse import urlsplit

from fastapi import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from .console import shell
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
        path = scope.get("path", "")
        guarded = scope["type"] == "http" and not (path in self._open or self._is_open_file(path))
        refusal = self._refusal(path, dict(scope["headers"])) if guarded else None
        await (refusal or self._app)(scope, receive, send)

    def _is_open_file(self, path: str) -> bool:
        """The sign-in needs the console's own files, which hold no data."""
        return bool(self._token) and path.startswith("/page/")

    def _refusal(self, path: str, headers: dict[bytes, bytes]) -> Response | None:
        host, origin = headers.get(b"host", b""), headers.get(b"origin")
        if origin is not None and origin.partition(b"://")[2] != host:
            return reply({"detail": "requests from another origin are refused"}, 403)
        if self._token:
            if compare_digest(
                _credential(headers.get(b"authorization", b"")), self._token.encode()
            ):
                return None
            return _ask_for_token(path)
        if not self._local:
            detail = "off loopback this needs a token; start the server with DRIFTARM_TOKEN set"
            return reply({"detail": detail}, 401, {"WWW-Authenticate": "Bearer"})
        if not _names_loopback(host):  # a foreign name that resolves to this machine
            return reply({"detail": "without a token, the host must be localhost"}, 403)
        return None


def _ask_for_token(path: str) -> Response:
    """The console has its own sign-in. Elsewhere, Basic makes a browser ask."""
    is_console = path == "/" or path.startswith("/console/")
    challenge = {"WWW-Authenticate": "Bearer" if is_console else 'Basic realm="token"'}
    detail = "send the token as `Authorization: Bearer TOKEN`"
    return shell(401, challenge) if path == "/" else reply({"detail": detail}, 401, challenge)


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
