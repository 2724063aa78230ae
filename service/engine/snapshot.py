"""An experiment as stored keys and values, and back. docs/state.md describes them."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from msgspec import Struct, field

from ...kernels.storage import Codec
from ..join.join import IdSegment, Join, StoredJoin
from .allocating import Burst
from .definition import Definition
from .experiment import Experiment
from .learner import Learner, StoredLearner
from .outcomes import Trial
from .records import Cursor, Output

EXPERIMENT = "experiment/"


class _Snapshot(Struct):
    definition: str
    learner: StoredLearner
    join: StoredJoin | None
    failure: str | None = None
    burst: Burst = field(default_factory=Burst)


def save(experiment: Experiment, codec: Codec) -> dict[str, bytes | None]:
    """The keys that have changed since the last save. None removes one."""
    learner, join, logs = experiment.learner, experiment.join, _logs(experiment)
    changes: dict[str, bytes | None] = {}
    for log, numbers in experiment.stored_segments.items():
        kept = logs[log].segments if log in logs else ()
        changes |= {_segment_key(learner.name, log, n): None for n in numbers if n not in kept}
    for log, each in logs.items():
        for number, segment in each.store().items():
            whole = join.with_early(segment) if join and log == "ids" else segment
            changes[_segment_key(learner.name, log, number)] = codec.encode(whole)
    _note_stored(experiment)
    definition, burst = learner.declared.model_dump_json(), learner.allocations.burst
    snapshot = _Snapshot(
        definition, learner.store(), join and join.store(), experiment.failure, burst
    )
    return changes | {EXPERIMENT + learner.name: codec.encode(snapshot)}


def size_of(experiment: Experiment) -> int:
    """About how many bytes `save` would handle."""
    unsaved = sum(log.unsaved_bytes for log in _logs(experiment).values())
    return 4096 + experiment.learner.nbytes + unsaved


def stored_keys(experiment: Experiment) -> list[str]:
    name, stored = experiment.learner.name, experiment.stored_segments
    return [EXPERIMENT + name, *(_segment_key(name, log, n) for log in stored for n in stored[log])]


def load(
    name: str, stored: Mapping[str, bytes], codec: Codec, out: list[Output], cursor: Cursor
) -> Experiment:
    def read(log: str, number: int) -> IdSegment:
        return codec.decode(stored[_segment_key(name, log, number)], IdSegment)

    snapshot = codec.decode(stored[EXPERIMENT + name], _Snapshot)
    learner = Learner(name, _definition(snapshot.definition), out, snapshot.learner, read)
    experiment = Experiment(learner, out, cursor)
    experiment.failure, learner.allocations.burst = snapshot.failure, snapshot.burst
    if snapshot.join:
        experiment.join = Join()
        experiment.join.load(snapshot.join, read)
    if learner.outcomes:
        learner.outcomes.load(
            lambda n: codec.decode(stored[_segment_key(name, "trials", n)], dict[int, Trial])
        )
    _note_stored(experiment)
    return experiment


def _logs(experiment: Experiment) -> dict[str, Any]:
    """What is stored in segments. Each has `segments`, `unsaved_bytes` and `store`."""
    results = experiment.learner.results
    own: dict[str, Any] = dict(results.logs()) if results.has_units or results.further else {}
    if outcomes := experiment.learner.outcomes:
        own["trials"] = outcomes
    return own | experiment.join.logs() if experiment.join else own


def _note_stored(experiment: Experiment) -> None:
    experiment.stored_segments = {name: log.segments for name, log in _logs(experiment).items()}


@lru_cache(maxsize=64)
def _definition(text: str) -> Definition:
    return Definition.model_validate_json(text)


def _segment_key(name: str, log: str, number: int) -> str:
    return f"{log}/{number}/{name}"
