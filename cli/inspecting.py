"""Commands that read from a running service."""

from pathlib import Path
from typing import Annotated

from typer import Argument

from ..service.errors import UserError
from .options import Json
from .remote import LOCAL, Name, Remote, Token, Url
lazy from ..lab.tables.outcomes import FORMATS, write_outcomes
lazy from .output import print_json, print_table, say
lazy from .showing import print_experiment, print_history, trials_of


def list_(url: Url = LOCAL, token: Token = None, json: Json = False) -> None:
    """List the experiments of a running service."""
    views = Remote(url, token).get("/v1/experiments")
    if json:
        return print_json(views)
    rows = (
        [
            view["experiment"],
            view["definition"]["mode"],
            (view["allocation"] and view["allocation"]["recommended"]) or "-",
            f"{len(view['estimates']):,}",
            f"{trials_of(view):,}",
        ]
        for view in views
    )
    return print_table(("experiment", "mode", "recommended", "arms", "trials"), rows, names=3)


def show(name: Name, url: Url = LOCAL, token: Token = None, json: Json = False) -> None:
    """Show an experiment's arms, and their results against the control."""
    view = Remote(url, token).experiment(name)
    return print_json([view]) if json else print_experiment(view)


def history(name: Name, url: Url = LOCAL, token: Token = None, json: Json = False) -> None:
    """Show what has been done to an experiment, when, and by whom."""
    changes = Remote(url, token).get("/v1/history/", name)
    return print_json(changes) if json else print_history(changes)


def export(
    name: Name,
    file: Annotated[Path, Argument(help="A .parquet or .csv file to write.")],
    url: Url = LOCAL,
    token: Token = None,
) -> None:
    """Write an experiment's closed trials to a file. It needs `outcomes = true`."""
    if file.suffix.lower() not in FORMATS:
        raise UserError(f"the name of {file} must end in {' or '.join(FORMATS)}")
    service = Remote(url, token)
    view = service.experiment(name)
    if not (view["outcomes"] or view["definition"]["outcomes"]):
        raise UserError(f"{name!r} has kept no outcomes; set `outcomes = true` for those to come")
    records = service.lines("/v1/outcomes/", name) if view["outcomes"] else ()
    written = write_outcomes(records, view["control"], file)
    print(f"Wrote {written.rows:,} row{'s' * (written.rows != 1)} to {file}")
    if missing := written.missing if written.rows else view["outcomes"]:
        say(f"{missing:,} older records are no longer kept, so the rows fall short of the totals.")
    if view["waiting"]:
        say(f"{view['waiting']:,} choices are still in their windows, and are left out.")
