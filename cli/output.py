"""Tables for people, JSON Lines for programs, and progress on standard error."""

import sys
from collections.abc import Iterable, Sequence
from typing import Any

from msgspec import json
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.table import Table
from rich.text import Text


def print_json(records: Iterable[Any]) -> None:
    sys.stdout.buffer.write(json.Encoder().encode_lines(records))


def print_table(headers: Sequence[str], rows: Iterable[Sequence[str]], names: int = 1) -> None:
    """The first `names` columns hold text, and the others figures."""
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for column, header in enumerate(headers):
        table.add_column(
            Text(header), justify="left" if column < names else "right", overflow="fold"
        )
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)


def say(message: str) -> None:
    print(message, file=sys.stderr)


def printable(text: str) -> str:
    """So that a name from a file cannot steer the terminal."""
    return text if text.isprintable() else repr(text)


def progress(printing: bool = False) -> Progress:
    """None is shown where it would mix with what is being printed."""
    console = Console(stderr=True)
    shown = console.is_terminal and not (printing and sys.stdout.isatty())
    return Progress(console=console, transient=True, redirect_stdout=False, disable=not shown)
