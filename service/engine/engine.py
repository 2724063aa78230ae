"""Routes events to their experiments.

The same inputs give the same outputs and the same state, however they are cut into batches
and wherever the engine is saved and loaded.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from hashlib import sha256
from itertools import count, repeat, starmap
from typing import Any

from msgspec import Struct, field, msgpack

from ...client.allocation import Allocation
from ...kernels.storage import Codec
from .. import limits
from ..errors import UserError
from ..refusals import Refusal, Source
from . import events, snapshot
from .definition import Definition, check_size, define
from .describe import describe
from .events import (
    Choose,
    Configure,
    Delete,
    Event,
    Exposure,
    PerhapsReward,
    Reset,
    Truth,
    Unreadable,
)
from .experiment import Experiment
from .learner import Learner, StoredLearner
from .records import Batch, Cursor, Misrouted, Output, Reject, Step, Tick
from .schedule import Schedule
from .status import Status

_REGISTRY = "registry"
_TRAFFIC: dict[type, Any] = {
    PerhapsReward: Experiment.reward,
    Choose: Experiment.choose,
    Exposure: Experiment.expose,
}


class _Registry(Struct):
    """What is kept outside the experiments."""

    #: Fingerprints of the definitions that config files have applied.
    applied: dict[str, list[str]] = field(default_factory=dict)
    #: The last allocation version and alert number of each deleted one, so that none is reused.
    deleted: dict[str, tuple[int, int]] = field(default_factory=dict)
    #: Table schemas, which stored tables refer to by index.
    schemas: list[str] = field(default_factory=list)


class Engine:
    def __init__(self, owns: Callable[[str], bool] = lambda name: True) -> None:
        """`owns` says whether an experiment belongs here. Others' events come back as misrouted."""
        self.experiments: dict[str, Experiment] = {}
        self.changed: set[str] = set()  # drivers empty this
        self.accepted = defaultdict[str, int](int)  # events by type; drivers empty this too
        self.failures: list[tuple[str, Exception]] = []  # by experiment; drivers log and empty it
        self._owns = owns
        self._out: list[Output] = []
        self._registry = _Registry()
        self._registry_changed = False
        self._codec = Codec(self._registry.schemas)
        self._removed_keys: list[str] = []
        self._schedule = Schedule(self._next_tick_of)
        self._ts = 0.0  # of the last event in a file
        self._cursor = Cursor()
        self._routed: dict[str, Experiment] = {}  # by the events of the current batch
        self._misrouted: dict[str, list[int]] = {}  # likewise

    def process(self, step: Step) -> list[Output]:
        if isinstance(step, Batch):
            self._read(step)
        elif isinstance(step, Tick):
            self._visit(self._schedule.due(step.until), Experiment.tick, step.until)
        else:
            timed = [name for name, experiment in self.experiments.items() if experiment.keeps_time]
            self._visit(timed, Experiment.resume, step.stopped, step.now)
        return self._take_output()

    def finish(self) -> list[Output]:
        """At the end of a file: close every open window."""
        self._visit(sorted(self.experiments), Experiment.finish)
        return self._take_output()

    @property
    def next_tick(self) -> float:
        """A tick before this time would change nothing, so a driver need not store it."""
        return self._schedule.earliest()

    def apply_file(
        self, definitions: Mapping[str, Definition], ts: float
    ) -> tuple[list[Output], list[str]]:
        """Apply the definitions that were not applied before. Also returns the names of those
        that were, and that have been changed since."""
        overridden = []
        for name in filter(self._owns, definitions):
            definition = definitions[name]
            text = definition.model_dump_json(exclude_defaults=True)
            fingerprint = sha256(text.encode()).hexdigest()[:16]
            applied = self._registry.applied.setdefault(name, [])
            experiment = self.experiments.get(name)
            if fingerprint not in applied:
                self._apply(name, definition, ts)
                applied.append(fingerprint)
                self._registry_changed = True
            elif not experiment or experiment.learner.definition != definition:
                overridden.append(name)
        return self._take_output(), overridden

    def status(self, name: str) -> Status | None:
        experiment = self.experiments.get(name)
        try:
            return describe(experiment) if experiment else None
        except Exception as error:  # looking at an experiment changes nothing, so it runs on
            self.failures.append((name, error))
            return describe(self.experiments[name], f"its status cannot be computed: {error!r}")

    def allocations(self) -> list[Allocation]:
        choosers = (
            experiment.learner.allocations.chooser for experiment in self.experiments.values()
        )
        return [chooser.allocation for chooser in choosers if chooser]

    def _read(self, batch: Batch) -> None:
        """An experiment's first event is routed in full. Most of the rest take a short cut."""
        cursor, routed, misrouted, rewards = self._cursor, self._routed, self._misrouted, 0
        cursor.move_to(batch)
        decoded: Iterator[Any] = events.decode_all(batch.values)
        for cursor.index, event, arrival in zip(count(), decoded, batch.arrivals or repeat(None)):
            if (ts := event.ts) is None:
                ts = self._ts if arrival is None else arrival
            try:
                if type(event) is PerhapsReward and (experiment := routed.get(event.experiment)):
                    experiment.reward(event, ts, arrival)
                    rewards += 1
                elif event.experiment in misrouted:
                    misrouted[event.experiment].append(cursor.index)
                else:
                    self._route(event, ts, arrival)
                self._ts = ts
            except Refusal as refusal:
                self._out.append(Reject.of(refusal, *cursor.event()))
            except Exception as error:
                self._fail(event.experiment, error, *cursor.event())
        self.accepted["reward"] += rewards
        self._note_changed(routed)
        self._out += starmap(Misrouted, misrouted.items())
        routed.clear()
        misrouted.clear()

    def _route(self, event: Event | Unreadable, ts: float, arrival: float | None) -> None:
        if isinstance(event, Unreadable):
            raise event.refusal
        name = event.experiment
        if experiment := self.experiments.get(name):
            is_cure = isinstance(event, Delete) or (isinstance(event, Reset) and event.arm is None)
            if experiment.failure and not is_cure:
                raise _stopped(name, experiment.failure)
            self._routed[name] = experiment
        elif not self._owns(name):
            self._misrouted[name] = [self._cursor.index]
            return
        if experiment and (handle := _TRAFFIC.get(type(event))):
            handle(experiment, event, ts, arrival)
        elif isinstance(event, Configure):
            keys = events.keys_to_configure(self._cursor.event()[1])
            definition = experiment.learner.definition.changed(keys) if experiment else define(keys)
            self._define(name, definition, ts)
        elif experiment is None:
            raise unknown_experiment(name)
        elif isinstance(event, Reset):
            experiment.reset(event, ts)
        elif isinstance(event, Truth):
            experiment.truth(event, ts)
        elif isinstance(event, Delete):
            self._delete(name)
            del self._routed[name]
        self.accepted[events.TYPE_NAMES[type(event)]] += 1

    def _fail(self, name: str, error: Exception, source: Source, raw: bytes) -> None:
        """An unexpected error stops one experiment, and its events are rejected until a cure."""
        self.failures.append((name, error))
        self._out.append(Reject.of(_stopped(name, repr(error)), source, raw))
        if experiment := self.experiments.get(name):
            experiment.fail(error)
            self._routed.pop(name, None)
            self._note_changed([name])

    def _apply(self, name: str, definition: Definition, ts: float) -> None:
        try:
            self._define(name, definition, ts)
        except Refusal as refusal:
            raise UserError(f"experiment {name!r}: {refusal.reason}") from None
        except Exception as error:
            self._fail(name, error, {}, b"")

    def _next_tick_of(self, name: str) -> float:
        experiment = self.experiments.get(name)
        try:
            return experiment.next_tick() if experiment and not experiment.failure else math.inf
        except Exception as error:
            self._fail(name, error, {}, b"")
            return math.inf

    def _define(self, name: str, definition: Definition, ts: float) -> None:
        if name not in self.experiments:
            events.check_name("experiment", name)
            if len(self.experiments) >= limits.EXPERIMENTS:
                raise Refusal(
                    "limit", f"the limit of {limits.EXPERIMENTS:,} experiments is reached"
                )
            check_size(definition, len(definition.arms or ()))
            self._create(name, definition)
        self.experiments[name].define(definition, ts)
        self._note_changed([name])

    def _create(self, name: str, definition: Definition) -> None:
        self._registry_changed |= name in self._registry.deleted
        version, alerts = self._registry.deleted.pop(name, (0, 0))
        learner = Learner(
            name, definition, self._out, StoredLearner(version=version, alerts=alerts)
        )
        self.experiments[name] = Experiment(learner, self._out, self._cursor)

    def _delete(self, name: str) -> None:
        experiment = self.experiments.pop(name)
        experiment.learner.allocations.withdraw()
        self._removed_keys += snapshot.stored_keys(experiment)
        deleted = self._registry.deleted
        deleted[name] = (experiment.learner.allocations.version, experiment.learner.alerts.number)
        if len(deleted) > limits.EXPERIMENTS:
            del deleted[next(iter(deleted))]
        self._registry_changed = True
        self._note_changed([name])

    def _visit(self, names: list[str], method: Callable[..., None], *arguments: float) -> None:
        for name in names:
            try:
                if not self.experiments[name].failure:
                    method(self.experiments[name], *arguments)
            except Exception as error:
                self._fail(name, error, {}, b"")
        self._note_changed(names)

    def _note_changed(self, names: Collection[str]) -> None:
        self.changed.update(names)
        self._schedule.stale.update(names)

    def _take_output(self) -> list[Output]:
        records = self._out.copy()
        self._out.clear()
        return records

    def size_of(self, names: set[str]) -> int:
        """About how many bytes a save of these experiments would handle."""
        present = filter(None, map(self.experiments.get, names))
        return sum(map(snapshot.size_of, present))

    def save(self, names: set[str]) -> Iterator[tuple[str, bytes | None]]:
        """The stored keys that change, given the experiments that changed since the last save.
        None removes a key."""
        yield from ((key, None) for key in self._removed_keys)
        schemas = len(self._registry.schemas)
        for name in sorted(names & self.experiments.keys()):
            yield from snapshot.save(self.experiments[name], self._codec).items()
        if self._registry_changed or len(self._registry.schemas) > schemas:
            yield _REGISTRY, msgpack.encode(self._registry)
        self._removed_keys, self._registry_changed = [], False

    def load(self, stored: Mapping[str, bytes]) -> None:
        if _REGISTRY in stored:
            self._registry = msgpack.decode(stored[_REGISTRY], type=_Registry)
            self._codec = Codec(self._registry.schemas)
        for key in stored:
            if key.startswith(snapshot.EXPERIMENT):
                name = key.removeprefix(snapshot.EXPERIMENT)
                experiment = snapshot.load(name, stored, self._codec, self._out, self._cursor)
                self.experiments[name] = experiment
        self._schedule.stale.update(self.experiments)


def _stopped(name: str, failure: str) -> Refusal:
    cure = "a `reset` of all its arms, or a `delete`, starts it again"
    return Refusal("failed", f"an unexpected error has stopped {name!r}: {failure[:200]}; {cure}")


def unknown_experiment(name: str) -> Refusal:
    how = f"declare it as [experiments.{name}] in the config file, or in a `configure` event"
    return Refusal("unknown_experiment", f"unknown experiment {name!r}; {how}")
