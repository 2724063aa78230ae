"""The routes."""

import asyncio
import time
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, HTTPException, Query, Request, Response
from fastapi.responses import FileResponse
from fastapi.staticfiles import StaticFiles
from msgspec import DecodeError, Struct, json
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, disable_created_metrics, generate_latest

from ...client.allocation import NoEligibleArm, exposure_of, new_id
from .. import limits
from ..backend import Backend
from ..board import RECENT
from ..engine.engine import unknown_experiment
from ..engine.events import Name
from ..errors import Unavailable
from .body import split_events
from .guard import Guard, Intake

Limit = Annotated[int, Query(ge=1, le=RECENT)]


class _Ask(Struct):
    id: Name | None = None
    unit: Name | None = None
    eligible: list[Name] | None = None


def reply(content: Any, status: int = 200, headers: dict[str, str] | None = None) -> Response:
    return Response(json.encode(content), status, headers, "application/json")


def make_app(backend: Backend, token: str | None, local: bool) -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.add_middleware(Guard, token=token, local=local)
    app.add_exception_handler(
        Unavailable, lambda _, error: reply({"detail": str(error)}, 503, {"Retry-After": "1"})
    )
    _add_writes(app, backend)
    _add_reads(app, backend)
    _add_probes(app, backend)
    _add_page(app)
    return app


def _add_writes(app: FastAPI, backend: Backend) -> None:
    intake = Intake()

    async def choose(request: Request) -> Response:
        name = request.path_params["name"]
        async with intake.body(request, limits.EVENT_BYTES) as body:
            chooser = backend.board.chooser(name)
            if chooser is None:
                await _require(backend, name)
                raise HTTPException(409, f"{name!r} is a monitor, which makes no choices")
            try:
                ask = json.decode(body or b"{}", type=_Ask)
                id = new_id() if ask.id is None else ask.id
                choice = chooser.draw(id, ask.unit, ask.eligible, time.time())
            except (DecodeError, UnicodeError, RecursionError, NoEligibleArm) as error:
                raise HTTPException(422, f"invalid request: {error}") from None
            if rejects := (await backend.submit([exposure_of(choice)])).rejects:
                raise HTTPException(422, rejects[0].reason)
        return reply(choice)

    async def take_events(request: Request) -> Response:
        async with intake.body(request, limits.BODY_BYTES) as body:
            events = split_events(body)
            if len(events) > limits.BODY_EVENTS:
                raise HTTPException(413, f"a request takes up to {limits.BODY_EVENTS:,} events")
            done = await backend.submit(events)
        rejected = [{"index": r.source["index"], "reason": r.reason} for r in done.rejects]
        answer = {"accepted": len(events) - len(rejected), "rejected": rejected}
        status = 422 if rejected and not answer["accepted"] else 202
        return reply(answer | {"choices": done.choices} if done.choices else answer, status)

    # Plain routes: these two read their own bodies, and are the ones that must be fast.
    app.add_route("/v1/experiments/{name:path}/choose", choose, ["POST"])
    app.add_route("/v1/events", take_events, ["POST"])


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
        if chooser := board.chooser(name):
            return reply(chooser.allocation)
        await _require(backend, name)
        raise HTTPException(409, f"{name!r} is a monitor, which has no allocation")

    @app.get("/v1/experiments/{name:path}")
    async def experiment(name: str) -> Response:
        await _require(backend, name)
        return reply(board.view(next(board.statuses([name]))))

    @app.get("/v1/timelines/{name:path}")
    async def timeline(name: str) -> Response:
        await _require(backend, name)
        return reply(board.timeline(name))

    @app.get("/v1/alerts")
    async def alerts(experiment: str | None = None, limit: Limit = RECENT) -> Response:
        records = sorted(map(json.decode, board.alerts), key=lambda record: record["ts"])
        return reply([r for r in records if experiment in (None, r["experiment"])][-limit:])

    @app.get("/v1/rejects")
    async def rejects(limit: Limit = RECENT) -> Response:
        return reply(list(map(json.decode, board.rejects))[-limit:])


def _add_page(app: FastAPI) -> None:
    folder = Path(__file__).with_name("page")
    policy = {
        "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'"
    }
    app.add_route("/", lambda _: FileResponse(folder / "index.html", headers=policy))
    app.mount("/page", StaticFiles(directory=folder))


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


async def _require(backend: Backend, name: str) -> None:
    await backend.refresh([name])
    if name not in backend.board.homes:
        if not backend.ready:
            raise Unavailable("the service is still restoring its state")
        raise HTTPException(404, unknown_experiment(name).reason)
