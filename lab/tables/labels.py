"""The labels that exports give their totals rows."""

from collections.abc import Sequence

from .sql import literal

_WORD = (
    "(grand |sub-? ?|overall |report |account )?totals?|total (général|general|geral|results)"
    "|totale( complessivo)?|totaal|eindtotaal|totalt|totaux|gesamt(summe|ergebnis)?|insgesamt"
    "|summe|sum|summa|suma|razem|łącznie|celkem|toplam|итого|всего|合計|総計|合计|总计|총계|합계"
)
_SUMMARY = r"results from \d+ \w+|total (for|of) (all|\d+) .*"
# The word alone, or with a colon, a dash or a bracket. "Total Wine" is a name.
LABEL = rf"(?i:^[\s*]*(({_WORD})[\s\xa0*]*(:.*|[-–—] .*|\(.*\))?|{_SUMMARY})\s*$)"
MENTION = rf"(?i:(^|[\s(])({_WORD}|all|overall|average|mean|summary|ergebnis)($|[\s:)]))"
_LONGEST_MENTION = 40  # "All rights reserved" ends a footer
NO_LABEL = "NULL::STRUCT(text VARCHAR, is_sure BOOLEAN, is_first BOOLEAN)"
LABELLED_COLUMNS = 4  # labels stand among a row's first cells


def _matches(cell: str, pattern: str) -> str:
    """Most cells start with a digit, which is far quicker to see."""
    return f"{cell} NOT BETWEEN '0' AND ':' AND regexp_matches({cell}, {literal(pattern)})"


def is_blank(cell: str) -> str:
    return f"coalesce({cell}::VARCHAR, '') IN ('', ' ', '-', '--', ' --')"


def label_tests(leading: Sequence[int], time: int | None, extra: int | None) -> dict[str, str]:
    """SQL for each way in which the columns at these places may label a total, and for that label.

    A label has its `text`, `is_sure` if no data could have it there, and `is_first` if the cells
    before it are blank. Further right, "Total" may be a kind of budget.
    """
    tests = {}
    for cell in (f"c{place}" for place in (time, extra) if place is not None):
        is_label = f"{_matches(cell, MENTION)} AND length({cell}) <= {_LONGEST_MENTION}"
        tests[is_label] = f"{{text: {cell}, is_sure: true, is_first: true}}"
    for place in leading:
        is_first = " AND ".join(is_blank(f"c{left}") for left in range(place)) or "true"
        label = f"{{text: c{place}, is_sure: contains(c{place}, ':'), is_first: {is_first}}}"
        tests[_matches(f"c{place}", LABEL)] = label
    return tests
