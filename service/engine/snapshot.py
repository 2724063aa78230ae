"""An experiment as stored keys and values, and back. docs/state.md describes them."""

from collections.abc import Mapping
from functools import lru_cache

from msgspec import Struct, field

from ...kernels.storage import Codec
from ..join.join import Join, Segment, StoredJoin
from .allocating import Burst
from .definition import Definition
from .experiment import Experiment
from .learner import Learner, StoredLearner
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
    learner = experiment.learner
    join, segments = experiment.join.store() if experiment.join else (None, {})
    definition, burst = learner.definition.model_dump_json(), learner.allocations.burst
    snapshot = _Snapshot(definition, learner.store(), join, experiment.failure, burst)
    changes = {
        _segment_key(learner.name, number): segment and codec.encode(segment)
        for number, segment in segments.items()
    }
    return changes | {EXPERIMENT + learner.name: codec.encode(snapshot)}


def size_of(experiment: Experiment) -> int:
    """About how many bytes `save` would handle."""
    join = experiment.join
    return 4096 + experiment.learner.nbytes + (join.unsaved_bytes if join else 0)


def stored_keys(experiment: Experiment) -> list[str]:
    name = experiment.learner.name
    segments = experiment.join.stored_segments() if experiment.join else ()
    return [EXPERIMENT + name, *(_segment_key(name, number) for number in segments)]


def load(
    name: str, stored: Mapping[str, bytes], codec: Codec, out: list[Output], cursor: Cursor
) -> Experiment:
    snapshot = codec.decode(stored[EXPERIMENT + name], _Snapshot)
    learner = Learner(name, _definition(snapshot.definition), out, snapshot.learner)
    experiment = Experiment(learner, out, cursor)
    experiment.failure, learner.allocations.burst = snapshot.failure, snapshot.burst
    if snapshot.join:
        experiment.join = Join()
        experiment.join.load(
            snapshot.join, lambda n: codec.decode(stored[_segment_key(name, n)], Segment)
        )
    return experiment


@lru_cache(maxsize=64)
def _definition(text: str) -> Definition:
    return Definition.model_validate_json(text)


def _segment_key(name: str, number: int) -> str:
    return f"ids/{number}/{name}"
