"""The part of a timeline that a page shows."""

from typing import Any

import numpy as np

from ..engine.incidents import Incident
from ..engine.learner import Learner
from ..timeline.step import STRAYS

_CLOCK_ERROR = 3600.0
_STRAY_GAP = 3.0  # times the length of all that follows
_STRAY_SHARE = 0.02  # of all trials
_AROUND, _COLUMNS_AROUND = 4.0, 12  # an alert: times its incident's length, and at least


def believable(learner: Learner, now: float) -> slice:
    """The columns, without a few trials whose dates lie so far off that they would squeeze the
    rest."""
    first, last = learner.timeline.times()
    end = int(np.searchsorted(first, now + _CLOCK_ERROR))
    end = end if len(first) - end < min(STRAYS, end) else len(first)
    few = _STRAY_SHARE * learner.totals.trials.sum()
    for start in reversed(range(1, min(STRAYS, end - 1))):
        is_apart = first[start] - last[start - 1] > _STRAY_GAP * (last[end - 1] - first[start])
        if is_apart and learner.timeline.trials_before(start) <= few:
            return slice(start, end)
    return slice(0, end)


def latest(last: Any, shown: slice, seconds: float) -> slice:
    start = np.searchsorted(last, last[shown.stop - 1] - seconds) if shown.stop else 0
    return slice(max(shown.start, int(start)), shown.stop)


def around(first: Any, last: Any, shown: slice, incident: Incident) -> slice:
    """An open incident is shown up to the present."""
    alert, resolved = incident.alert, incident.resolved
    if not len(first):
        return shown
    if alert.change_ts < first[shown.start]:
        shown = slice(0, shown.stop)
    began = alert.change_ts
    ended = max(alert.ts, resolved.ts if resolved else last[shown.stop - 1])
    margin = _AROUND * max(0.0, ended - began)
    starts = np.searchsorted(last, [began - margin, began]) - [0, _COLUMNS_AROUND]
    ends = np.searchsorted(first, [ended + margin, ended]) + np.array([0, _COLUMNS_AROUND])
    return slice(max(shown.start, int(starts.min())), min(shown.stop, int(ends.max())))
