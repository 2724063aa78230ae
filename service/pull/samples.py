"""From the points of series to `sample` events."""

from itertools import chain
from math import isfinite

from msgspec import Struct

from .reading import Chunk

_FEWEST_TRIALS = 1e-6  # that the service takes, besides 0


class Sample(Struct, tag="sample", omit_defaults=True, gc=False):
    experiment: str
    arm: str
    ts: float
    reward: float
    trials: float = 1.0
    backfill: bool = False


def samples_of(chunk: Chunk, experiment: str, backfill: bool) -> list[Sample]:
    """In the order of time, since the monitor compares its streams with each other.

    A point that measures nothing, such as NaN, becomes a sample of 0 trials. That tells the
    monitor that the series is still there.
    """
    by_time: dict[float, list[Sample]] = {}
    for name, points in chunk.streams.items():
        # A counter of errors often does not exist until its first error.
        values = None if chunk.trials is None else dict(chunk.values.get(name, ()))
        for ts, text in points:
            if values is None:
                value, trials = float(text), 1.0
            else:
                value, trials = float(values.get(ts, 0.0)), float(text)
            if not (isfinite(value) and isfinite(trials) and trials >= _FEWEST_TRIALS):
                value = trials = 0.0
            by_time.setdefault(ts, []).append(Sample(experiment, name, ts, value, trials, backfill))
    return list(chain.from_iterable(by_time[ts] for ts in sorted(by_time)))
