"""The first arms' running totals at intervals, for the live page's charts."""

from typing import Any

from msgspec import Struct, field

from .. import limits
from ..results.totals import Totals

CHARTED_ARMS = 12
_SAMPLES = 120
_SPAN = 14 * limits.DAY


class Timeline(Struct, gc=False):
    step: float = 1000.0  # trials between two samples
    samples: list[tuple[float, bytes]] = field(default_factory=list)  # ts; trials, then rewards

    def sample(self, ts: float, totals: Totals) -> None:
        trials, rewards = totals.trials[:CHARTED_ARMS], totals.rewards[:CHARTED_ARMS]
        self.samples.append((ts, trials.tobytes() + rewards.tobytes()))
        if len(self.samples) > _SAMPLES:
            if ts - self.samples[0][0] > _SPAN:
                del self.samples[0]
            else:
                self.samples, self.step = self.samples[::2], 2 * self.step

    def series(self, names: list[str | None]) -> dict[str, Any]:
        """Each arm's running trials and reward. Both are 0 before it existed."""
        rows = [memoryview(sums).cast("d") for _, sums in self.samples]

        def column(slot: int, part: int) -> list[float]:
            return [row[part * len(row) // 2 + slot] if slot < len(row) // 2 else 0 for row in rows]

        arms = [
            {"name": name, "trials": column(slot, 0), "reward": column(slot, 1)}
            for slot, name in enumerate(names[:CHARTED_ARMS])
            if name is not None
        ]
        return {"ts": [ts for ts, _ in self.samples], "arms": arms}
