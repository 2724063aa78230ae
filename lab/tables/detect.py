"""Changes in the streams of a table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ...detectors import Alarm, make_detector
from ...service.errors import UserError
from .samples import Samples, look_like_rates

_PIECE = 1_000_000  # samples between two signs of progress


@dataclass(frozen=True)
class Stream:
    name: str
    members: np.ndarray  # indexes into the samples
    alarms: list[Alarm]
    positions: list[tuple[int, int]]  # in `members`, of each alarm's change and of the alarm itself


@dataclass(frozen=True)
class Change:
    stream: str
    alarm: Alarm
    change_time: str | None  # as the table writes it
    at_time: str | None


def suitable_detector(samples: Samples) -> str:
    return "gaussian-glr" if len(samples.outside(0, 1)) else "bglr"


def detect(samples: Samples, spec: str, advance: Callable[[int], None]) -> Iterator[Stream]:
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
        positions = np.array([(alarm.change, alarm.at - 1) for alarm in alarms], int)
        if trials is not None:
            positions = np.searchsorted(trials[members].cumsum(), positions, "right")
        yield Stream(name, members, alarms, [(change, at) for change, at in positions.tolist()])


def changes_in(samples: Samples, streams: list[Stream]) -> list[Change]:
    found = [
        (stream.name, alarm, *samples.rows[stream.members[list(positions)]].tolist())
        for stream in streams
        for alarm, positions in zip(stream.alarms, stream.positions, strict=True)
    ]
    times = samples.written_times([row for _, _, *rows in found for row in rows])
    return [
        Change(name, alarm, times.get(change), times.get(at)) for name, alarm, change, at in found
    ]


def advice(samples: Samples, detector: str, changes: int) -> Iterator[str]:
    """Where another way to run would answer better."""
    if detector == "bglr" and samples.trials is None and look_like_rates(samples.values):
        yield (
            "bglr takes each row for a single trial. If these are rates, such as a CTR, it sees "
            "far more with --trials COLUMN --rates; or pass --detector gaussian-glr."
        )
    days = 0 if samples.times is None else (samples.times[-1] - samples.times[0]) / 86400
    if 2 <= days <= 2 * changes:
        yield "So many changes may be the time of day, which `driftarm replay` allows for."
