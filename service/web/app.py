"""The routes that only read, and the app as a whole."""

import asyncio
from contextlib import suppress
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import StreamingResponse
from msgspec import Raw, json
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, disable_created_metrics, generate_latest
from starlette.types import ASGIApp

from ..backend import Backend
from ..console.queries import AlertRecords, RunningTotals
from ..errors import Unavailable
from ..status.board import RECENT
from .console import add_console
from .guard import Guard
from .replies import ask_about, error_reply, refuse_without_allocation, reply, require
from .writes import Writes

Limit = Annotated[int, Query(ge=1, le=RECENT)]
Arms = Annotated[list[str] | None, Query(max_length=100)]


def make_app(backend: Backend, token: str | None, local: bool) -> ASGIApp:
    app = FastAPI(openapi_url=None)
    app.add_exception_handler(Unavailable, lambda _, error: error_reply(error))
    app.add_exception_handler(RequestValidationError, _explain_query)
    _add_reads(app, backend)
    _add_probes(app, backend)
    add_console(app, backend)
    return Guard(Writes(app, backend), token, local)


def _explain_query(_: Request, error: Any) -> Response:
    problem = error.errors()[0]
    return reply({"detail": f"`{problem['loc'][-1]}`: {problem['msg']}"}, 422)


def _add_reads(app: FastAPI, backend: Backend) -> None:
    board = backend.board

    @app.get("/v1/experiments")
    async def experiments(
        match: str = "", limit: Annotated[int | None, Query(ge=1)] = None
    ) -> Response:
        await backend.refresh()
        names = sorted(name for name in board.homes if match.lower() in name.lower())
        views = map(board.view, board.statuses(names[:limit]))
        return await asyncio.to_thread(lambda: reply(list(views)))

    @app.get("/v1/allocations/{name:path}")
    async def allocation(name: str) -> Response:
        chooser = board.chooser(name) or await refuse_without_allocation(backend, name)
        return reply(chooser.allocation)

    @app.get("/v1/events")
    async def events() -> Response:
        raise HTTPException(405, "send events with POST")

    @app.get("/v1/experiments/{name:path}")
    async def experiment(name: str) -> Response:
        await require(backend, name)
        return reply(board.view(next(board.statuses([name]))))

    @app.get("/v1/timelines/{name:path}")
    async def timeline(name: str, arm: Arms = None) -> Response:
        return reply(Raw(await ask_about(backend, name, RunningTotals(name, arm or []))))

    @app.get("/v1/history/{name:path}")
    async def history(name: str) -> Response:
        await backend.refresh([name])
        if (changes := board.history(name)) is None:
            await require(backend, name)
        return reply(changes or [])

    @app.get("/v1/outcomes/{name:path}")
    async def outcomes(name: str) -> Response:
        await require(backend, name)
        lines = (b"\n".join([*records, b""]) async for records in backend.outcomes(name))
        return StreamingResponse(lines, media_type="application/jsonl")

    @app.get("/v1/alerts")
    async def alerts(experiment: str | None = None, limit: Limit = RECENT) -> Response:
        kept = await _kept_alerts(backend, experiment) if experiment else []
        recent = set(board.alerts)
        records = map(json.decode, [*(r for r in kept if r not in recent), *board.alerts])
        wanted = [record for record in records if experiment in (None, record["experiment"])]
        return reply(sorted(wanted, key=lambda record: record["ts"])[-limit:])

    @app.get("/v1/rejects")
    async def rejects(limit: Limit = RECENT) -> Response:
        return reply(list(map(json.decode, board.rejects))[-limit:])


async def _kept_alerts(backend: Backend, name: str) -> list[bytes]:
    """The records that the experiment itself keeps, or none while its worker cannot answer."""
    with suppress(Unavailable):
        answer = await backend.ask(backend.home_of(name), AlertRecords(name))
        return list(map(bytes, json.decode(answer, type=list[Raw] | None) or ()))
    return []


def _add_probes(app: FastAPI, backend: Backend) -> None:
    disable_created_metrics()

    @app.get("/metrics")
    async def metrics() -> Response:
        await backend.refresh()
        text = await asyncio.to_thread(generate_latest, backend.metrics.registry)
        return Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4)

    @app.get("/healthz")
    async def healthz() -> Response:
        return reply({"healthy": True})

    @app.get("/readyz")
    async def readyz() -> Response:
        return reply({"ready": backend.ready}, 200 if backend.ready else 503)
