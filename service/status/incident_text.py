"""An incident's labels and its summary, which are the same in pages and in metrics."""

from .open_incidents import OpenIncident


def labels_of(experiment: str, incident: OpenIncident) -> dict[str, str]:
    """None of them changes while it lasts. Empty ones are left out, as Alertmanager drops them."""
    labels = {
        "experiment": experiment,
        "incident": f"{experiment}-{incident.number}",
        "arm": incident.arm,
        "scope": "all" if incident.arm is None else "arm",
        "kind": incident.kind,
        "direction": incident.direction,
        "metric": incident.metric,
        "severity": incident.severity,
    }
    return {name: value for name, value in labels.items() if value}


def summary_of(experiment: str, incident: OpenIncident) -> str:
    arm, before, after = incident.arm, incident.before, incident.after
    old, new = _distinct(before, after)
    moved = "rose" if incident.direction == "up" else "fell"
    change = f"from {old} to {new}{_relative(before, after)}"
    match incident.kind:
        case "guardrail":
            what = f"{arm} is worse than the control on {incident.metric}, at {new} against {old}"
        case "imbalance":
            what = f"{arm} gets {after:.1%} of the exposures, and should get {before:.1%}"
        case "silence" if arm is None:
            what = "all streams have gone silent"
        case "silence":
            what = f"{arm} has gone silent; it usually sends {old} rows an hour"
        case "spread":
            what = f"the standard deviation of {arm} {moved} {change}"
        case "level" if arm is None:
            what = f"all streams {moved} together, one of them {change}"
        case "level":
            what = f"{arm} {moved} {change}"
    return f"{experiment}: {what}"


def _distinct(first: float, second: float) -> list[str]:
    """With three digits, or as many more as it takes to tell them apart."""
    digits = next((n for n in range(3, 15) if f"{first:.{n}g}" != f"{second:.{n}g}"), 3)
    return [_rounded(first, digits), _rounded(second, digits)]


def _rounded(number: float, digits: int = 3) -> str:
    return f"{number:,.0f}" if 10 ** (digits - 1) <= abs(number) < 1e15 else f"{number:,.{digits}g}"


def _relative(before: float, after: float) -> str:
    if before <= 0 or after < 0:
        return ""
    ratio = after / before
    return f" ({_rounded(ratio)} times as much)" if ratio >= 2 else f" ({100 * ratio - 100:+.3g}%)"
