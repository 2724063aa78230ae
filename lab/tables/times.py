"""Reading a column of times as people write them. The order of day and month is never guessed."""

from itertools import product

import numpy as np

from . import cells
from .files import TableFile
from .sql import trimmed

_CLOCKS = [
    "",
    *(" " + clock for clock in ("%H:%M", "%H:%M:%S", "%H:%M:%S.%f", "%I:%M %p", "%I:%M:%S %p")),
]
_NAMED = [
    "%d %b %Y",
    "%d %B %Y",
    "%b %d %Y",
    "%B %d %Y",
    "%d %b %y",
    "%Y %m %d",
    "%Y %m",
    "%b %Y",
    "%B %Y",
]
_YEAR_1000 = -3.06e10
_WEEKDAY = r"(?:(?:Mon|Tue|Wed|Thu|Fri|Sat|Sun)[a-z]*,? )?"
_DATE_PARTS = rf"^{_WEEKDAY}(\w+)[-/., ]+(\w+)(?:[-/., ]+(\d+))?[,T]?"
_DATE_ORDERS = {"dmy": ["%d %m %y", "%d %m %Y"], "mdy": ["%m %d %y", "%m %d %Y"]}
_OPTIONS = [f"--date-order {order}" for order in _DATE_ORDERS]


def read_times(table: TableFile, order: str | None, needed: np.ndarray) -> np.ndarray:
    """Epoch seconds, or a number that is no date like 20240131 as it stands, such as a year."""

    def attempt(reading: str) -> np.ndarray | int:
        return cells.attempt(table, "time", reading, needed)

    if table.type_of("time").startswith(("TIMESTAMP", "DATE")):
        return cells.only_reading(table, "time", [attempt('epoch("time")')], needed, "a time", ())
    plain = 'try_cast("time" AS DOUBLE)'
    if not isinstance(numbers := attempt(plain), int):
        compact = f"epoch(try_strptime({plain}::BIGINT::VARCHAR, '%Y%m%d'))"
        is_compact = f"{plain} BETWEEN 19000101 AND 21001231 AND {plain} % 1 = 0"
        dates = attempt(f"CASE WHEN {is_compact} THEN {compact} END")
        return numbers if isinstance(dates, int) else dates
    iso = _iso('("time"::VARCHAR)')
    if not isinstance(moments := attempt(iso), int):
        return moments
    spaced = f"trim(regexp_replace({trimmed('time')}, '{_DATE_PARTS}', '\\1 \\2 \\3'))"
    attempts = [
        attempt(f"coalesce({iso}, {_epoch(f'try_strptime({spaced}, {formats})')})")
        for name, dates in _DATE_ORDERS.items()
        if order in (None, name)
        for formats in [["".join(parts) for parts in product(dates + _NAMED, _CLOCKS)]]
    ]
    if all(isinstance(each, int) for each in attempts):
        attempts.append(numbers)  # so that the first fault in a column of numbers is named
    return cells.only_reading(table, "time", attempts, needed, "a time", _OPTIONS)


def _iso(cell: str) -> str:
    """A cast to TIMESTAMP ignores any offset, and one to TIMESTAMPTZ is slow if there is none."""
    is_zoned = f"contains({cell}, '+') OR {cell} LIKE '%:%-%' OR {cell} LIKE '%:% %'"
    zoned, plain = (f"epoch(try_cast({cell} AS {kind}))" for kind in ("TIMESTAMPTZ", "TIMESTAMP"))
    return _after_year_1000(f"CASE WHEN {is_zoned} THEN {zoned} ELSE {plain} END")


def _epoch(moment: str) -> str:
    return _after_year_1000(f"epoch({moment})")


def _after_year_1000(seconds: str) -> str:
    """DuckDB would take 01-02-24 for a day in the year 1."""
    return f"nullif(greatest({seconds}, {_YEAR_1000}), {_YEAR_1000})"
