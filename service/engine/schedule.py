"""When each experiment next needs a tick, so that idle ones cost nothing in between."""

import math
from collections.abc import Callable


class Schedule:
    def __init__(self, next_tick: Callable[[str], float]) -> None:
        self.stale: set[str] = set()  # those that have changed since they were last asked
        self._next_tick = next_tick
        self._times: dict[str, float] = {}
        self._earliest = math.inf

    def earliest(self) -> float:
        if self.stale:
            for name in list(self.stale):
                self._times[name] = self._next_tick(name)
                if self._times[name] == math.inf:
                    del self._times[name]
            self.stale.clear()
            self._earliest = min(self._times.values(), default=math.inf)
        return self._earliest

    def due(self, until: float) -> list[str]:
        if self.earliest() > until:
            return []
        return sorted(name for name, time in self._times.items() if time <= until)
