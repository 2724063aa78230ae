"""The part of a timeline that a page shows."""

from typing import Any

import numpy as np

from ..engine.incidents import Incident
from ..timeline.step import STRAYS

_CLOCK_ERROR = 3600.0
_STRAY_GAP = 3.0  # times the length of all that follows
_AROUND, _COLUMNS_AROUND = 4.0, 12  # an alert: times its incident's length, and at least


def believable(first: Any, last: Any, now: float) -> slice:
    """The columns, without a few whose dates lie so far off that they would squeeze the rest."""
    end = int(np.searchsorted(first, now + _CLOCK_ERROR))
    end = end if len(first) - end < min(STRAYS, end) else len(first)
    for start in reversed(range(1, min(STRAYS, 1 + end // STRAYS))):
        if first[start] - last[start - 1] > _STRAY_GAP * (last[end - 1] - first[start]):
            return slice(start, end)
    return slice(0, end)


def latest(last: Any, shown: slice, seconds: float) -> slice:
    start = np.searchsorted(last, last[shown.stop - 1] - seconds) if shown.stop else 0
    return slice(max(shown.start, int(start)), shown.stop)


def around(first: Any, last: Any, shown: slice, incident: Incident) -> slice:
    """An open incident is shown up to the present."""
    alert, resolved = incident.alert, incident.resolved
    began, ended = alert.change_ts, max(alert.ts, resolved.ts) if resolved else np.inf
    margin = _AROUND * max(0.0, min(ended, last[shown.stop - 1] if shown.stop else 0) - began)
    start = min(
        np.searchsorted(last, began - margin), np.searchsorted(last, began) - _COLUMNS_AROUND
    )
    end = max(
        np.searchsorted(first, ended + margin), np.searchsorted(first, ended) + _COLUMNS_AROUND
    )
    return slice(max(shown.start, int(start)), min(shown.stop, int(end)))
