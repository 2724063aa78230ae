"""SQL that reads a column of numbers or times as people write them. It never guesses."""

from itertools import product

from .files import TableFile

_MISSING = "('', 'na', 'n/a', '#n/a', 'nan', 'null', 'none', '-')"
_WORDS = {"true": 1, "false": 0, "yes": 1, "no": 0}
_NUMBER_STYLES = {  # by decimal mark: the pattern, and the grouping mark
    ".": (r"[-+]?(([1-9]\d{0,2}(,\d{3})+|\d*)(\.\d*)?(e[-+]?\d+)?)", ","),
    ",": (r"[-+]?(([1-9]\d{0,2}(\.\d{3})+|\d*)(,\d*)?(e[-+]?\d+)?)", "."),
}
_GAP = "[ \u00a0\u202f'']"
# A unit at either end, or a gap between thousands. The groups hold what stays.
_DRESSING = rf"^([-+]?){_GAP}*[$€£]?{_GAP}*|{_GAP}*[%$€£]$|{_GAP}(\d{{3}})\b"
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
_DATE_PARTS = r"^(\w+)[-/., ]+(\w+)(?:[-/., ]+(\d+))?[,T]?"
_DATE_ORDERS = {"dmy": ["%d %m %y", "%d %m %Y"], "mdy": ["%m %d %y", "%m %d %Y"]}
_ANSWERS = {"--decimal": _NUMBER_STYLES, "--date-order": _DATE_ORDERS}


def text(role: str) -> str:
    return f"""trim("{role}"::VARCHAR, ' "\t\u00a0')"""


def _present(role: str) -> str:
    return f"lower({text(role)}) NOT IN {_MISSING}"


def numbers(table: TableFile, role: str, decimal: str | None) -> str:
    """NULL where the cell is empty."""
    plain = f'try_cast("{role}" AS DOUBLE)'
    surely_points = decimal == "." or (decimal is None and table.separator != ";")
    if role == "trials" and table.first(f"regexp_matches({text(role)}, '[.]\\d{{3}}$')", "1"):
        surely_points = decimal == "."  # a count with three decimals is more likely grouped
    if surely_points and _reads_all(table, role, plain):
        return plain
    signed = f"replace(lower({text(role)}), '−', '-')"
    bare = f"regexp_replace({signed}, '{_DRESSING}', '\\1\\2', 'g')"
    words = " ".join(f"WHEN {bare} = '{word}' THEN {value}" for word, value in _WORDS.items())
    scale = f"if(suffix({text(role)}, '%'), 100, 1)"
    readings = {
        mark: f"CASE {words} WHEN regexp_full_match({bare}, '{pattern}') THEN "
        f"try_cast(replace(replace({bare}, '{grouping}', ''), '{mark}', '.') AS DOUBLE) "
        f"/ {scale} END"
        for mark, (pattern, grouping) in _NUMBER_STYLES.items()
        if decimal in (None, mark)
    }
    fitting = list(readings.values())
    if role == "trials":
        whole = [r for r in fitting if _reads_all(table, role, f"if(({r}) % 1 = 0, {r}, NULL)")]
        fitting = whole or fitting
    return _only_reading(table, role, fitting, "a number", "--decimal")


def times(table: TableFile, role: str, order: str | None) -> str:
    """Epoch seconds, or a number that is no date like 20240131 as it stands, such as a year."""
    plain = f'try_cast("{role}" AS DOUBLE)'
    if _reads_all(table, role, plain):
        compact = f"epoch(try_strptime({text(role)}, '%Y%m%d'))"
        dated = f"CASE WHEN {plain} BETWEEN 19000101 AND 21001231 THEN {compact} END"
        return dated if _reads_all(table, role, dated) else plain
    raw = f'("{role}"::VARCHAR)'
    # Times with an offset are many times slower to read.
    zoned = f"contains({raw}, '+') OR {raw} LIKE '%:%-%' OR {raw} LIKE '%:% %'"
    kind = "TIMESTAMPTZ" if table.first(zoned, "1") else "TIMESTAMP"
    iso = _epoch(f"try_cast({raw} AS {kind})")
    if _reads_all(table, role, iso):
        return iso
    spaced = f"regexp_replace({text(role)}, '{_DATE_PARTS}', '\\1 \\2 \\3')"
    readings = [
        f"coalesce({iso}, {_epoch(f'try_strptime(trim({spaced}), {formats})')})"
        for name, dates in _DATE_ORDERS.items()
        if order in (None, name)
        for formats in [["".join(parts) for parts in product(dates + _NAMED, _CLOCKS)]]
    ]
    return _only_reading(table, role, readings, "a time", "--date-order")


def _epoch(moment: str) -> str:
    """DuckDB would take 01-02-24 for a day in the year 1."""
    return f"nullif(greatest(epoch({moment}), {_YEAR_1000}), {_YEAR_1000})"


def _unread(role: str, reading: str) -> str:
    return f"CASE WHEN isfinite({reading}) THEN false ELSE {_present(role)} END"


def _reads_all(table: TableFile, role: str, reading: str) -> bool:
    return not table.first(_unread(role, reading), "1")


def _only_reading(table: TableFile, role: str, readings: list[str], what: str, option: str) -> str:
    failures = [table.first(_unread(role, reading), text(role)) for reading in readings]
    sound = [reading for reading, failure in zip(readings, failures, strict=True) if not failure]
    column = table.columns[role]
    if not sound:
        row, cell = max(filter(None, failures))
        raise table.error_at(
            row, f"{cell[:80]!r} in column {column!r} is not {what} like those above it"
        )
    if len(sound) > 1 and (found := table.first(f"{sound[0]} <> {sound[1]}", text(role))):
        fix = " or ".join(f"`{option} {answer}`" for answer in _ANSWERS[option])
        raise table.error_at(
            found[0], f"{found[1]!r} in column {column!r} is ambiguous; pass {fix}"
        )
    return sound[0]
