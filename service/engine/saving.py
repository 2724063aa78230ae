"""An experiment as stored bytes, and back."""

from collections.abc import Callable, Mapping
from functools import lru_cache

from msgspec import Struct, msgpack

from ...client.allocation import Allocation, Chooser
from ...detectors.jit import table_from
from .definition import Definition
from .experiment import Experiment
from .ledger import Ledger, SavedLedger
from .roster import SavedRoster
from .status import Counts
from .tally import Books
from .timeline import Timeline

EXPERIMENT = "experiment/"


class _Saved(Struct):
    definition: str
    roster: SavedRoster
    books: bytes
    counts: Counts
    timeline: Timeline
    allocation: Allocation | None
    version: int
    alerts: int
    ledger: SavedLedger | None


def save(experiment: Experiment) -> dict[str, bytes | None]:
    """The keys that have changed since the last save. None removes one."""
    learner = experiment.learner
    ledger, segments = experiment.ledger.save() if experiment.ledger else (None, {})
    saved = _Saved(
        learner.definition.model_dump_json(),
        learner.roster.save(),
        learner.books.tobytes(),
        learner.counts,
        learner.timeline,
        learner.chooser.allocation if learner.chooser else None,
        learner.version,
        learner.alerts,
        ledger,
    )
    changes = {_segment_key(learner.name, number): data for number, data in segments.items()}
    return changes | {EXPERIMENT + learner.name: msgpack.encode(saved)}


def size_of(experiment: Experiment) -> int:
    """About how many bytes `save` would handle."""
    ledger = experiment.ledger
    return 4096 + experiment.learner.roster.nbytes + (ledger.unsaved_bytes if ledger else 0)


def stored_keys(experiment: Experiment) -> list[str]:
    name = experiment.learner.name
    segments = experiment.ledger.stored_segments() if experiment.ledger else ()
    return [EXPERIMENT + name, *(_segment_key(name, number) for number in segments)]


def load(
    name: str, stored: Mapping[str, bytes], create: Callable[[str, Definition], Experiment]
) -> Experiment:
    saved = msgpack.decode(stored[EXPERIMENT + name], type=_Saved)
    experiment = create(name, _definition(saved.definition))
    learner = experiment.learner
    learner.roster.load(saved.roster)
    learner.books = table_from(Books, saved.books)
    learner.counts, learner.version, learner.alerts = saved.counts, saved.version, saved.alerts
    learner.timeline = saved.timeline
    learner.chooser = Chooser(saved.allocation) if saved.allocation else None
    if saved.ledger:
        experiment.ledger = Ledger()
        experiment.ledger.load(saved.ledger, lambda number: stored[_segment_key(name, number)])
    return experiment


@lru_cache(maxsize=64)
def _definition(text: str) -> Definition:
    return Definition.model_validate_json(text)


def _segment_key(name: str, number: int) -> str:
    return f"ledger/{number}/{name}"
