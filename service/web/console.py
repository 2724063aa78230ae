"""The console: its files, and the two routes that feed it."""

import asyncio
import time
from collections import defaultdict
from pathlib import Path
from typing import Annotated, Any

from fastapi import FastAPI, Query, Response
from fastapi.staticfiles import StaticFiles
from msgspec import json

from ..backend import Backend
from ..console import queries
from ..console.queries import ROWS, Look, Search, Summaries
from ..console.ranking import matching
from ..errors import Unavailable
from .replies import ask_about, reply

_FOLDER = Path(__file__).with_name("page")
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src data:; frame-ancestors 'none'",
    "Cache-Control": "no-cache",
}
_SHELL = (_FOLDER / "index.html").read_bytes()

PageNumber = Annotated[int, Query(ge=0, le=10**6)]
Text = Annotated[str, Query(max_length=1000)]


def shell(status: int = 200, headers: dict[str, str] | None = None) -> Response:
    """The one HTML page. It holds no data."""
    return Response(_SHELL, status, _HEADERS | (headers or {}), "text/html")


class _Files(StaticFiles):
    def file_response(self, *arguments: Any, **options: Any) -> Response:
        """A browser must not mix the modules of two releases."""
        response = super().file_response(*arguments, **options)
        response.headers.update(_HEADERS)
        return response


def add_console(app: FastAPI, backend: Backend) -> None:
    app.add_route("/", lambda _: shell())
    app.mount("/page", _Files(directory=_FOLDER))

    @app.get("/console/overview")
    async def overview(search: Text = "", page: PageNumber = 0) -> Response:
        return reply(await _overview(backend, search.strip(), page))

    @app.get("/console/experiment")
    async def experiment(
        experiment: Text,
        arm: Annotated[str | None, Query(max_length=1000)] = None,
        alert: Annotated[str | None, Query(max_length=1000)] = None,
        last: Annotated[float | None, Query(gt=0, allow_inf_nan=False)] = None,
        search: Text = "",
        page: PageNumber = 0,
        older: PageNumber = 0,
    ) -> Response:
        look = Look(experiment, time.time(), arm, alert, last, search.strip(), page, older)
        return Response(await ask_about(backend, experiment, look), media_type="application/json")


async def _overview(backend: Backend, search: str, page: int) -> dict[str, Any]:
    everything = await backend.experiments()
    if not everything and not backend.ready:
        raise Unavailable("the service is still restoring its state")
    names = sorted(matching(everything, search) if search else everything)
    open_counts, urgency = {}, defaultdict(int)
    for name, incidents in backend.board.incidents.items():
        open_counts[name] = len(incidents.listed) + incidents.more
        urgency[name] = 1 + any(each.severity == "critical" for each in incidents.listed[:1])
    names.sort(key=lambda name: -urgency.get(name, 0))
    listed, by_home = names[page * ROWS : (page + 1) * ROWS], defaultdict(list)
    for name in listed:
        by_home[backend.home_of(name)].append(name)
    homes = set(map(backend.home_of, everything)) if search else ()
    summaries, searches = await asyncio.gather(
        _ask_each(backend, {home: Summaries(own, time.time()) for home, own in by_home.items()}),
        _ask_each(backend, dict.fromkeys(homes, Search(search))),
    )
    known = {entry["name"]: entry for answer in summaries for entry in answer}
    arms = sorted((arm for each in searches for arm in each["found"]), key=lambda a: len(a["arm"]))
    return {
        "experiments": [known.get(n, {"name": n, "open": open_counts.get(n, 0)}) for n in listed],
        "experiment_count": len(names),
        "open": sum(open_counts.get(name, 0) for name in names),
        "arms": arms[:ROWS],
        "arm_count": sum(each["count"] for each in searches),
        "unsearched": len(homes) - len(searches),
        "rows": ROWS,
    }


async def _ask_each(backend: Backend, by_home: dict[int, queries.Query]) -> list[Any]:
    """The answers of those that give one."""

    async def ask(home: int, query: queries.Query) -> Any:
        try:
            return json.decode(await backend.ask(home, query))
        except Unavailable:
            return None

    answers = await asyncio.gather(*(ask(*each) for each in by_home.items()))
    return [answer for answer in answers if answer is not None]
