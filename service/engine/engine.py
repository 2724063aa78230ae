"""Routes events to their experiments.

The same inputs give the same outputs and the same state, however they are cut into batches
and wherever the engine is saved and loaded.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import count, repeat, starmap
from typing import Any

from ...client.allocation import Allocation
from ..errors import UserError
from ..refusals import Refusal, Source
from . import events
from .catalog import Catalog, unknown_experiment
from .config_files import NO_ORIGIN, Origin
from .definition import Definition
from .describe import describe
from .events import (
    Choose,
    Delete,
    Event,
    Exposure,
    Operation,
    Pause,
    PerhapsReward,
    Reset,
    Sample,
    Truth,
    Unreadable,
)
from .experiment import Experiment
from .records import Batch, Cursor, Misrouted, Output, Receipt, Reject, Step, Tick
from .schedule import Schedule
from .status import Status

_TRAFFIC: dict[type, Any] = {
    PerhapsReward: Experiment.reward,
    Sample: Experiment.sample,
    Choose: Experiment.choose,
    Exposure: Experiment.expose,
}


class Engine:
    def __init__(self, owns: Callable[[str], bool] = lambda name: True) -> None:
        """`owns` says whether an experiment belongs here. Others' events come back as misrouted."""
        self._out: list[Output] = []
        self._cursor = Cursor()
        self.catalog = Catalog(self._out, self._cursor)
        self.experiments = self.catalog.experiments
        self.changed: set[str] = set()  # drivers empty this
        self.accepted = defaultdict[str, int](int)  # events by type; drivers empty this too
        self.failures: list[tuple[str, Exception]] = []  # by experiment; drivers log and empty it
        self.receipts: list[Receipt] = []  # drivers publish and empty this
        self.incident_news: set[str] = set()  # whose open incidents have changed; likewise
        self._owns = owns
        self._schedule = Schedule(self._next_tick_of)
        self._ts = 0.0  # of the last event in a file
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
        self, definitions: Mapping[str, Definition], ts: float, origin: Origin = NO_ORIGIN
    ) -> tuple[list[Output], dict[str, str]]:
        """Apply what was edited in a config file. Also returns, for each experiment that then
        differs from the file, why its edits could not be applied, or an empty string."""
        differing = {}
        for name in filter(self._owns, definitions):
            file = definitions[name]
            try:
                self._apply(name, file, origin, ts)
            except Refusal as refusal:
                if name not in self.experiments:
                    raise UserError(f"experiment {name!r}: {refusal.reason}") from None
                differing[name] = refusal.reason
            experiment = self.experiments.get(name)
            if not experiment or experiment.learner.declared != file:
                differing.setdefault(name, "")
        return self._take_output(), differing

    def status(self, name: str, slots: list[int] | None = None) -> Status | None:
        """With `slots`, it lists only those arms."""
        experiment = self.experiments.get(name)
        try:
            return describe(experiment, None, slots) if experiment else None
        except Exception as error:  # looking at an experiment changes nothing, so it runs on
            self.failures.append((name, error))
            failure = f"its status cannot be computed: {error!r}"
            return describe(self.experiments[name], failure, slots)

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
                elif type(event) is Sample and (experiment := routed.get(event.experiment)):
                    experiment.sample(event, ts, arrival)
                    self.accepted["sample"] += 1
                elif event.experiment in misrouted:
                    misrouted[event.experiment].append(cursor.index)
                else:
                    self._route(event, ts, arrival)
                self._ts = ts
            except Refusal as refusal:
                self._out.append(Reject.of(refusal, *cursor.event()))
                self._answer(event, refusal)
            except Exception as error:
                self._fail(event.experiment, error, *cursor.event())
                self._answer(event, _stopped(event.experiment, repr(error)))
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
            if not experiment.failure:
                self._routed[name] = experiment
            elif not (is_cure or isinstance(event, Pause)):  # clients still draw by its weights
                raise _stopped(name, experiment.failure)
        elif not self._owns(name):
            self._misrouted[name] = [self._cursor.index]
            return
        if experiment and (handle := _TRAFFIC.get(type(event))):
            handle(experiment, event, ts, arrival)
        elif isinstance(event, Operation):
            self._note_changed(self.catalog.operate(event, ts, arrival))
            self._routed.pop(name, None)  # it may be gone
            self._answer(event, None)
        elif experiment is None:
            raise unknown_experiment(name)
        elif isinstance(event, Truth):
            experiment.truth(event, ts)
        self.accepted[events.TYPE_NAMES[type(event)]] += 1

    def _answer(self, event: Event | Unreadable, refusal: Refusal | None) -> None:
        if isinstance(event, Operation) and isinstance(event.request, str):
            reason = refusal.reason[:1024] if refusal else ""
            self.receipts.append(Receipt(event.request, refusal.cause if refusal else None, reason))

    def _fail(self, name: str, error: Exception, source: Source, raw: bytes) -> None:
        """An unexpected error stops one experiment, and its events are rejected until a cure."""
        self.failures.append((name, error))
        self._out.append(Reject.of(_stopped(name, repr(error)), source, raw))
        if experiment := self.experiments.get(name):
            experiment.fail(error)
            self._routed.pop(name, None)
            self._note_changed([name])

    def _apply(self, name: str, file: Definition, origin: Origin, ts: float) -> None:
        try:
            if self.catalog.take_file(name, file, origin, ts):
                self._note_changed([name])
        except Refusal:
            raise
        except Exception as error:
            self._fail(name, error, {}, b"")

    def _next_tick_of(self, name: str) -> float:
        experiment = self.experiments.get(name)
        try:
            return experiment.next_tick() if experiment and not experiment.failure else math.inf
        except Exception as error:
            self._fail(name, error, {}, b"")
            return math.inf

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
        self._note_incidents(names)

    def _note_incidents(self, names: Collection[str]) -> None:
        for name in names:
            if (experiment := self.experiments.get(name)) is None:
                self.incident_news.add(name)
            elif (log := experiment.learner.alerts.log).has_news:
                self.incident_news.add(name)
                log.has_news = False

    def _take_output(self) -> list[Output]:
        records = self._out.copy()
        self._out.clear()
        return records

    def load(self, stored: Mapping[str, bytes]) -> None:
        self.catalog.load(stored)
        self._schedule.stale.update(self.experiments)
        self._note_incidents(self.experiments)


def _stopped(name: str, failure: str) -> Refusal:
    cure = "a `reset` of all its arms, or a `delete`, starts it again"
    return Refusal("failed", f"an unexpected error has stopped {name!r}: {failure[:200]}; {cure}")
