"""Talking to a running service."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any
from urllib.parse import quote

from typer import Argument, Option
lazy import httpx

from ..service.errors import UserError
lazy from ..client.address import http_options

Url = Annotated[str, Option(envvar="DRIFTARM_URL", help="The service.")]
Token = Annotated[
    str | None, Option(envvar="DRIFTARM_TOKEN", help="Its token.", show_default=False)
]
Name = Annotated[str, Argument(help="The experiment.")]
LOCAL = "http://127.0.0.1:8000"


class Remote:
    def __init__(self, url: str, token: str | None) -> None:
        self._url, self._token = url, token

    def get(self, path: str, name: str = "", or_none: bool = False) -> Any:
        """`or_none` lets an unknown experiment be None."""
        with self._connect() as http:
            reply = http.get(path + quote(name, safe=""))
            is_unknown = reply.status_code == 404 and "unknown experiment" in reply.text
            return None if or_none and is_unknown else _content(reply)

    def experiment(self, name: str) -> Any:
        return self.get("/v1/experiments/", name)

    def send(self, events: list[dict[str, Any]]) -> None:
        """Returns only if all have been carried out."""
        with self._connect() as http:
            answer = _content(http.post("/v1/events", json=events))
        problems = [(each["index"], each["reason"]) for each in answer["rejected"]]
        waits = "it is stored, but no worker has run it yet; see `driftarm history`"
        problems += [(index, waits) for index in answer.get("pending", ())]
        if problems:
            lines = [f"{events[index]['experiment']}: {why}" for index, why in problems]
            done = (
                ["The others were carried out."]
                if answer["accepted"] > len(answer.get("pending", ()))
                else []
            )
            raise UserError("\n".join(lines + done))

    def lines(self, path: str, name: str) -> Iterator[bytes]:
        with self._connect() as http, http.stream("GET", path + quote(name, safe="")) as reply:
            if not reply.is_success:
                reply.read()
                _content(reply)
            rest = b""
            for chunk in reply.iter_bytes():  # `iter_lines` would also break at U+2028
                *whole, rest = (rest + chunk).split(b"\n")
                yield from whole

    @contextmanager
    def _connect(self) -> Iterator[httpx.Client]:
        try:
            with httpx.Client(**http_options(self._url, self._token), timeout=60) as http:
                yield http
        except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
            raise UserError(
                f"no driftarm service answers at {self._url} ({error}); see --url"
            ) from None


def _content(reply: httpx.Response) -> Any:
    if "detail" in (answer := reply.json()):
        raise UserError(answer["detail"])
    return answer
