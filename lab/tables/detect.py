"""Changes in the streams of a table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from ...detectors import Alarm, make_detector
from ...service.errors import UserError
from ..segmentation.fitting import FEWEST_POINTS, Fit, fit
from .samples import Samples, look_like_rates

_PIECE = 1_000_000  # samples between two signs of progress
_DAY = 86400.0
_YEAR_1973, _YEAR_5138 = 1e8, 1e11  # other numbers are no epoch seconds

Advance = Callable[[int], None]


class Found(NamedTuple):
    alarm: Alarm
    change: int  # among the stream's members: the first after the change
    at: int  # and the one by which it was sure
    shape: dict[str, Any]  # its `kind` and its slopes, unless a named detector found it


@dataclass(frozen=True)
class Stream:
    name: str
    members: np.ndarray  # indexes into the samples
    found: list[Found]
    fit: Fit | None = None


@dataclass(frozen=True)
class Change:
    stream: str
    found: Found
    change_time: str | None  # as the table writes it
    at_time: str | None


def seconds_per_unit(samples: Samples) -> float | None:
    """Of the time column, if that holds dates, or epoch seconds, milliseconds or the like."""
    if samples.times is None:
        return None
    middle = len(samples.rows) // 2
    time, row = samples.times[middle], int(samples.rows[middle])
    for unit in (1.0, 1e-3, 1e-6, 1e-9):
        if _YEAR_1973 < unit * time < _YEAR_5138:
            return unit
    try:
        is_number = float(samples.written_times([row])[row]) == time
    except ValueError:
        is_number = False
    return None if is_number else 1.0


def segment(samples: Samples, advance: Advance) -> Iterator[Stream]:
    """From each whole stream."""
    unit = seconds_per_unit(samples)
    for name, members in samples.by_stream():
        trials, times = (None if c is None else c[members] for c in (samples.trials, samples.times))
        times = times * unit if times is not None and unit else times
        fitted, found = fit(samples.values[members], trials, times, is_dated=bool(unit)), []
        before = None if trials is None or not fitted.changes else np.append(0, trials.cumsum())
        per = _DAY if unit and fitted.is_timed else 1.0
        for each in fitted.changes:
            ends = [each.sure_at + 1, each.row]
            at, change = ends if before is None else map(round, before[ends].tolist())
            alarm = Alarm(at, change, each.before, each.after, each.statistic, each.threshold)
            shape = {
                "kind": "level" if each.is_step else "slope",
                "slope_before": per * each.slope_before,
                "slope_after": per * each.slope_after,
            }
            found.append(Found(alarm, each.row, each.sure_at, shape))
        advance(len(members))
        yield Stream(name, members, found, fitted)


def scan(samples: Samples, spec: str, advance: Advance) -> Iterator[Stream]:
    """With a named detector, which takes one row after another."""
    try:
        detector = make_detector(spec)
    except ValueError as error:
        raise UserError(str(error)) from None
    for index in samples.outside(detector.low, detector.high)[:1]:
        why = f"{samples.values[index]:g} is out of range for {spec}; gaussian-glr takes any value"
        raise samples.table.error_at(int(samples.rows[index]), why)
    for name, members in samples.by_stream():
        detector.reset()
        alarms, trials = [], samples.trials
        for start in range(0, len(members), _PIECE):
            piece = members[start : start + _PIECE]
            alarms += detector.scan(
                samples.values[piece], None if trials is None else trials[piece]
            )
            advance(len(piece))
        places = np.array([(alarm.change, alarm.at - 1) for alarm in alarms], int)
        if trials is not None:
            places = np.searchsorted(trials[members].cumsum(), places, "right")
        pairs = zip(alarms, places.tolist(), strict=True)
        yield Stream(name, members, [Found(alarm, change, at, {}) for alarm, (change, at) in pairs])


def changes_in(samples: Samples, streams: list[Stream]) -> list[Change]:
    placed = [
        (stream.name, each, *samples.rows[stream.members[[each.change, each.at]]].tolist())
        for stream in streams
        for each in stream.found
    ]
    times = samples.written_times([row for _, _, *rows in placed for row in rows])
    return [
        Change(name, each, times.get(change), times.get(at)) for name, each, change, at in placed
    ]


def advice(samples: Samples, streams: list[Stream], detector: str | None) -> Iterator[str]:
    """What the changes leave unsaid, and where another way to run would answer better."""
    if short := [each.name for each in streams if each.fit and len(each.members) < FEWEST_POINTS]:
        others = f", and so have {len(short) - 1:,} more" * (len(short) > 1)
        yield f"{short[0]!r} has under {FEWEST_POINTS} rows, which are too few to test{others}."
    levels = ((each.name, each.fit.level) for each in streams if each.fit and not each.found)
    if drifting := [(name, level) for name, level in levels if level[0] != level[-1]]:
        (name, level), others = drifting[0], len(drifting) - 1
        more = f", and so do {others:,} more" if others > 1 else ", and so does one more" * others
        yield f"{name!r} drifts from {level[0]:.4g} to {level[-1]:.4g} with no change{more}."
    if detector == "bglr" and samples.trials is None and look_like_rates(samples.values):
        yield (
            "bglr takes each row for a single trial. If these are rates, such as a CTR, it sees "
            "far more with --trials COLUMN --rates; or leave out --detector."
        )
    unit, changes = seconds_per_unit(samples), sum(len(stream.found) for stream in streams)
    if not (unit and changes and samples.times is not None):
        return
    days = unit * (samples.times[-1] - samples.times[0]) / _DAY
    if detector and 2 <= days <= 2 * changes:
        yield "So many changes may be the time of day, which is allowed for without --detector."
    if not detector and 0.5 < days < 13 and len(samples.rows) > 4 * days * len(streams):
        cycle = "day" if days < 1.9 else "week"
        yield f"It takes two {cycle}s to learn a {cycle}'s cycle, so here that may show as changes."
