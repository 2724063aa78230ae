"""Simulated visitors of one page, who talk to a running service over HTTP."""

import asyncio
from dataclasses import dataclass
from typing import Any

import httpx
import numpy as np
from msgspec import json

from ...service.errors import UserError

EXPERIMENT = "demo"
RATES = {"blue": 0.040, "yellow": 0.028, "green": 0.012}
FAILED_RATE = 0.005
VISITS = 500  # in one round


@dataclass
class Score:
    visits: int = 0
    clicks: int = 0
    fixed_split_clicks: int = 0  # had the same visitors been split evenly


class Traffic:
    def __init__(self, http: httpx.AsyncClient) -> None:
        self.rates = dict(RATES)
        self.score = Score()
        self._http = http
        self._random = np.random.default_rng(0)
        self._known_alerts: set[str] = set()

    async def start(self) -> None:
        """Begin from nothing, also where an earlier demo has run."""
        await self._send([{"type": "delete"}, {"type": "configure", "arms": list(RATES)}])
        for _ in range(600):
            reply = await self._http.get(f"/v1/experiments/{EXPERIMENT}")
            if reply.is_success and not any(arm["trials"] for arm in reply.json()["arms"].values()):
                await self.new_alerts()
                return
            await asyncio.sleep(0.1)
        raise UserError("the service did not take the demo's experiment within a minute")

    async def set_rate(self, arm: str, rate: float) -> None:
        self.rates[arm] = rate
        await self._send([{"type": "truth", "arm": arm}])

    async def round(self) -> dict[str, float]:
        """Serve visitors by the current weights, which it returns, and report their clicks."""
        weights = (await self._get(f"/v1/allocations/{EXPERIMENT}"))["weights"]
        arms, rates = list(self.rates), np.array(list(self.rates.values()))
        served = self._random.choice(len(arms), VISITS, p=[weights[arm] for arm in arms])
        interest = self._random.random(VISITS)
        clicks = (interest < rates[served]).tolist()
        pairs = zip(served.tolist(), clicks, strict=True)
        await self._send([{"arm": arms[arm], "reward": int(click)} for arm, click in pairs])
        evenly = (self.score.visits + np.arange(VISITS)) % len(arms)
        self.score.visits += VISITS
        self.score.clicks += sum(clicks)
        self.score.fixed_split_clicks += int((interest < rates[evenly]).sum())
        return weights

    async def new_alerts(self) -> list[dict[str, Any]]:
        records = await self._get(f"/v1/alerts?experiment={EXPERIMENT}")
        new = [r for r in records if r["type"] == "alert" and r["id"] not in self._known_alerts]
        self._known_alerts.update(alert["id"] for alert in new)
        return new

    async def _get(self, path: str) -> Any:
        return (await self._http.get(path)).raise_for_status().json()

    async def _send(self, events: list[dict[str, Any]]) -> None:
        body = json.encode([{"experiment": EXPERIMENT} | event for event in events])
        (await self._http.post("/v1/events", content=body)).raise_for_status()
