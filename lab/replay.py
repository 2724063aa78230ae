"""Events from a file through the engine."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from ..client.allocation import Choice
from ..service.engine.definition import Definition
from ..service.engine.engine import Engine
from ..service.engine.learner import Learner
from ..service.engine.records import Batch, Deleted

SIMULATED = (
    "These figures are not the log's. A `choose` event does not say which arm was shown, so the "
    "arms were drawn again, and rewards may have gone to arms that nobody saw. For the real "
    "figures, replay exposures, or a file from `driftarm export`."
)
_ORDER = "if the file is not in the order of `ts`, sort it or raise `allowed_lateness`"
_ADVICE = {"unknown_experiment": "declare them with --config", "late": _ORDER, "unmatched": _ORDER}


class NewShares(NamedTuple):
    """The rows that follow got their arms by other shares, which stood still or moved."""

    is_fixed: bool


class NewMetric(NamedTuple):
    """It was not defined for the rows so far."""

    name: str


def replay(
    steps: Iterable[Batch | NewShares | NewMetric], definitions: Mapping[str, Definition]
) -> Iterator[list[Any]]:
    """The records as they come, then each experiment's summary."""
    engine, drawn = Engine(), set[str]()
    yield engine.apply_file(definitions, 0.0)[0]
    for step in steps:
        if not isinstance(step, Batch):
            for experiment in engine.experiments.values():
                _follow(experiment.learner, step)
            continue
        records = [record for record in engine.process(step) if type(record) is not Deleted]
        drawn.update(record.experiment for record in records if type(record) is Choice)
        engine.catalog.histories.unlogged.clear()
        yield records
    yield engine.finish()
    for status in filter(None, map(engine.status, sorted(engine.experiments))):
        summary = {"type": "summary", "experiment": status.experiment}
        is_joined = status.definition["reward_window"] or status.definition["metrics"]
        if status.experiment in drawn and is_joined and len(status.arms) > 1:
            summary |= {"simulated": True, "warning": SIMULATED}
        more = {"control": status.control, "results": status.results(), "lift": status.lift}
        yield [summary | {"arms": status.totals()} | {k: v for k, v in more.items() if v}]


def _follow(learner: Learner, news: NewShares | NewMetric) -> None:
    if isinstance(news, NewShares):
        learner.results.change_design(news.is_fixed)
    else:
        learner.restart_results([news.name])


def explain_rejects(causes: Mapping[str, int]) -> Iterator[str]:
    for cause, count in causes.items():
        advice = f"; {_ADVICE[cause]}" if cause in _ADVICE else ""
        yield f"Rejected {count:,} event{'s' * (count > 1)} as {cause}{advice}."
