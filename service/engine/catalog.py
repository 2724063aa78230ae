"""An engine's experiments: defining, operating and deleting them, and storing them all."""

from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct, field, msgpack

from ...kernels.storage import Codec
from .. import limits
from ..refusals import Refusal
from . import config_files, edits, events, snapshot
from .config_files import FileState, Origin
from .definition import Definition, check_size
from .events import Configure, Delete, Operation, Pause, Reset, Resume
from .experiment import Experiment
from .history import Change, Histories, Source
from .learner import Learner, StoredLearner
from .records import Cursor, Output

_REGISTRY = "registry"


class _Registry(Struct):
    """What is kept outside the experiments."""

    files: dict[str, FileState] = field(default_factory=dict)
    #: Fingerprints of the definitions that 0.1.0 applied from files. `files` takes their place.
    applied: dict[str, list[str]] = field(default_factory=dict)
    #: The last allocation version and alert number of each deleted one, so that none is reused.
    deleted: dict[str, tuple[int, int]] = field(default_factory=dict)
    #: Table schemas, which stored tables refer to by index.
    schemas: list[str] = field(default_factory=list)


class Catalog:
    def __init__(self, out: list[Output], cursor: Cursor) -> None:
        self.experiments: dict[str, Experiment] = {}
        self.histories = Histories()
        self._out, self._cursor = out, cursor
        self._registry = _Registry()
        self._registry_changed = False
        self._codec = Codec(self._registry.schemas)
        self._removed_keys: list[str] = []

    def operate(self, event: Operation, ts: float, arrival: float | None) -> list[str]:
        """Returns the experiments whose status or history may have changed."""
        name, kind = event.experiment, events.TYPE_NAMES[type(event)]
        by, note = events.signature(event)
        change = Change(name, arrival or ts, kind, self._source(event), by=by, note=note)
        if isinstance(event, Configure):
            change.changes = self._configure(event, ts, change.ts)
            has_changed = bool(change.changes)
        elif (experiment := self.experiments.get(name)) is None:
            raise unknown_experiment(name)
        elif isinstance(event, Pause | Resume):
            change.arm = str(event.arm)
            has_changed = experiment.set_paused(change.arm, isinstance(event, Pause), ts)
        else:
            has_changed = True
            if isinstance(event, Reset):
                change.arm = None if event.arm is None else str(event.arm)
                experiment.reset(event, ts)
            elif isinstance(event, Delete):
                self._delete(name, ts)
        # A writer that repeats itself must not flush the history.
        if has_changed or (note and note != self.histories.latest_note(name)):
            self.histories.add(change)
        return [name, *self._forget_oldest_deleted()]

    def take_file(self, name: str, file: Definition, origin: Origin, ts: float) -> bool:
        """Apply what was edited in a config file. False if nothing was. Edits that are refused are
        not tried again, since that might undo what an operator has done meanwhile."""
        state = self._registry.files.get(name, FileState())
        if state.is_newer_than(origin):
            return False
        text, originals = config_files.text_of(file), state.originals(origin)
        fingerprints = self._registry.applied.pop(name, [])
        keeps_applied = len(originals) > 1 and text == state.definition
        new = FileState(text, origin.read_at or 0.0, state.applied if keeps_applied else [])
        self._registry.files[name] = new
        self._registry_changed |= new != state
        learner = (experiment := self.experiments.get(name)) and experiment.learner
        current = learner.declared if learner else None
        if fingerprints and (not originals or config_files.is_among(file, fingerprints)):
            seen, new.applied = learner.arms.slots if learner else (), state.applied
            edited = config_files.edited_since_0_1(fingerprints, file, current, seen)
        else:
            edited = config_files.edited(originals, file, current)
        if edited and (changes := self._define(name, edited, ts)):
            self.histories.add(Change(name, ts, "configure", "config file", changes=changes))
        return edited is not None

    def _source(self, event: Operation) -> Source:
        batch = self._cursor.batch
        if isinstance(event, Configure) and event.file is not None:
            return "apply"
        if batch.arrivals is None:
            return "replay"
        return "kafka" if batch.origin and event.request is None else "http"

    def _configure(self, event: Configure, ts: float, arrival: float) -> dict[str, Any]:
        name, keys = event.experiment, events.keys_to_configure(self._cursor.event()[1])
        experiment = self.experiments.get(name)
        definition = edits.configured(experiment.learner.declared if experiment else None, keys)
        changes = self._define(name, definition, ts)
        if event.file is not None:  # so that the next start does not take its edits for new ones
            state = self._registry.files.setdefault(name, FileState())
            state.note_applied(definition, event.file, arrival)
            self._registry_changed = True
        return changes

    def _define(self, name: str, definition: Definition, ts: float) -> dict[str, Any]:
        """Returns what has changed."""
        experiment = self.experiments.get(name)
        changes = edits.changes_between(experiment and experiment.learner.declared, definition)
        (experiment or self._create(name, definition)).define(definition, ts)
        return changes

    def _create(self, name: str, definition: Definition) -> Experiment:
        events.check_name("experiment", name)
        if len(self.experiments) >= limits.EXPERIMENTS:
            raise Refusal("limit", f"the limit of {limits.EXPERIMENTS:,} experiments is reached")
        check_size(definition, len(definition.arms or ()))
        self._registry_changed |= name in self._registry.deleted
        version, alerts = self._registry.deleted.pop(name, (0, 0))
        stored = StoredLearner(version=version, alerts=alerts)
        learner = Learner(name, definition, self._out, stored)
        experiment = self.experiments[name] = Experiment(learner, self._out, self._cursor)
        return experiment

    def _delete(self, name: str, ts: float) -> None:
        experiment = self.experiments.pop(name)
        experiment.learner.alerts.resolve_all(ts)
        experiment.learner.allocations.withdraw()
        self._removed_keys += snapshot.stored_keys(experiment)
        deleted = self._registry.deleted
        deleted[name] = (experiment.learner.allocations.version, experiment.learner.alerts.number)
        self._registry_changed = True

    def _forget_oldest_deleted(self) -> Iterator[str]:
        while len(deleted := self._registry.deleted) > limits.EXPERIMENTS:
            del deleted[oldest := next(iter(deleted))]
            self.histories.forget(oldest)
            yield oldest

    def size_of(self, names: set[str]) -> int:
        """About how many bytes a save of these experiments would handle."""
        return sum(map(snapshot.size_of, filter(None, map(self.experiments.get, names))))

    def save(self, names: set[str]) -> Iterator[tuple[str, bytes | None]]:
        """The stored keys that change, given the experiments that changed since the last save.
        None removes a key."""
        yield from ((key, None) for key in self._removed_keys)
        schemas = len(self._registry.schemas)
        for name in sorted(names & self.experiments.keys()):
            yield from snapshot.save(self.experiments[name], self._codec).items()
        yield from self.histories.save()
        if self._registry_changed or len(self._registry.schemas) > schemas:
            yield _REGISTRY, msgpack.encode(self._registry)
        self._removed_keys, self._registry_changed = [], False

    def load(self, stored: Mapping[str, bytes]) -> None:
        if _REGISTRY in stored:
            self._registry = msgpack.decode(stored[_REGISTRY], type=_Registry)
            self._codec = Codec(self._registry.schemas)
        self.histories.load(stored)
        for key in stored:
            if key.startswith(snapshot.EXPERIMENT):
                name = key.removeprefix(snapshot.EXPERIMENT)
                experiment = snapshot.load(name, stored, self._codec, self._out, self._cursor)
                self.experiments[name] = experiment


def unknown_experiment(name: str) -> Refusal:
    how = f"declare it as [experiments.{name}] in the config file, or in a `configure` event"
    return Refusal("unknown_experiment", f"unknown experiment {name!r}; {how}")
