"""Commands that run the service."""

import logging
from collections.abc import Coroutine
from pathlib import Path
from typing import Annotated, Any
lazy import asyncio

from typer import Option
lazy from rich.console import Console
lazy from uvicorn.loops.auto import auto_loop_factory

from .options import Config
lazy from ..lab.demo.run import demo as run_demo
lazy from ..service.config import read_config
lazy from ..service.logs import log_as_json
lazy from ..service.serve import serve as run_service
lazy from ..service.settings import read_settings


def _text(help: str, panel: str | None = None, metavar: str | None = None) -> Any:
    return Option(help=help, rich_help_panel=panel, metavar=metavar, show_default=False)


Kafka = Annotated[str | None, _text("Brokers. Without them, SQLite.", "Kafka", "HOST:PORT")]
Prefix = Annotated[str | None, _text("Names the topics and the group (driftarm).", "Kafka")]


def serve(
    config: Config = None,
    state: Annotated[Path | None, _text("Embedded state (driftarm-state).", metavar="DIR")] = None,
    host: Annotated[str | None, _text("The address to listen on (127.0.0.1).")] = None,
    port: Annotated[int | None, _text("The HTTP port (8000).")] = None,
    token: Annotated[str | None, _text("Needed off loopback. Prefer DRIFTARM_TOKEN.")] = None,
    alertmanager: Annotated[
        str | None, _text("Send incidents to it. Put commas between several.", "Paging", "URL")
    ] = None,
    external_url: Annotated[
        str | None, _text("Where people reach this service, for links.", "Paging", "URL")
    ] = None,
    deployment: Annotated[
        str | None, _text("Tells its pages from another deployment's.", "Paging", "NAME")
    ] = None,
    kafka: Kafka = None,
    prefix: Prefix = None,
    partitions: Annotated[int | None, _text("For a new input topic (12).", "Kafka")] = None,
    session_timeout: Annotated[
        float | None, _text("Seconds until a silent worker's partitions move (10).", "Kafka")
    ] = None,
    security_protocol: Annotated[
        str | None, _text("PLAINTEXT, SSL, SASL_PLAINTEXT or SASL_SSL.", "Kafka")
    ] = None,
    sasl_mechanism: Annotated[
        str | None, _text("PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512.", "Kafka")
    ] = None,
    sasl_username: Annotated[str | None, _text("The SASL user.", "Kafka")] = None,
    sasl_password: Annotated[str | None, _text("Prefer DRIFTARM_SASL_PASSWORD.", "Kafka")] = None,
    ssl_cafile: Annotated[Path | None, _text("Authorities to trust.", "Kafka")] = None,
    ssl_certfile: Annotated[Path | None, _text("A client certificate.", "Kafka")] = None,
    ssl_keyfile: Annotated[Path | None, _text("Its key.", "Kafka")] = None,
) -> None:
    """Run the service. Every option is also a variable: --port is DRIFTARM_PORT."""
    options = dict(locals())
    settings = read_settings(**options)
    definitions = read_config(settings.config)
    log_as_json()
    _run(run_service(settings, definitions))


def demo(
    keep: Annotated[bool, Option("--keep", help="Go on until Ctrl-C.")] = False,
    port: Annotated[int, Option(help="The HTTP port; 0 takes a free one.")] = 0,
    kafka: Kafka = None,
    prefix: Annotated[str, Option(help="Names the topics and the group.")] = "driftarm-demo",
    url: Annotated[str | None, _text("Send the traffic to this running service.")] = None,
) -> None:
    """Watch the service under simulated traffic, as the best arm fails."""
    log_as_json(logging.WARNING)
    settings = read_settings(port=port, kafka=kafka, prefix=prefix, partitions=1)
    _run(run_demo(settings, url, keep, Console(highlight=False, soft_wrap=True)))


def _run(work: Coroutine[Any, Any, None]) -> None:
    with asyncio.Runner(loop_factory=auto_loop_factory()) as runner:
        runner.run(work)
