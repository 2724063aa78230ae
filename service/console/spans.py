"""The points of a chart. Each stands for a span of time, with enough trials to be worth drawing."""

from typing import Any, NamedTuple

import numpy as np

from ..engine.learner import Learner
from ..timeline.timeline import Past

_EVENTS = 100.0  # in a span of clicks, whose rate is then known to 10%
_FEWEST_SPANS = 4
_PAUSE, _PAUSE_SHARE = 6.0, 0.15  # times the usual gap, and of all the time
_DEVIATIONS = 3.0  # from the middle of the band to its edge
_MEDIAN_TO_DEVIATION = 1.4826


class Spans(NamedTuple):
    start: Any
    end: Any
    trials: Any
    value: Any

    def columns(self) -> dict[str, list[float]]:
        return {name: column.tolist() for name, column in self._asdict().items()}


def pool(trials: Any, enough: float, segments: Any) -> Any:
    """Where each group begins. Groups have `enough` trials, but never reach across segments.

    They are made from the newest, so that the last point of a chart is as sure as the others.
    """
    starts, gathered = [], 0.0
    for index in reversed(range(len(trials))):
        gathered += trials[index]
        if index and segments[index - 1] == segments[index] and gathered < enough:
            continue
        if gathered < enough / 2 and starts and segments[starts[-1]] == segments[index]:
            starts.pop()
        starts.append(index)
        gathered = 0.0
    return np.array(starts[::-1], int)


def pauses(first: Any, last: Any) -> list[tuple[float, float]]:
    """The long gaps between these spans, in which no line is drawn."""
    gaps, widths = first[1:] - last[:-1], last - first
    if not len(gaps):
        return []
    usual = np.maximum(np.median(gaps), np.minimum(widths[1:], widths[:-1]))
    is_long = (gaps > _PAUSE * usual) & (gaps > _PAUSE_SHARE * (last[-1] - first[0]))
    return list(zip(last[:-1][is_long].tolist(), first[1:][is_long].tolist(), strict=True))


def stream_spans(learner: Learner, slot: int, shown: slice, changes: list[float]) -> dict[str, Any]:
    """A stream's means and its expected band, over these columns. No span holds trials from both
    sides of one of the `changes`, unless a single column does."""
    past = Past(*(each.reshape(-1) for each in learner.timeline.read([slot])))
    columns = np.arange(len(past.first))[shown][past.trials[shown] > 0]
    earlier = (past.trials.cumsum() - past.trials)[columns]
    first, _, trials, total, expected, last = (each[columns] for each in past)
    cuts = np.sort(changes)
    segments = np.searchsorted(cuts, first, "right") + np.searchsorted(cuts, last, "right")
    has_events = learner.policy or learner.monitor.has_rates(slot)
    enough = _enough(learner, trials.sum(), total.sum()) if has_events else 0.0
    starts = pool(trials, enough, segments)

    def summed(values: Any) -> Any:
        return np.add.reduceat(values, starts)

    ends = np.maximum.reduceat(last, starts)
    spans = Spans(first[starts], ends, summed(trials), summed(total) / summed(trials))
    with np.errstate(invalid="ignore"):
        normal = summed(np.nan_to_num(expected)) / summed(trials * np.isfinite(expected))
    low, high = _band(learner, slot, spans, normal, earlier[starts])
    band = {"expected": normal.tolist(), "low": low.tolist(), "high": high.tolist()}
    return (
        spans.columns()
        | band
        | {"segment": segments[starts].tolist(), "pauses": pauses(first, last)}
    )


def _enough(learner: Learner, trials: float, total: float) -> float:
    low, high = learner.algorithms.scale
    events = (total - low * trials) / (high - low)
    if not 0 <= events <= trials:  # from before a reset, when they were other numbers
        return 0.0
    return trials / max(_FEWEST_SPANS, min(events, trials - events) / _EVENTS)


def _band(learner: Learner, slot: int, spans: Spans, normal: Any, earlier: Any) -> tuple[Any, Any]:
    """It allows for the noise in the span, and in the `earlier` trials that set what is normal."""
    low, high = learner.algorithms.monitor_scale
    sizes = 1 / (1 / spans.trials + 1 / np.maximum(earlier, spans.trials))
    scaled = (normal - low) / (high - low)
    noise = (high - low) * learner.monitor.noise(slot, scaled, sizes)
    is_outdated = learner.monitor.has_rates(slot) and (np.abs(scaled - 0.5) > 1).any()
    is_known = np.isfinite(normal)
    # A reset has made the monitor forget the noise, or its detector keeps no figure of it.
    if is_outdated or np.isnan(noise[is_known]).any():
        misses = np.abs(spans.value - normal) * np.sqrt(sizes)
        noise = _MEDIAN_TO_DEVIATION * np.median(misses[is_known]) / np.sqrt(sizes)
    least, most = learner.algorithms.accepted
    least = max(least, 0.0) if (spans.value >= 0).all() else least
    edges = normal - _DEVIATIONS * noise, normal + _DEVIATIONS * noise
    return edges[0].clip(least, most), edges[1].clip(least, most)
