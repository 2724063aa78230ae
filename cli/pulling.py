"""The command that feeds a monitor from Prometheus."""

from typing import Annotated
lazy import asyncio
lazy import signal
lazy from collections.abc import Coroutine

from typer import Option

from ..service.errors import UserError
from .remote import LOCAL, Token, Url
lazy from ..service.pull.console import Console
lazy from ..service.pull.durations import default_step, seconds
lazy from ..service.pull.endpoint import Endpoint
lazy from ..service.pull.prometheus import Query
lazy from ..service.pull.run import Plan, Pull
lazy from .output import printable, say


def pull(
    prometheus: Annotated[
        str,
        Option(
            envvar="DRIFTARM_PROMETHEUS",
            help="Its URL, which may hold USER:PASSWORD@.",
            metavar="URL",
        ),
    ],
    query: Annotated[str, Option(help="PromQL. Each series is a stream.", metavar="PROMQL")],
    experiment: Annotated[
        str, Option(help="The monitor. It is defined if it does not exist.", metavar="NAME")
    ],
    trials: Annotated[
        str | None,
        Option(
            help="The trials in each step, such as requests. --query is then their sum, such as "
            "errors, and the monitor watches the ratio.",
            metavar="PROMQL",
        ),
    ] = None,
    step: Annotated[
        str | None,
        Option(
            help="The time between samples. By default the query's range, up to 5m, or else 1m.",
            metavar="TIME",
        ),
    ] = None,
    history: Annotated[
        str, Option(help="How much of the past a new monitor gets.", metavar="TIME")
    ] = "2w",
    delay: Annotated[
        str, Option(help="How far to stay behind, so that all scrapes are in.", metavar="TIME")
    ] = "30s",
    once: Annotated[bool, Option("--once", help="Stop on reaching the present.")] = False,
    prometheus_token: Annotated[
        str | None,
        Option(envvar="DRIFTARM_PROMETHEUS_TOKEN", help="A bearer token for Prometheus."),
    ] = None,
    prometheus_header: Annotated[
        list[str] | None,
        Option(help="A further header for Prometheus. May be repeated.", metavar="'NAME: VALUE'"),
    ] = None,
    url: Url = LOCAL,
    token: Token = None,
) -> None:
    """Feed a monitor from a PromQL query: first its past, and then each new step."""
    values = Query("--query", query)
    plan = Plan(
        experiment,
        values,
        None if trials is None else Query("--trials", trials),
        step=default_step(values) if step is None else seconds("--step", step),
        history=seconds("--history", history),
        delay=seconds("--delay", delay),
        once=once,
    )
    if not plan.step:
        raise UserError("--step must be at least 1s")
    source = Endpoint(
        "Prometheus", "--prometheus", prometheus, prometheus_token, prometheus_header or []
    )
    service = Endpoint("driftarm", "--url", url, token, [])

    async def run() -> None:
        async with source, service:
            await Pull(plan, source, service, Console(lambda text: say(printable(text)))).run()

    if not asyncio.run(_until_signal(run())):
        if once:
            raise UserError("stopped before the present; run it again to go on")
        say("Stopped. Another run goes on from here.")


async def _until_signal(work: Coroutine[None, None, None]) -> bool:
    """False if Ctrl-C or SIGTERM has ended the work."""
    task = asyncio.create_task(work)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    try:
        await task
    except asyncio.CancelledError:
        return False
    return True
