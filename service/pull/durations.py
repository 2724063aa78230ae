"""Durations as PromQL writes them, and the step that suits a query."""

import re

from ..errors import UserError
from .prometheus import Query

_UNITS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400}
_PART = r"(\d{1,9})([smhdw])"
_RANGE = re.compile(rf"\[\s*((?:{_PART})+)\s*[\]:]")
_STEP_WITHOUT_RANGE, _LONGEST_STEP = 60, 300


def seconds(option: str, text: str) -> int:
    if not re.fullmatch(f"0|(?:{_PART})+", text):
        raise UserError(f"{option} takes a time such as 30s, 5m, 1h30m, 3d or 2w, not {text!r}")
    return sum(int(count) * _UNITS[unit] for count, unit in re.findall(_PART, text))


def shortest_range(query: Query) -> int | None:
    """In seconds: 300 for `rate(x[5m])`."""
    ranges = (seconds(query.option, found[1]) for found in _RANGE.finditer(query.text))
    return min(filter(None, ranges), default=None)


def default_step(query: Query) -> int:
    """The query's range, so that each event is in just one sample."""
    return min(shortest_range(query) or _STEP_WITHOUT_RANGE, _LONGEST_STEP)
