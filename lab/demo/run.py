"""The demo: the best arm fails, the service says so, and the traffic moves."""

import asyncio
from collections import Counter
from contextlib import nullcontext
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

import httpx
from rich.console import Console

from ...client.address import http_options
from ...service.errors import UserError
from ...service.serve import running, stopped_by_signal
from ...service.settings import Settings
from .traffic import EXPERIMENT, FAILED_RATE, RATES, VISITS, Score, Traffic

_ACT = 120  # rounds between two changes
_ROUNDS_A_LINE = 15
_ROUND_SECONDS = 0.04
_BAR = 40


async def demo(settings: Settings, url: str | None, keep: bool, console: Console) -> None:
    """With a `url`, the traffic goes to a service that is running already."""
    if not url:
        console.print("Starting the service. The first start compiles its kernels.", style="dim")
    with TemporaryDirectory() as state, stopped_by_signal() as stop:
        own = settings.model_copy(update={"state": Path(state), "alertmanager": None})
        async with (
            nullcontext(url) if url else running(own, {}) as url,
            httpx.AsyncClient(
                **http_options(url, settings.secret_token), timeout=60, trust_env=False
            ) as http,
        ):
            console.print(f"Watch it at {url}/?experiment={EXPERIMENT}\n")
            try:
                await _play(Traffic(http), keep, stop, console)
            except httpx.HTTPError as error:
                raise UserError(f"the service failed the demo: {error!r}") from None


async def _play(traffic: Traffic, keep: bool, stop: asyncio.Event, console: Console) -> None:
    await traffic.start()
    rates = ", ".join(f"[{arm}]{arm}[/] {rate:.1%}" for arm, rate in RATES.items())
    console.print(f"Three banners, with click rates that the service is not told: {rates}.\n")
    console.print(f"{'visits':>9}  share of the traffic", style="bold")
    best = max(RATES, key=RATES.__getitem__)
    shares: Counter[str] = Counter()
    for done in count(1):
        shares.update(await traffic.round())
        for alert in await traffic.new_alerts():
            console.print(_alert_line(alert), style="bold yellow")
        if done % _ROUNDS_A_LINE == 0:
            console.print(_share_line(done * VISITS, shares))
            shares.clear()
        if done % (2 * _ACT) == 0 or stop.is_set():
            console.print(_score_line(traffic.score))
            if stop.is_set() or not keep:
                return
        if done % _ACT == 0:
            fails = traffic.rates[best] != FAILED_RATE
            await traffic.set_rate(best, FAILED_RATE if fails else RATES[best])
            news = f"The best arm, {best}, fails" if fails else f"{best.title()} is mended"
            console.print(
                f"{'':9}  {news}: its rate is now {traffic.rates[best]:.1%}.", style="bold"
            )
        await asyncio.sleep(_ROUND_SECONDS if done < 2 * _ACT else 10 * _ROUND_SECONDS)


def _share_line(visits: int, shares: Counter[str]) -> str:
    whole, bar, filled, so_far = shares.total(), "", 0, 0.0
    for arm, block in zip(RATES, "#=.", strict=True):
        so_far += shares[arm] / whole
        width = round(so_far * _BAR) - filled
        bar, filled = f"{bar}[{arm}]{block * width}[/]", filled + width
    figures = " ".join(f"[{arm}]{arm}[/] {shares[arm] / whole:4.0%}" for arm in RATES)
    return f"{visits:9,}  {bar} {figures}"


def _alert_line(alert: dict) -> str:
    return (
        f"{'ALERT':>9}  {alert['arm'] or 'every arm'} went {alert['direction']} from "
        f"{alert['before']:.1%} to {alert['after']:.1%}, "
        f"seen after {alert['delay_samples']:,} visits."
    )


def _score_line(score: Score) -> str:
    won = score.clicks - score.fixed_split_clicks
    return (
        f"\n{score.clicks:,} clicks, against {score.fixed_split_clicks:,} with a fixed even split: "
        f"[bold]{won:,} clicks won ({won / max(1, score.fixed_split_clicks):+.0%})[/].\n"
    )
