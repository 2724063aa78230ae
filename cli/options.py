"""Options that several commands take."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Option

lazy from ..lab.plots import check_picture_path


def _check_picture(path: Path | None) -> Path | None:
    """Before the work, not after it."""
    if path:
        check_picture_path(path)
    return path


Config = Annotated[Path | None, Option(help="A TOML file of experiments.", metavar="FILE")]
Json = Annotated[bool, Option("--json", help="Print JSON Lines.")]
Plot = Annotated[
    Path | None,
    Option(help="Draw it to a .png, .svg or .pdf.", metavar="FILE", callback=_check_picture),
]

Time = Annotated[str | None, Option(help="The column that orders the rows.")]
Trials = Annotated[str | None, Option(help="The column of trials, where a row holds many.")]
Rates = Annotated[
    bool | None,
    Option(
        "--rates/--sums", help="With --trials: values are means, as a CTR is.", show_default=False
    ),
]
Decimal = Annotated[Literal[".", ","] | None, Option(help="Where 1,234 is ambiguous.")]
DateOrder = Annotated[Literal["dmy", "mdy"] | None, Option(help="Where 01/02/2024 is ambiguous.")]
Encoding = Annotated[
    str | None, Option(help="The file's code page, such as cp1251.", show_default="detected")
]
