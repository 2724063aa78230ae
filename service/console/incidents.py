"""Incidents as rows of a table."""

from collections.abc import Iterable
from typing import Any

from ..engine.incidents import Incident
from ..engine.learner import Learner


def by_urgency(learner: Learner) -> list[Incident]:
    """The open ones first, and the critical first among those. Otherwise the newest first."""
    log = learner.alerts.log

    def urgency(incident: Incident) -> int:
        return (incident.alert.id in log.open) * (1 + (incident.severity == "critical"))

    return sorted(log.all(), key=urgency)[::-1]


def has_rates(learner: Learner, arm: str | None, means: Iterable[float]) -> bool:
    """Whether these means of the arm read as percentages. With no arm, the first stands for all."""
    fit = learner.algorithms.scale == (0, 1) and all(0 <= mean <= 1 for mean in means)
    if not (fit and learner.arms.slots):
        return False
    slot = learner.arms.slots.get(arm or "", next(iter(learner.arms.slots.values())))
    return bool(learner.policy) or learner.monitor.has_rates(slot)


def incident_row(learner: Learner, incident: Incident) -> dict[str, Any]:
    alert, resolved = incident.alert, incident.resolved
    is_open = alert.id in learner.alerts.log.open
    unresolved = "open" if is_open else "recovery" if incident.is_recovery else "lapsed"
    state = resolved.how if resolved else unresolved
    figures = (alert.before, alert.after)
    is_level = alert.kind in ("level", "spread") and has_rates(learner, alert.arm, figures)
    fields = ("experiment", "id", "kind", "arm", "metric", "direction", "before", "after", "ts")
    return {name: getattr(alert, name) for name in (*fields, "change_ts", "delay_samples")} | {
        "is_rate": is_level or alert.kind == "imbalance",
        "severity": incident.severity,
        "verdict": incident.verdict,
        "state": "refuted" if incident.verdict == "refuted" else state,
        "ended_ts": resolved.ts if resolved else None,
    }
