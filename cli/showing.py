"""An experiment's state and history, for people."""

from datetime import UTC, datetime
from typing import Any

from ..service.console.changes import describe_entry
from .output import print_table, printable

View = dict[str, Any]  # as the HTTP API gives it


def print_experiment(view: View) -> None:
    rows = (
        [
            arm,
            f"{totals['trials']:,}",
            f"{totals['reward']:,.10g}",
            *_estimates(view, arm),
        ]
        for arm, totals in view["arms"].items()
    )
    print_table(("arm", "trials", "reward", "rate now", "share", "last change"), rows)
    if view["waiting"]:
        print(f"\nChoices that wait for their window to close: {view['waiting']:,}.")
        if view["delays"]:  # an experiment that an error has stopped has none
            _print_so_far(view)
    if any((view["results"] or {}).values()):
        _print_results(view)
    for finding in view["findings"]:
        arm, metric = finding["arm"], finding["metric"]
        if metric:
            print(f"\nGuardrail: {arm!r} is surely worse than the control on {metric!r}.")
        else:
            print(f"\nImbalance: the exposures of {arm!r} do not fit its share.")
            print("Trust no result until you know why.")
    if lift := view["lift"]:
        low, high = lift["interval"]
        print(
            f"\nMean reward {lift['rate']:.4g}, against {lift['holdout_rate']:.4g} in the holdout: "
            f"{lift['difference']:+.2g} (95% interval {low:+.2g} to {high:+.2g})."
        )
    elif view["measures_lift"] and trials_of(view):
        print("\nNo lift yet. It needs trials from the holdout, and from outside it.")
        if not view["definition"]["reward_window"]:
            print("Give each reward its choice's `id`, or its `holdout`.")


def print_history(entries: list[dict[str, Any]]) -> None:
    rows = (
        [
            _time(entry["ts"]),
            describe_entry(entry),
            *(entry[key] or "-" for key in ("source", "by", "note")),
        ]
        for entry in entries
    )
    print_table(("time", "change", "source", "by", "note"), rows, names=5)


def trials_of(view: View) -> int:
    return sum(arm["trials"] for arm in view["arms"].values())


def _print_results(view: View) -> None:
    effects = [
        (metric, arm, effect)
        for metric, by_arm in view["results"].items()
        for arm, effect in by_arm.items()
    ]
    control = printable(view["control"])
    print(f"\nAgainst {control}, per unit. The 95% intervals hold however often you look.")
    headers = ("metric", "arm", "conclusion", "mean", "control", "difference", "interval")
    print_table(
        (*headers, "relative", "more trials"),
        ([metric, arm, *_figures(effect)] for metric, arm, effect in effects),
        names=3,
    )
    if trials_of(view) and all(effect["difference"] is None for *_, effect in effects):
        print("Only arms that run at the same time are compared, on requests that allow every arm.")
    for arm, changed_at in {arm: effect["changed_at"] for _, arm, effect in effects}.items():
        if changed_at:
            print(
                f"{printable(arm)} or {control} changed at {_time(changed_at)}. The figures "
                "average over before and after; `driftarm reset` starts them again."
            )


def _figures(effect: dict[str, Any]) -> list[str]:
    interval, relative, more = effect["interval"], effect["relative"], effect["more_trials"]
    return [
        effect["conclusion"],
        _number(effect["mean"], 4),
        _number(effect["control_mean"], 4),
        _number(effect["difference"], 3, "+"),
        " to ".join(_number(end, 3, "+") for end in interval) if interval else "-",
        "-" if relative is None else f"{relative:+.1%}",
        _number(more or None, 2),
    ]


def _number(value: float | None, digits: int, sign: str = "") -> str:
    """Rounded to these significant digits, but with no exponent where it is large."""
    return "-" if value is None else f"{float(f'{value:.{digits}g}'):{sign},.15g}"


def _print_so_far(view: View) -> None:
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


def _estimates(view: View, name: str) -> list[str]:
    if (arm := view["estimates"].get(name)) is None:
        return ["-", "retired", "-"]
    share = "-" if arm["weight"] is None else f"{view['shares'].get(name, 0):.1%}"
    return [
        "-" if arm["rate"] is None else f"{arm['rate']:.4g}",
        "paused" if name in view["paused"] else share,
        _time(arm["changed_at"]) if arm["changed_at"] else "-",
    ]


def _time(ts: float) -> str:
    return f"{datetime.fromtimestamp(ts, UTC):%Y-%m-%d %H:%M:%S} UTC"


def _duration(seconds: float | None) -> str:
    if seconds is None:
        return "-"
    units = (("d", 86400), ("h", 3600), ("m", 60))
    unit, size = next((each for each in units if seconds >= 2 * each[1]), ("s", 1))
    return f"{seconds / size:.3g}{unit}"
