"""All that the page of an experiment, an arm or an alert shows."""

from typing import Any

import numpy as np
from msgspec import json

from ..engine.engine import Engine
from ..engine.incidents import Incident
from ..engine.learner import Learner
from ..engine.status import ArmStatus, Status
from ..timeline.timeline import Past
from . import ranking, window
from .changes import describe_entry
from .incidents import by_urgency, has_rates, incident_row
from .queries import ROWS, Look
from .shares import share_spans
from .spans import stream_spans
from .summary import status_of, summary

_LINES, _CHARTS = 8, 6  # arms in one chart, and a monitor's streams in a chart each
_MARKS = 50  # in one chart


def page(engine: Engine, look: Look) -> dict[str, Any]:
    learner = engine.experiments[look.experiment].learner
    names, slots = learner.arms.names, learner.arms.slots
    focus = learner.alerts.log.get(look.alert) if look.alert else None
    if look.alert and not focus:
        return {"missing": f"{look.experiment!r} has no alert {look.alert!r}, or no longer"}
    if look.arm is not None and look.arm not in slots:
        return {"missing": f"{look.experiment!r} has no arm {look.arm!r}"}
    arm = focus.alert.arm if focus and focus.alert.arm in slots else look.arm
    incidents = [each for each in by_urgency(learner) if arm is None or _concerns(each, arm)]

    is_compared = learner.definition.control_arm is not None
    past = learner.timeline.read(range(len(names)) if is_compared else [])
    shown = believable = window.believable(learner, look.now)
    if look.last:
        shown = window.latest(past.last, shown, look.last)
    elif focus:
        shown = window.around(past.first, past.last, shown, focus)
    visible = Past(*(each[shown] for each in past))
    first, last = visible.first, visible.last

    status = status_of(engine, look.experiment, []) if is_compared else None
    if arm is not None:
        ranked = [slots[arm]]
    elif status:
        ranked = ranking.rank_arms(learner, status, incidents, visible.trials)
    else:
        ranked = ranking.rank_streams(learner, incidents)
    # In one chart they are in the order of their slots, so that their colours stay as ranks move.
    charted = sorted(ranked[:_LINES]) if is_compared else ranked[:_CHARTS]
    if look.search:
        ranked = [slots[name] for name in ranking.matching(slots, look.search)]
    listed = _page_of(ranked, look.arms_page)
    status = status or status_of(engine, look.experiment, listed)
    by_name, shares = {each.name: each for each in status.arms}, status.shares()

    history = _history(engine, look.experiment)
    start, end = (float(first[0]), float(last[-1])) if len(first) else (0.0, 0.0)
    in_view = [
        each
        for each in incidents
        if each.alert.kind != "guardrail"  # its metric is not the one that is drawn
        and each.alert.change_ts <= end
        and (each.resolved is None or each.resolved.ts >= start)
    ]
    return {
        "summary": summary(learner, status, look.now),
        "arm": arm,
        "alert": focus and incident_row(learner, focus),
        "window": {"start": start, "end": end} if len(first) else None,
        "length": float(np.ptp(past.last[believable])) if len(first) else 0,
        "has_strays": believable != slice(0, len(past.first)),
        "streams": [_stream(learner, slot, shown, in_view) for slot in charted],
        "shares": _shares(learner, charted, visible) if is_compared else None,
        "arms": [_arm_row(learner, status, by_name[names[s]], shares) for s in listed],  # pyright: ignore
        "arm_count": len(ranked),
        "incidents": [incident_row(learner, e) for e in _page_of(incidents, look.alerts_page)],
        "incident_count": len(incidents),
        "control": status.control,
        "has_metrics": bool(learner.definition.metrics),
        "guardrails": learner.definition.guardrails,
        "lift": status.lift,
        "history": history[:ROWS],
        "marks": [each for each in history[:-1] if start < each["ts"] <= end][:_MARKS],
        "rows": ROWS,
    }


def _page_of(rows: list[Any], number: int) -> list[Any]:
    return rows[number * ROWS : (number + 1) * ROWS]


def _concerns(incident: Incident, arm: str | None) -> bool:
    return incident.alert.arm in (arm, None)


def _stream(learner: Learner, slot: int, shown: slice, incidents: list[Incident]) -> dict[str, Any]:
    name = learner.arms.names[slot]
    rows = [incident_row(learner, each) for each in incidents if _concerns(each, name)][:_MARKS]
    real = [row for row in rows if row["kind"] == "level" and row["state"] != "refuted"]
    # The start of a change is an estimate. The trials after its alert surely follow it.
    changes = [row[key] for row in real for key in ("change_ts", "ts")]
    changes += [row["ended_ts"] for row in real if row["state"] == "recovered"]
    spans = stream_spans(learner, slot, shown, changes)
    is_rate = has_rates(learner, name, spans["value"])
    return {"name": name, "is_rate": is_rate, "spans": spans, "incidents": rows}


def _shares(learner: Learner, charted: list[int], past: Past) -> list[dict[str, Any]]:
    """The arms that are not charted make one line, with no name."""
    lines = {learner.arms.names[slot]: [slot] for slot in charted}
    if others := [slot for slot in past.trials.any(0).nonzero()[0].tolist() if slot not in charted]:
        lines[None] = others
    spans = share_spans(past, list(lines.values()))
    return [{"name": name, "spans": own} for name, own in zip(lines, spans, strict=False)]


def _arm_row(
    learner: Learner, status: Status, arm: ArmStatus, shares: dict[str, float]
) -> dict[str, Any]:
    is_paused = arm.name in learner.arms.paused
    return {
        "name": arm.name,
        "state": "retired" if not arm.live else "paused" if is_paused else None,
        "trials": arm.trials,
        "rate": arm.rate if arm.live and (arm.trials or arm.open_trials) else None,
        "is_rate": has_rates(learner, arm.name, [arm.reward / (arm.trials or 1)]),
        "share": shares.get(arm.name),
        "changed_at": arm.changed_at,
        "effects": list(status.effects_of(arm).items()),
        "breached": arm.breached,
    }


def _history(engine: Engine, name: str) -> list[dict[str, Any]]:
    """The newest first, back to when the experiment was last deleted."""
    entries = []
    for line in reversed(engine.catalog.histories.by_experiment.get(name, b"").splitlines()):
        if (entry := json.decode(line))["type"] == "delete":
            break
        signature = {key: entry[key] for key in ("ts", "source", "by", "note")}
        entries.append(signature | {"text": describe_entry(entry)})
    return entries
