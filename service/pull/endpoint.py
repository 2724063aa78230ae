"""An HTTP server and its credentials, which no message shows."""

import re
from typing import Any, Self

import httpx

from ...client.address import http_options
from ..errors import Unavailable, UserError

_TIMEOUT = httpx.Timeout(150.0, connect=10.0)  # Prometheus gives up on a query after 120 seconds
_PLAIN = {"accept-encoding": "identity"}  # gzip doubles the work of Prometheus
_HEADER = re.compile(r"([\w-]+): *([!-~][ -~]*)", re.ASCII)


class Endpoint:
    """Each has its own client, so that one server never gets the credentials of another."""

    def __init__(
        self, title: str, option: str, url: str, token: str | None, headers: list[str]
    ) -> None:
        """`option` is the one that gave the URL. `headers` are written as `Name: value`."""
        options = http_options(url, token and token.strip())
        address = _parse_url(options["base_url"], option)
        lines = [*headers, *map(": ".join, options["headers"].items())]
        # httpx would quote a bad header in its error.
        if not all(found := [_HEADER.fullmatch(line.strip()) for line in lines]):
            raise UserError(
                f"a token or header for {title} is malformed: both must be one line of ASCII, "
                "and a header is written as 'Name: value'"
            )
        if address.userinfo and token:
            raise UserError(f"give {title} either a token or a password in {option}, not both")
        self.option = option
        self.title = f"{title} at {address.copy_with(userinfo=b'', query=None)}"
        self._http = httpx.AsyncClient(
            base_url=address.copy_with(query=None),
            params=address.params,
            headers=_PLAIN | {each[1].lower(): each[2] for each in filter(None, found)},
            timeout=_TIMEOUT,
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._http.aclose()

    async def request(self, method: str, path: str, **content: Any) -> httpx.Response:
        try:
            return await self._http.request(method, path, **content)
        except httpx.RequestError as error:
            why = str(error) or type(error).__name__
            raise Unavailable(f"{self.title} does not answer ({why})") from None

    def failure(self, reply: httpx.Response, detail: str = "") -> Unavailable | UserError:
        """For an unexpected reply. Its body is not shown, since a proxy may quote the request."""
        what = f"{self.title} answers {reply.status_code} {detail or reply.reason_phrase}"
        if reply.is_server_error or reply.status_code in (408, 429):
            return Unavailable(what)
        if reply.status_code in (401, 403):
            return UserError(f"{what}; check its token or password")
        return UserError(f"{what}, which is not what its API would say; check {self.option}")


def _parse_url(text: str, option: str) -> httpx.URL:
    problem = UserError(
        f"{option} is not an http or https URL; in a password, percent-encode `/`, `?` and `#`"
    )
    try:
        url = httpx.URL(text)
    except httpx.InvalidURL:
        raise problem from None
    has_split_password = b"@" in url.raw_path or "@" in url.fragment
    is_http = url.scheme in ("http", "https") and url.host and (url.port or 0) < 2**16
    if has_split_password or not is_http:
        raise problem
    return url
