"""Commands for the experiments of a running service."""

from datetime import UTC, datetime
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

    views = _ask(url, token, "/v1/experiments")
    if json:
        return print_json(views)
    rows = (
        [
            view["experiment"],
            view["definition"]["mode"],
            view["allocation"]["recommended"] if view["allocation"] and _trials(view) else "-",
            f"{len(view['estimates']):,}",
            f"{_trials(view):,}",
        ]
        for view in views
    )
    return print_table(("experiment", "mode", "recommended", "arms", "trials"), rows, names=3)


def show(name: Name, url: Url = _LOCAL, token: Token = None, json: Json = False) -> None:
    """Show an experiment's arms."""
    from .output import print_json, print_table

    view = _experiment(url, token, name)
    if json:
        return print_json([view])
    rows = (
        [
            arm,
            f"{totals['trials']:,}",
            f"{totals['reward']:,.10g}",
            *_estimates(view["estimates"].get(arm)),
        ]
        for arm, totals in view["arms"].items()
    )
    print_table(("arm", "trials", "reward", "rate now", "share", "last change"), rows)
    if view["waiting"]:
        print(f"\nChoices that wait for their window to close: {view['waiting']:,}.")
        if view["delays"]:  # an experiment that an error has stopped has none
            _show_so_far(view)
    if lift := view["lift"]:
        low, high = lift["interval"]
        print(
            f"\nMean reward {lift['rate']:.4g}, against {lift['holdout_rate']:.4g} in the holdout: "
            f"{lift['difference']:+.2g} (95% interval {low:+.2g} to {high:+.2g})."
        )
    elif view["definition"]["holdout"] and _trials(view):
        print("\nNo lift yet. It needs trials from the holdout, and from outside it.")
        if not view["definition"]["reward_window"]:
            print("Give each reward its choice's `id`, or its `holdout`.")
    return None


def _show_so_far(view: dict[str, Any]) -> None:
    from .output import print_table

    print("With those:")
    delays = view["delays"]["arms"]
    rows = (
        [
            arm,
            f"{so_far['trials']:,}",
            f"{so_far['reward']:,.10g}",
            *(_duration(delays.get(arm, {}).get(share)) for share in ("p50", "p90", "p99")),
        ]
        for arm, so_far in view["so_far"].items()
    )
    print_table(("arm", "trials", "reward", "half of it within", "90%", "99%"), rows)


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    units = (("d", 86400), ("h", 3600), ("m", 60))
    unit, size = next((each for each in units if seconds >= 2 * each[1]), ("s", 1))
    return f"{seconds / size:.3g}{unit}"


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
    """Forget what an experiment has learnt. Its totals stay."""
    arms = _experiment(url, token, name)["arms"]
    if arm is not None and arm not in arms:
        raise UserError(f"{name!r} has no arm {arm!r}; see `driftarm show`")
    _send(url, token, [{"type": "reset", "experiment": name, "arm": arm}])
    print(f"Reset {name}" if arm is None else f"Reset {arm} of {name}")


def _trials(view: dict[str, Any]) -> int:
    return sum(arm["trials"] for arm in view["arms"].values())


def _estimates(arm: dict[str, Any] | None) -> list[str]:
    if arm is None:
        return ["-", "retired", "-"]
    changed = arm["changed_at"] and datetime.fromtimestamp(arm["changed_at"], UTC)
    return [
        "-" if arm["rate"] is None else f"{arm['rate']:.4g}",
        "-" if arm["weight"] is None else f"{arm['weight']:.1%}",
        f"{changed:%Y-%m-%d %H:%M} UTC" if changed else "-",
    ]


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
