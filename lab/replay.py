"""Events from a file through the engine."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from ..service.engine.definition import Definition
from ..service.engine.engine import Engine
from ..service.engine.records import Batch, Deleted

_ORDER = "if the file is not in the order of `ts`, sort it or raise `allowed_lateness`"
_ADVICE = {"unknown_experiment": "declare them with --config", "late": _ORDER, "unmatched": _ORDER}


def replay(
    batches: Iterable[Batch], definitions: Mapping[str, Definition], fixed: bool | None = None
) -> Iterator[list[Any]]:
    """The records as they come, then each experiment's totals and results. Where the arms were
    chosen elsewhere, `fixed` says whether their shares stood still."""
    engine = Engine()
    yield engine.apply_file(definitions, 0.0)[0]
    for experiment in engine.experiments.values() if fixed is not None else ():
        experiment.learner.results.change_design(bool(fixed))
    for batch in batches:
        yield [record for record in engine.process(batch) if type(record) is not Deleted]
    yield engine.finish()
    for status in filter(None, map(engine.status, sorted(engine.experiments))):
        summary = {"type": "summary", "experiment": status.experiment, "arms": status.totals()}
        more = {"control": status.control, "results": status.results(), "lift": status.lift}
        yield [summary | {key: value for key, value in more.items() if value}]


def explain_rejects(causes: Mapping[str, int]) -> Iterator[str]:
    for cause, count in causes.items():
        advice = f"; {_ADVICE[cause]}" if cause in _ADVICE else ""
        yield f"Rejected {count:,} event{'s' * (count > 1)} as {cause}{advice}."
