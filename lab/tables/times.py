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
_NUMBER = 'try_cast("time" AS DOUBLE)'
_COMPACT = {8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M"}  # by digits, as GA4 writes them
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
    if not isinstance(numbers := attempt(_NUMBER), int):
        dates = (attempt(_compact(digits, form)) for digits, form in _COMPACT.items())
        return next((each for each in dates if not isinstance(each, int)), numbers)
    if not isinstance(moments := attempt(_iso()), int):
        return moments
    orders = [dates for name, dates in _DATE_ORDERS.items() if order in (None, name)]
    attempts = [attempt(_written(table, dates)) for dates in orders]
    if all(isinstance(each, int) for each in attempts):
        attempts.append(numbers)  # so that the first fault in a column of numbers is named
    return cells.only_reading(table, "time", attempts, needed, "a time", _OPTIONS)


def _compact(digits: int, form: str) -> str:
    year = 10 ** (digits - 4)
    is_compact = f"{_NUMBER} BETWEEN {1900 * year} AND {2101 * year} AND {_NUMBER} % 1 = 0"
    moment = f"try_strptime({_NUMBER}::BIGINT::VARCHAR, '{form}')"
    return f"CASE WHEN {is_compact} THEN epoch({moment}) END"


def _iso() -> str:
    """The year must come first, since DuckDB would take 01-02-24 for a day in the year 1."""
    cell, bare = '("time"::VARCHAR)', trimmed("time")
    quickly = f"CASE WHEN {cell} BETWEEN '200' AND '20:' THEN {_cast(cell)} END"
    has_year = rf"""regexp_matches({cell}, '^[\s"\xa0]*[1-9]\d{{3}}')"""
    return f"coalesce({quickly}, CASE WHEN {has_year} THEN {_cast(bare)} END)"


def _cast(cell: str) -> str:
    """A cast to TIMESTAMP ignores any offset, and one to TIMESTAMPTZ is slow if there is none."""
    is_zoned = f"contains({cell}, '+') OR {cell} LIKE '%:%-%' OR {cell} LIKE '%:% %'"
    zoned, plain = (f"epoch(try_cast({cell} AS {kind}))" for kind in ("TIMESTAMPTZ", "TIMESTAMP"))
    return f"CASE WHEN {is_zoned} THEN {zoned} ELSE {plain} END"


def _written(table: TableFile, dates: list[str]) -> str:
    """Trying every form is slow, so those that the first rows have come first."""
    raw = '("time"::VARCHAR)'
    spaced = f"trim(regexp_replace({trimmed('time')}, '{_DATE_PARTS}', '\\1 \\2 \\3'))"
    forms = _with_clocks(dates + _NAMED)
    ways = [(spaced, forms)]
    if table.first(f"rowid = {cells.FIRST_ROWS}", "1"):
        exact = _with_clocks([date.replace(" ", mark) for date in dates for mark in "/.-"])
        ways[:0] = [(raw, _usual(table, raw, exact)), (spaced, _usual(table, spaced, forms))]
    # %Y also takes two digits, for a year of the first century. The lambda saves parsing twice.
    moments = (
        f"list_filter([epoch(try_strptime({cell}, {each}))], lambda t: t > {_YEAR_1000})[1]"
        for cell, each in ways
        if each
    )
    return f"coalesce({', '.join(moments)}, {_iso()})"


def _with_clocks(dates: list[str]) -> list[str]:
    return ["".join(parts) for parts in product(dates, _CLOCKS)]


def _usual(table: TableFile, cell: str, forms: list[str]) -> list[str]:
    head = f"SELECT DISTINCT {cell} AS cell FROM (FROM cells LIMIT {cells.FIRST_ROWS})"
    years = ", ".join(f"max(year(try_strptime(cell, '{form}')))" for form in forms)
    [latest] = table.db.execute(f"SELECT {years} FROM ({head})").fetchall()
    return [form for form, year in zip(forms, latest, strict=True) if (year or 0) >= 1000]
