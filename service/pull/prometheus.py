"""The two queries of Prometheus' HTTP API."""

import re
from typing import Any, NamedTuple

from msgspec import DecodeError, Raw, Struct, json

from ..errors import Unavailable, UserError
from .console import Console
from .endpoint import Endpoint
from .names import stream_name

Points = list[tuple[float, str]]  # each time, and its value as Prometheus writes it
Streams = dict[str, Points]  # by name


class Query(NamedTuple):
    option: str  # that gave it
    text: str


class TooLarge(Exception):
    """The query may succeed on fewer steps."""


class _Series(Struct, gc=False):
    metric: dict[str, str]
    values: Points = []
    histograms: list[Raw] = []


class _Matrix(Struct):
    result: list[_Series]


class _Scalar(Struct):
    result: tuple[float, str]


class _Answer(Struct, rename="camel"):
    status: str
    data: Raw = Raw()
    error_type: str = ""
    error: str = ""
    warnings: list[str] = []
    infos: list[str] = []


class Prometheus:
    def __init__(self, endpoint: Endpoint, console: Console) -> None:
        self._endpoint, self._console = endpoint, console

    async def now(self) -> float:
        """By its own clock, which dates the scrapes."""
        scalar = await self._ask("query", Query("time()", "time()"), _Scalar)
        return scalar.result[0]

    async def streams(self, query: Query, steps: range) -> Streams:
        """The query's series at these times."""
        span = {"start": steps[0], "end": steps[-1], "step": steps.step}
        matrix, streams = await self._ask("query_range", query, _Matrix, span, len(steps) > 1), {}
        for series in matrix.result:
            name = stream_name(series.metric)
            if series.histograms:
                raise UserError(
                    f"{query.option} gives a native histogram for {name}. Make a number of it with "
                    "histogram_quantile(), histogram_sum() or histogram_count()"
                )
            if name in streams:
                raise UserError(
                    f"{query.option} gives two series for the stream {name}, which differ only in "
                    'their metric. Tell them apart with label_replace(..., "metric", "$1", '
                    '"__name__", "(.*)")'
                )
            streams[name] = series.values
        return streams

    async def _ask(
        self,
        route: str,
        query: Query,
        kind: type,
        span: dict[str, int] | None = None,
        can_shrink: bool = False,
    ) -> Any:
        endpoint, form = self._endpoint, {"query": query.text, **(span or {})}
        reply = await endpoint.request("POST", f"/api/v1/{route}", data=form)
        if can_shrink and reply.status_code == 504:  # a proxy has given up before Prometheus
            raise TooLarge
        try:
            answer = json.decode(reply.content, type=_Answer)
            if answer.status == "success":
                for warning in answer.warnings + answer.infos:
                    message = f"Prometheus says of {query.option}: {warning}"
                    self._console.warn(message, topic=re.sub(r"\d+", "", message))
                return json.decode(answer.data, type=kind)
        except DecodeError:
            raise endpoint.failure(reply) from None
        if can_shrink and (answer.error_type == "timeout" or "too many samples" in answer.error):
            raise TooLarge
        if reply.status_code in (400, 422):
            raise UserError(f"Prometheus refuses {query.option}: {answer.error}")
        if answer.error_type == "canceled":  # as it shuts down
            raise Unavailable(f"{endpoint.title} has cancelled the query")
        raise endpoint.failure(reply, answer.error if reply.is_server_error else "")
