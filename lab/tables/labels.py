"""The labels that exports give their totals rows."""

from collections.abc import Sequence

from .sql import literal

_WORD = (
    "(grand |sub-? ?|overall |report |account )?totals?|total (général|general|geral|results)"
    "|totale( complessivo)?|totaal|eindtotaal|totalt|totaux|gesamt(summe|ergebnis)?|insgesamt"
    "|summe|sum|summa|suma|razem|łącznie|celkem|toplam|итого|всего|合計|総計|合计|总计|총계|합계"
)
_SUMMARY = r"results from \d+ \w+|total (for|of) (all|\d+) .*"
# The word alone, or with a colon or a bracket. "Total Wine" is a name.
LABEL = rf"(?i)^[\s*]*(({_WORD})[\s\xa0*]*(:.*|\(.*\))?|{_SUMMARY})\s*$"
MENTION = rf"(?i)(^|[\s(])({_WORD}|all|overall|average|mean|summary|ergebnis)($|[\s:)])"
LABELLED_COLUMNS = 4  # labels stand among a row's first cells


def _matches(cell: str, pattern: str) -> str:
    """Most cells start with a digit, which is far quicker to see."""
    return f"{cell} NOT BETWEEN '0' AND ':' AND regexp_matches({cell}, {literal(pattern)})"


def is_blank(cell: str) -> str:
    return f"coalesce({cell}::VARCHAR, '') IN ('', ' ', '-', '--', ' --')"


def label_of_row(leading: Sequence[int], time: int | None, extra: int | None) -> str:
    """SQL for the label of a totals row, from the columns at these places. NULL for data.

    The label has its `text`, and `is_sure` unless only the sums can tell.
    """
    cases = [
        (_matches(f"c{place}", MENTION), place, "true")
        for place in (time, extra)
        if place is not None
    ]
    for place in leading:
        # Further right, "Total" may be a kind of budget.
        is_first = " AND ".join(is_blank(f"c{left}") for left in range(place)) or "true"
        cases.append(
            (_matches(f"c{place}", LABEL), place, f"contains(c{place}, ':') OR {is_first}")
        )
    branches = " ".join(
        f"WHEN {is_label} THEN {{text: c{place}, is_sure: {is_sure}}}"
        for is_label, place, is_sure in cases
    )
    return f"CASE {branches} END" if cases else "NULL::STRUCT(text VARCHAR, is_sure BOOLEAN)"
