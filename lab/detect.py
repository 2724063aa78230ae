"""Changes in the streams of a table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from ..detectors import Alarm, make_detector
from ..service.errors import Problem
from .samples import Samples

_PIECE = 1_000_000  # samples between two signs of progress


@dataclass(frozen=True)
class Stream:
    name: str
    members: np.ndarray  # indexes into the samples
    alarms: list[Alarm]
    positions: list[tuple[int, int]]  # in `members`, of each alarm's change and of the alarm itself


def suitable_detector(samples: Samples) -> str:
    return "gaussian-glr" if len(samples.outside(0, 1)) else "bglr"


def detect(samples: Samples, spec: str, advance: Callable[[int], None]) -> Iterator[Stream]:
    try:
        detector = make_detector(spec)
    except ValueError as error:
        raise Problem(str(error)) from None
    for index in samples.outside(detector.low, detector.high)[:1]:
        why = f"{samples.values[index]:g} is out of range for {spec}; gaussian-glr takes any value"
        raise samples.table.problem(int(samples.rows[index]), why)
    # numpy sorts 16-bit keys in linear time.
    order = np.argsort(
        samples.streams.astype(np.min_scalar_type(len(samples.names))), kind="stable"
    )
    ends = np.bincount(samples.streams, minlength=len(samples.names)).cumsum()
    for name, members in zip(samples.names, np.split(order, ends[:-1]), strict=True):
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
