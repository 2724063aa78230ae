"""The two calls of Alertmanager's API that paging needs."""

import asyncio
from datetime import UTC, datetime, timedelta
from typing import Any

import httpx
from msgspec import json, to_builtins

from .notification import Notification

# Alertmanager ends an alert that it has not heard of for this long. A restart must fit in it.
_LEASE = timedelta(minutes=10)
_CLOCK_SKEW = timedelta(seconds=5)  # it ignores an end that lies in its own future
_TIMEOUT_SECONDS = 10.0


class Refused(Exception):
    """The answer was no success."""


class Alertmanager:
    def __init__(self, url: httpx.URL) -> None:
        self.name = str(url.copy_with(userinfo=b"")).rstrip("/")
        auth = (url.username, url.password) if url.userinfo else None
        self._http = httpx.AsyncClient(base_url=self.name, auth=auth, timeout=None)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def firing(self, labels: dict[str, str]) -> list[Notification]:
        """All that have these labels, also the silenced and the inhibited."""
        matchers = [f'{name}="{value}"' for name, value in labels.items()]
        body = await self._request("GET", params={"filter": matchers})
        return json.decode(body, type=list[Notification])

    async def send(self, firing: list[Notification], ended: list[Notification]) -> None:
        """Of the starts that it is told for one alert, Alertmanager keeps the earliest."""
        now = datetime.now(UTC)
        past = now - _CLOCK_SKEW
        alerts = [
            to_builtins(each) | {"startsAt": start, "endsAt": end}
            for group, start, end in ((firing, now, now + _LEASE), (ended, past, past))
            for each in group
        ]
        headers = {"Content-Type": "application/json"}
        await self._request("POST", content=json.encode(alerts), headers=headers)

    async def _request(self, method: str, **options: Any) -> bytes:
        async with asyncio.timeout(_TIMEOUT_SECONDS):  # httpx's own starts anew with each byte
            reply = await self._http.request(method, "api/v2/alerts", **options)
        if not reply.is_success:
            raise Refused(f"{method} got {reply.status_code}: {reply.text[:200].strip()}")
        return reply.content
