"""Answers that the reading and the writing routes share."""

from typing import Any, NoReturn

from fastapi import HTTPException, Response
from msgspec import json

from ..backend import Backend
from ..console.queries import Query
from ..engine.catalog import unknown_experiment
from ..errors import Unavailable


def reply(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(json.encode(content), status, headers, "application/json")


def error_reply(error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return reply({"detail": error.detail}, error.status_code)
    return reply({"detail": str(error)}, 503, {"Retry-After": "1"})


async def require(backend: Backend, name: str) -> None:
    """That the experiment exists. Its status is then up to date."""
    await backend.refresh([name])
    if name not in backend.board.homes:
        if not backend.ready:
            raise Unavailable("the service is still restoring its state")
        if name.endswith("/choose"):
            raise HTTPException(405, "ask for a choice with POST")
        raise HTTPException(404, unknown_experiment(name).reason)


async def ask_about(backend: Backend, name: str, query: Query) -> bytes:
    if (answer := await backend.ask(backend.home_of(name), query)) == b"null":
        raise HTTPException(404, unknown_experiment(name).reason)
    return answer


async def refuse_without_allocation(backend: Backend, name: str) -> NoReturn:
    await require(backend, name)
    raise HTTPException(409, f"{name!r} is a monitor, which has no allocation and makes no choices")
