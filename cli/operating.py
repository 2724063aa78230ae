"""Commands that change the experiments of a running service."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from ..service.errors import UserError
from .remote import LOCAL, Name, Remote, Token, Url
lazy from ..service.config import read_config
lazy from ..service.console.changes import describe_changes
lazy from ..service.engine.definition import define
lazy from ..service.engine.edits import changes_between
lazy from .output import printable

By = Annotated[str | None, Option(help="Who does it, for the history.")]
Note = Annotated[str | None, Option(help="Why, for the history.")]
Arm = Annotated[str, Argument(help="The arm.")]
Arms = Annotated[list[str], Argument(help="The arms.")]


def apply(
    file: Annotated[Path, Argument(help="A TOML file of experiments.")],
    dry_run: Annotated[bool, Option("--dry-run", help="Only show what would change.")] = False,
    by: By = None,
    note: Note = None,
    url: Url = LOCAL,
    token: Token = None,
) -> None:
    """Make the experiments of a config file exactly as it says, and show what that changes."""
    definitions, service = read_config(file), Remote(url, token)
    for name, definition in definitions.items():
        view = service.get("/v1/experiments/", name, or_none=True)
        changes = changes_between(view and define(view["definition"]), definition)
        lines = describe_changes(changes)
        if view:
            lines += [
                f"{arm} stays paused" for arm in view["paused"] if arm in (definition.arms or ())
            ]
        print(f"{printable(name)}: {'new' if not view else 'changes' if changes else 'no change'}")
        for line in lines:
            print(f"  {printable(line)}")
    if dry_run:
        print("This was a dry run, so nothing has changed.")
        return
    common = {"type": "configure", "_file": str(file.resolve()), "by": by, "note": note}
    if definitions:
        service.send([common | {"experiment": n} | d.model_dump() for n, d in definitions.items()])
    print(f"Applied: {', '.join(definitions) or 'nothing'}")


def pause(
    name: Name, arm: Arm, by: By = None, note: Note = None, url: Url = LOCAL, token: Token = None
) -> None:
    """Stop serving an arm, until `resume`."""
    _operate(Remote(url, token), name, by, note, type="pause", arm=arm)
    print(f"Paused {arm} of {name}")


def resume(
    name: Name, arm: Arm, by: By = None, note: Note = None, url: Url = LOCAL, token: Token = None
) -> None:
    """Serve a paused arm again."""
    _operate(Remote(url, token), name, by, note, type="resume", arm=arm)
    print(f"Resumed {arm} of {name}")


def add_arms(
    name: Name, arms: Arms, by: By = None, note: Note = None, url: Url = LOCAL, token: Token = None
) -> None:
    """Add arms, and leave the others as they are."""
    paused = (service := Remote(url, token)).experiment(name)["paused"]
    _operate(service, name, by, note, type="configure", add_arms=arms)
    print(f"Added {', '.join(arms)} to {name}")
    _mention_paused(arms, paused)


def remove_arms(
    name: Name, arms: Arms, by: By = None, note: Note = None, url: Url = LOCAL, token: Token = None
) -> None:
    """Retire arms, and leave the others as they are."""
    known = (service := Remote(url, token)).experiment(name)["arms"]
    for arm in arms:
        if arm not in known:
            raise UserError(f"{name!r} has no arm {arm!r}; see `driftarm show`")
    _operate(service, name, by, note, type="configure", remove_arms=arms)
    print(f"Removed {', '.join(arms)} from {name}")


def split(
    name: Name,
    shares: Annotated[
        list[str], Argument(help="As old=0.9 new=0.1, or new=100%. `off` hands back to the policy.")
    ],
    by: By = None,
    note: Note = None,
    url: Url = LOCAL,
    token: Token = None,
) -> None:
    """Set fixed shares of the traffic. An arm that is left out gets none."""
    wanted = None if shares == ["off"] else dict(map(_share, shares))
    if wanted and len(wanted) < len(shares):
        raise UserError("an arm is named twice")
    paused = (service := Remote(url, token)).experiment(name)["paused"]
    _operate(service, name, by, note, type="configure", split=wanted)
    print(f"Split {name}: {' '.join(shares)}")
    _mention_paused(list(wanted or ()), paused)


def reset(
    name: Name,
    arm: Annotated[str | None, Option(help="Only this arm.")] = None,
    by: By = None,
    note: Note = None,
    url: Url = LOCAL,
    token: Token = None,
) -> None:
    """Forget what an experiment has learnt, and start its results again. Its totals stay."""
    _operate(Remote(url, token), name, by, note, type="reset", arm=arm)
    print(f"Reset {name}" if arm is None else f"Reset {arm} of {name}")


def _operate(service: Remote, name: str, by: str | None, note: str | None, **event: Any) -> None:
    service.send([{"experiment": name, "by": by, "note": note} | event])


def _mention_paused(arms: list[str], paused: list[str]) -> None:
    for arm in filter(paused.__contains__, arms):
        print(f"{arm} stays paused, and gets no traffic; see `driftarm resume`")


def _share(text: str) -> tuple[str, float]:
    arm, _, share = text.rpartition("=")
    try:
        value = float(share.removesuffix("%")) / (100 if share.endswith("%") else 1)
    except ValueError:
        value = -1.0
    if not (arm and 0 <= value < float("inf")):
        raise UserError(f"{text!r} is no share; write it as new=0.1 or new=10%")
    return arm, value
