"""Each arm's share of the trials, over time.

A count stands for the time since its arm's last one. So arms that report in turn, and not at the
same moment, still show their true shares.
"""

from typing import Any, NamedTuple, Self

import numpy as np

from ..timeline.timeline import Past
from .spans import Spans, pauses, pool

_STEPS = 60
_LONGEST_COVER = 3  # periods; before that, the arm had no traffic
_FEWEST_TRIALS = 200


class _Reports(NamedTuple):
    """The columns in which one arm has trials."""

    first: Any
    latest: Any
    trials: Any
    period: float  # the usual time between two of its reports

    @classmethod
    def of(cls, past: Past, slot: int) -> Self:
        own = past.trials[:, slot] > 0
        first, latest = past.first[own], past.latest[own, slot]
        gaps = np.sort(first[1:] - latest[:-1])
        period = float(gaps[3 * len(gaps) // 4]) if len(gaps) else 0.0
        return cls(first, latest, past.trials[own, slot], period)

    def running(self, times: Any) -> Any:
        """Its trials up to each of these times."""
        first, latest, trials, period = self
        before = np.concatenate([[-np.inf], latest[:-1]])
        starts = np.where(first - before <= _LONGEST_COVER * period, before, first - period)
        sums = trials.cumsum()
        return np.interp(
            times, np.ravel([starts, latest], "F"), np.ravel([sums - trials, sums], "F")
        )


def share_spans(past: Past, lines: list[list[int]]) -> list[dict[str, Any]]:
    """Each line has the slots whose trials it adds up."""
    if not (len(past.first) and (length := past.last[-1] - past.first[0])):
        return []
    arms = {slot: _Reports.of(past, slot) for slot in past.trials.any(0).nonzero()[0].tolist()}
    # The chart ends where every arm that still reports has done so.
    lateness = (past.last[-1] - arm.latest[-1] for arm in arms.values())
    due = (late for late, arm in zip(lateness, arms.values(), strict=True) if late <= arm.period)
    end = past.last[-1] - min(max(due, default=0.0), length / _STEPS)
    grid = np.linspace(past.first[0], end, _STEPS + 1)
    sums = [sum((arms[s].running(grid) for s in line if s in arms), 0 * grid) for line in lines]
    gains = np.diff(sums).T
    if not (is_busy := gains.sum(1) > 0).any():
        return []
    gains, starts, ends = gains[is_busy], grid[:-1][is_busy], grid[1:][is_busy]
    whole, idle = gains.sum(1), {"pauses": pauses(starts, ends)}
    groups = pool(whole, max(_FEWEST_TRIALS, np.median(whole) / 2), np.zeros(len(whole)))
    gains, ends = np.add.reduceat(gains, groups), np.maximum.reduceat(ends, groups)
    spans = (Spans(starts[groups], ends, own, own / gains.sum(1)) for own in gains.T)
    return [each.columns() | idle for each in spans]
