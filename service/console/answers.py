"""Answers a query from an engine. It changes nothing."""

from typing import Any

from msgspec import json

from ..engine.engine import Engine
from ..engine.learner import Learner
from .page import page
from .queries import ROWS, Look, Query, RunningTotals, Search, Summaries
from .ranking import matching
from .summary import overview_entry

_DEFAULT_ARMS = 12


def answer(engine: Engine, query: Query) -> bytes:
    return json.encode(_find(engine, query))


def _find(engine: Engine, query: Query) -> Any:
    if isinstance(query, Summaries):
        known = filter(engine.experiments.__contains__, query.experiments)
        return [overview_entry(engine, name, query.now) for name in known]
    if isinstance(query, Search):
        return _search(engine, query.text)
    if (experiment := engine.experiments.get(query.experiment)) is None:
        return None
    if isinstance(query, Look):
        return page(engine, query)
    if isinstance(query, RunningTotals):
        return _running_totals(experiment.learner, query.arms)
    incidents = experiment.learner.alerts.log.all()
    return [r for each in incidents for r in (each.alert, *each.verdicts, each.resolved) if r]


def _search(engine: Engine, text: str) -> dict[str, Any]:
    count, found = 0, []
    for name, experiment in engine.experiments.items():
        if arms := matching(experiment.learner.arms.slots, text):
            count += len(arms)
            found += [{"experiment": name, "arm": arm} for arm in arms[:ROWS]]
    found.sort(key=lambda each: len(each["arm"]))
    return {"count": count, "found": found[:ROWS]}


def _running_totals(learner: Learner, wanted: list[str]) -> dict[str, Any]:
    slots = learner.arms.slots
    names = [name for name in wanted or learner.arms.names[:_DEFAULT_ARMS] if name in slots]
    past = learner.timeline.read([slots[name] for name in names])  # pyright: ignore
    sums = zip(past.trials.cumsum(0).T.tolist(), past.total.cumsum(0).T.tolist(), strict=True)
    arms = [
        {"name": name, "trials": trials, "reward": reward}
        for name, (trials, reward) in zip(names, sums, strict=True)
    ]
    return {"ts": past.last.tolist(), "arms": arms}
