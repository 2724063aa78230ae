"""The engine with no driver: events in, plain dictionaries out."""

import json

import msgspec
import numpy as np
from numpy.lib.recfunctions import repack_fields

from driftarm.service.engine.engine import Engine
from driftarm.service.engine.records import Batch, Tick
from driftarm.service.results.state import ComparisonTables

T0 = 1_700_000_000


def shown(id, at, arm="a"):
    return {"type": "exposure", "id": id, "arm": arm, "ts": T0 + at}


def click(id, at, reward=1):
    return {"choice": id, "reward": reward, "ts": T0 + at}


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
    if isinstance(tables, ComparisonTables):
        return _comparison_contents(tables)
    if isinstance(tables, tuple):
        return list(map(contents, tables))
    return repack_fields(np.asarray(tables), recurse=True).tobytes()


def _comparison_contents(tables):
    """Without the spare room and the past periods, of which a restored one may hold others."""
    first, end, offset, _ = tables.units.bounds.item()
    units = tables.units.entries[first - offset : end - offset]
    shared = tables.shared[[name for name in tables.shared.dtype.names if name != "oldest"]]
    return contents((shared, tables.pairs, units[[n for n in units.dtype.names if n != "back"]]))


def state_of(engine):
    return {name: msgspec.json.encode(engine.status(name)) for name in engine.experiments}, {
        name: contents(experiment.learner.parts.tables)
        for name, experiment in engine.experiments.items()
    }


class Rig:
    """One experiment, named "e"."""

    def __init__(self, **definition):
        self.engine, self.records, self.clock = Engine(), [], None
        assert not of_type(self.send({"type": "configure", **definition}), "reject")

    def send(self, *events, **options):
        """As lines of a file, until the rig has a `clock`."""
        if self.clock is not None:
            options.setdefault("arrivals", [self.clock] * len(events))
        return self._keep(self.engine.process(batch(events, **options)))

    def idle(self, seconds):
        """The clock runs on, and nothing is on its way."""
        records = []
        for _ in range(seconds):
            self.clock = (self.clock or 0) + 1
            records += self._keep(self.engine.process(Tick(self.clock)))
        return records

    def finish(self):
        return self._keep(self.engine.finish())

    def _keep(self, outputs):
        records = msgspec.to_builtins(outputs)
        self.records += records
        return records

    def all(self, kind):
        return of_type(self.records, kind)

    @property
    def causes(self):
        return [reject["cause"] for reject in self.all("reject")]

    @property
    def verdicts(self):
        return [(record["alert"], record["verdict"]) for record in self.all("verdict")]

    @property
    def status(self):
        return self.engine.status("e")

    @property
    def totals(self):
        return {arm.name: (arm.trials, arm.reward) for arm in self.status.arms}

    @property
    def weights(self):
        return self.all("allocation")[-1]["weights"]
