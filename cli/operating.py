"""Commands for the experiments of a running service."""

from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

from typer import Argument, Option

from ..service.errors import UserError
from .options import Json

Url = Annotated[str, Option(envvar="DRIFTARM_URL", help="The service.")]
Token = Annotated[
    str | None, Option(envvar="DRIFTARM_TOKEN", help="Its token.", show_default=False)
]
Name = Annotated[str, Argument(help="The experiment.")]
_LOCAL = "http://127.0.0.1:8000"


def list_(url: Url = _LOCAL, token: Token = None, json: Json = False) -> None:
    """List the experiments of a running service."""
    from .output import print_json, print_table
    from .showing import trials_of

    views = _ask(url, token, "/v1/experiments")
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


def show(name: Name, url: Url = _LOCAL, token: Token = None, json: Json = False) -> None:
    """Show an experiment's arms, and their results against the control."""
    from .output import print_json
    from .showing import print_experiment

    view = _experiment(url, token, name)
    return print_json([view]) if json else print_experiment(view)


def apply(
    file: Annotated[Path, Argument(help="A TOML file of experiments.")],
    url: Url = _LOCAL,
    token: Token = None,
) -> None:
    """Apply a config file to a running service, even if it was applied before."""
    from ..service.config import read_config

    definitions = read_config(file)
    events = [
        {"type": "configure", "experiment": name} | definition.model_dump()
        for name, definition in definitions.items()
    ]
    _send(url, token, events)
    print(f"Applied: {', '.join(definitions) or 'nothing'}")


def reset(
    name: Name,
    arm: Annotated[str | None, Option(help="Only this arm.")] = None,
    url: Url = _LOCAL,
    token: Token = None,
) -> None:
    """Forget what an experiment has learnt, and start its results again. Its totals stay."""
    arms = _experiment(url, token, name)["arms"]
    if arm is not None and arm not in arms:
        raise UserError(f"{name!r} has no arm {arm!r}; see `driftarm show`")
    _send(url, token, [{"type": "reset", "experiment": name, "arm": arm}])
    print(f"Reset {name}" if arm is None else f"Reset {arm} of {name}")


def _experiment(url: str, token: str | None, name: str) -> Any:
    return _ask(url, token, f"/v1/experiments/{quote(name, safe='')}")


def _send(url: str, token: str | None, events: list[dict[str, Any]]) -> None:
    for reject in _ask(url, token, "/v1/events", events)["rejected"]:
        raise UserError(f"{events[reject['index']]['experiment']}: {reject['reason']}")


def _ask(url: str, token: str | None, path: str, body: Any = None) -> Any:
    import httpx

    from ..client.address import http_options

    try:
        with httpx.Client(**http_options(url, token), timeout=60) as http:
            answer = (http.get(path) if body is None else http.post(path, json=body)).json()
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        raise UserError(f"no driftarm service answers at {url} ({error}); see --url") from None
    if "detail" in answer:
        raise UserError(answer["detail"])
    return answer
