"""The two routes that take traffic. They answer ahead of FastAPI's layers, which would cost more
than the routes themselves."""

import re
import time

from fastapi import HTTPException, Response
from msgspec import DecodeError, Struct, json
from starlette.types import ASGIApp, Receive, Scope, Send

from ...client.allocation import NoEligibleArm, exposure_of, new_id
from .. import limits
from ..backend import Backend
from ..engine.events import Name
from ..errors import Unavailable
from .body import split_events
from .intake import Intake
from .replies import error_reply, refuse_without_allocation, reply


class _Ask(Struct):
    id: Name | None = None
    unit: Name | None = None
    eligible: list[Name] | None = None


_decode_ask = json.Decoder(_Ask).decode
_ROUTES = re.compile(r"/v1/events|/v1/experiments/(?P<name>.*)/choose")
_ASKS_IN_QUERY = re.compile(rb"(^|&)(id|unit|eligible)=")


class Writes:
    def __init__(self, app: ASGIApp, backend: Backend) -> None:
        self._app, self._backend, self._intake = app, backend, Intake()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        route = scope.get("method") == "POST" and _ROUTES.fullmatch(scope["path"])
        if not route:
            return await self._app(scope, receive, send)
        try:
            with self._intake.admit(scope) as request:
                if (name := route["name"]) is None:
                    response = await self._take(await request.body(receive, limits.BODY_BYTES))
                elif _ASKS_IN_QUERY.search(scope["query_string"]):
                    raise HTTPException(422, "send `id`, `unit` and `eligible` in a JSON body")
                else:
                    body = await request.body(receive, limits.EVENT_BYTES)
                    response = await self._choose(name, body)
        except (HTTPException, Unavailable) as error:
            response = error_reply(error)
        return await response(scope, receive, send)

    async def _choose(self, name: str, body: bytes) -> Response:
        backend = self._backend
        chooser = backend.board.chooser(name) or await refuse_without_allocation(backend, name)
        try:
            ask = _decode_ask(body or b"{}")
            id = new_id() if ask.id is None else ask.id
            choice = chooser.draw(id, ask.unit, ask.eligible, time.time())
        except (DecodeError, UnicodeError, RecursionError, NoEligibleArm) as error:
            raise HTTPException(422, f"invalid request: {error}") from None
        if rejects := (await backend.submit([exposure_of(choice)])).rejects:
            raise HTTPException(422, rejects[0].reason)
        return reply(choice)

    async def _take(self, body: bytes) -> Response:
        events = split_events(body)
        if len(events) > limits.BODY_EVENTS:
            raise HTTPException(413, f"a request takes up to {limits.BODY_EVENTS:,} events")
        done = await self._backend.submit(events)
        rejected = [{"index": r.source["index"], "reason": r.reason} for r in done.rejects]
        answer = {"accepted": len(events) - len(rejected), "rejected": rejected}
        if done.pending:
            answer["pending"] = list(done.pending)
        status = 422 if rejected and not answer["accepted"] else 202
        return reply(answer | {"choices": done.choices} if done.choices else answer, status)
