"""The entry point."""

import os
import sys

import typer

from ..service.errors import Problem
from . import files, operating, serving, simulating

app = typer.Typer(
    help="Streaming change-point detection and bandits, for A/B tests and ad serving.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # they would show local variables, secrets among them
)
for command in (serving.demo, serving.serve, files.detect, files.replay, simulating.simulate):
    app.command()(command)
for command in (operating.list_, operating.show, operating.apply, operating.reset):
    app.command(command.__name__.rstrip("_"), rich_help_panel="On a running service")(command)


def main() -> None:
    try:
        app()
    except Problem as problem:
        sys.exit(f"driftarm: {problem}")
    except BrokenPipeError:  # as after `| head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
