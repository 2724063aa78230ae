"""Each arm's share of the trials, over time.

A count stands for the time since its arm's last one. So arms that report in turn, and not at the
same moment, still show their true shares.
"""

from typing import Any

import numpy as np

from .spans import Spans, pool

_STEPS, _FEWEST_STEPS = 60, 6
_REPORTS_A_STEP = 10  # since a column may hold one more of one arm's reports than of another's
_LONGEST_COVER = 3  # periods; before that, the arm had no traffic
_FEWEST_TRIALS = 200


def share_spans(first: Any, last: Any, trials: Any) -> list[dict[str, Any]]:
    """`trials` has a row for each column, and an entry for each line of the chart."""
    reports = [(first[own > 0], last[own > 0], own[own > 0]) for own in trials.T]
    periods = [_period(*each[:2]) for each in reports]
    if not (len(first) and (length := last[-1] - first[0])):
        return []
    latest = [(own[-1], p) for (_, own, _), p in zip(reports, periods, strict=True) if len(own)]
    # The chart ends where every arm that still reports has done so.
    due = [ts for ts, period in latest if last[-1] - ts <= min(period, length / _FEWEST_STEPS)]
    period = float(np.median([period for _, period in latest] or [0]))
    steps = np.clip(length / (_REPORTS_A_STEP * period or length / _STEPS), _FEWEST_STEPS, _STEPS)
    grid = np.linspace(first[0], min(due, default=last[-1]), int(steps) + 1)
    sums = [_running(grid, *own, p) for own, p in zip(reports, periods, strict=True)]
    gains = np.diff(sums).T
    if not (is_busy := gains.sum(1) > 0).any():
        return []
    gains, starts, ends = gains[is_busy], grid[:-1][is_busy], grid[1:][is_busy]
    whole = gains.sum(1)
    groups = pool(whole, max(_FEWEST_TRIALS, np.median(whole) / 2), np.zeros(len(whole)))
    gains, ends = np.add.reduceat(gains, groups), np.maximum.reduceat(ends, groups)
    return [Spans(starts[groups], ends, own, own / gains.sum(1)).columns() for own in gains.T]


def _period(first: Any, last: Any) -> float:
    """The usual time between two of an arm's reports."""
    gaps = first[1:] - last[:-1]
    return float(np.quantile(gaps, 0.75, method="lower")) if len(gaps) else 0.0


def _running(grid: Any, first: Any, last: Any, trials: Any, period: float) -> Any:
    """An arm's trials up to each time of the grid."""
    if not len(trials):
        return np.zeros(len(grid))
    before = np.concatenate([[-np.inf], last[:-1]])
    starts = np.where(first - before <= _LONGEST_COVER * period, before, first - period)
    sums = trials.cumsum()
    return np.interp(grid, np.ravel([starts, last], "F"), np.ravel([sums - trials, sums], "F"))
