"""The engine with no driver: events in, plain dictionaries out."""

import json

import msgspec
import numpy as np
from numpy.lib.recfunctions import repack_fields

from driftarm.service.engine.engine import Engine
from driftarm.service.engine.records import Batch, Tick


def batch(events, first=1, arrivals=None, partition=None):
    values = [
        e if isinstance(e, bytes) else json.dumps({"experiment": "e"} | e).encode() for e in events
    ]
    origin = {} if partition is None else {"partition": partition}
    return Batch(values, arrivals, list(range(first, first + len(values))), "line", origin)


def of_type(records, kind):
    return [record for record in records if record.get("type") == kind]


def contents(tables):
    """The values in any nesting of tables, without the padding between their fields."""
    if isinstance(tables, tuple):
        return list(map(contents, tables))
    return repack_fields(np.asarray(tables), recurse=True).tobytes()


def state_of(engine):
    return {name: msgspec.json.encode(engine.status(name)) for name in engine.experiments}, {
        name: contents(experiment.learner.parts.tables)
        for name, experiment in engine.experiments.items()
    }


class Rig:
    """One experiment, named "e"."""

    def __init__(self, **definition):
        self.engine, self.records = Engine(), []
        assert not of_type(self.send({"type": "configure", **definition}), "reject")

    def send(self, *events, **options):
        return self._keep(self.engine.process(batch(events, **options)))

    def idle(self, seconds):
        return [r for _ in range(seconds) for r in self._keep(self.engine.process(Tick(1.0)))]

    def finish(self):
        return self._keep(self.engine.finish())

    def _keep(self, outputs):
        records = msgspec.to_builtins(outputs)
        self.records += records
        return records

    def all(self, kind):
        return of_type(self.records, kind)

    @property
    def status(self):
        return self.engine.status("e")

    @property
    def totals(self):
        return {arm.name: (arm.trials, arm.reward) for arm in self.status.arms}

    @property
    def weights(self):
        return self.all("allocation")[-1]["weights"]
