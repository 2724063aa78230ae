"""Rewards that came after their trials were observed, and whether they undo an alarm.

A detector cannot take them: added to later trials, a burst of them would look like a rise. So they
are kept by the position of their trials, and each alarm is weighed against them.
"""

import math
from bisect import bisect_right
from statistics import median

from msgspec import Struct

from ..detectors.interface import Detection, Family

_MOST_SPANS = 64  # for each stream


class Span(Struct, array_like=True, gc=False):
    """The late rewards of the trials from `start` up to `end`."""

    start: float
    end: float
    total: float


def add(spans: list[Span], position: float, reward: float) -> None:
    """The spans are in order, and do not overlap."""
    index = bisect_right(spans, position, key=lambda span: span.start)
    if index and position < spans[index - 1].end:
        spans[index - 1].total += reward
    else:
        spans.insert(index, Span(position, position + 1, reward))
    if len(spans) > _MOST_SPANS:
        _thin_out(spans)


def evidence_left(spans: list[Span], alarm: Detection, family: Family) -> float:
    """The share of the alarm's evidence that stays once the late rewards are counted."""
    before = alarm.before + _total(spans, alarm.change - alarm.head, alarm.change) / (
        alarm.head or 1
    )
    after = alarm.after + _total(spans, alarm.change, alarm.at) / (alarm.tail or 1)
    if (after - before) * (alarm.after - alarm.before) <= 0:
        return 0.0
    before, after = (min(family.high, max(family.low, mean)) for mean in (before, after))
    raised_on = _log_ratio(alarm, alarm.before, alarm.after, family)
    return _log_ratio(alarm, before, after, family) / raised_on if raised_on > 0 else 1.0


def _log_ratio(alarm: Detection, before: float, after: float, family: Family) -> float:
    """For a change between these means, against none."""
    mean = (alarm.head * before + alarm.tail * after) / (alarm.head + alarm.tail)
    return alarm.head * family.divergence(before, mean) + alarm.tail * family.divergence(
        after, mean
    )


def _total(spans: list[Span], start: float, end: float) -> float:
    return math.fsum(
        span.total * (min(end, span.end) - max(start, span.start)) / (span.end - span.start)
        for span in spans
        if span.start < end and start < span.end
    )


def _thin_out(spans: list[Span]) -> None:
    """Merge the pairs of neighbours that are narrowest for their age."""
    newest = spans[-1].end
    widths = [
        (right.end - left.start) / (newest - left.start)
        for left, right in zip(spans[::2], spans[1::2], strict=False)
    ]
    narrow = median(widths)
    for pair in reversed(range(len(widths))):
        if widths[pair] <= narrow:
            left, right = spans[2 * pair], spans.pop(2 * pair + 1)
            left.end, left.total = right.end, left.total + right.total
