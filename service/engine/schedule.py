"""When each experiment next needs a tick, so that idle ones cost nothing in between."""

import math
from collections.abc import Mapping

from .experiment import Experiment


class Schedule:
    def __init__(self, experiments: Mapping[str, Experiment]) -> None:
        self.stale: set[str] = set()  # those that have changed since they were last asked
        self._experiments = experiments
        self._times: dict[str, float] = {}
        self._earliest = math.inf

    def earliest(self) -> float:
        if self.stale:
            for name in self.stale:
                experiment = self._experiments.get(name)
                self._times[name] = experiment.next_tick() if experiment else math.inf
                if self._times[name] == math.inf:
                    del self._times[name]
            self.stale.clear()
            self._earliest = min(self._times.values(), default=math.inf)
        return self._earliest

    def due(self, until: float) -> list[str]:
        if self.earliest() > until:
            return []
        return sorted(name for name, time in self._times.items() if time <= until)
