"""How people write numbers and gaps. The patterns mean the same to Python and to DuckDB."""

import re
from collections.abc import Iterable

from .sql import PADDING

EMPTY = r"(?i:|\(?null\)?|\\N)"  # as database tools write an empty cell
NO_DATA = rf"{EMPTY}|(?i:[-–—]+|na|#?n/a|nan|none|undefined|#div/0!)"
TRUTH_VALUES = {"true": 1, "false": 0, "yes": 1, "no": 0}
GROUPING = {".": ",", ",": "."}  # by decimal mark
_GAPS, _CURRENCIES = " \u00a0\u202f'’", "$€£¥₹"
DRESSING = f'{_GAPS}{_CURRENCIES}%"\t'  # may stand in a number, and is no digit, sign or mark


def _number(mark: str, grouping: str) -> str:
    pad, sign = f'[{_GAPS}"\t]*', "[-+−]?"
    thousands = rf"[1-9]\d{{0,2}}(([{grouping}]\d{{3}})+|([{_GAPS}]\d{{3}})+)"
    lakhs = r"[1-9]\d?(,\d\d)+,\d{3}|" if grouping == "," else ""
    digits = rf"(({thousands}|{lakhs}\d+)([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    return f"{pad}{sign}{pad}([{_CURRENCIES}]{pad}{sign})?{digits}{pad}([%{_CURRENCIES}]{pad})?"


NUMBER = {mark: _number(mark, grouping) for mark, grouping in GROUPING.items()}


def marks_that_fit(cell: str) -> set[str]:
    return {mark for mark, pattern in NUMBER.items() if re.fullmatch(pattern, cell)}


def is_no_data(cell: str) -> bool:
    return bool(re.fullmatch(NO_DATA, cell.strip(PADDING)))


def is_figure(cell: str) -> bool:
    """A number, a truth value or a time, as no column is named."""
    has_letters = re.search(r"[^\W\d_]", cell)
    digit_runs = len(re.findall(r"\d+", cell))
    return digit_runs > bool(has_letters) or cell.strip(PADDING).lower() in TRUTH_VALUES


def marks_shown_by(columns: Iterable[Iterable[str]]) -> set[str]:
    """The decimal marks of those columns that hold numbers with only one reading."""
    shown = set[str]()
    for column in columns:
        fitting = set(NUMBER)
        for cell in column:
            if fitting and not is_no_data(cell):
                fitting &= marks_that_fit(cell)
        if len(fitting) == 1:
            shown |= fitting
    return shown
