"""The entry point."""

import os
import sys
from typing import Annotated
lazy from importlib.metadata import version

import typer

from ..service.errors import UserError
from . import detecting, inspecting, operating, pulling, replaying, serving, simulating

app = typer.Typer(
    help="Streaming change-point detection and bandits, for A/B tests and ad serving.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would show local variables, secrets among them
)
for command in (
    serving.demo,
    serving.serve,
    detecting.detect,
    replaying.replay,
    simulating.simulate,
):
    app.command()(command)
for command in (
    inspecting.list_,
    inspecting.show,
    inspecting.history,
    inspecting.export,
    operating.apply,
    operating.pause,
    operating.resume,
    operating.add_arms,
    operating.remove_arms,
    operating.split,
    operating.reset,
    pulling.pull,
):
    name = command.__name__.rstrip("_").replace("_", "-")
    app.command(name, rich_help_panel="On a running service")(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"driftarm {version('driftarm')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[
        bool, typer.Option("--version", help="Print the version.", callback=_print_version)
    ] = False,
) -> None:
    pass


def main() -> None:
    sys.stdout.reconfigure(errors="backslashreplace")  # pyright: ignore[reportAttributeAccessIssue]
    try:
        app()
    except UserError as error:
        sys.exit(f"driftarm: {error}")
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
