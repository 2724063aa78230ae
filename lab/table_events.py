"""A table's rows as reward events."""

from collections.abc import Iterator

import numpy as np
from msgspec import json

from ..service.engine.records import Batch
from .samples import Samples

_ROWS = 20_000


def events_of(samples: Samples, experiment: str) -> Iterator[Batch]:
    count, encode = len(samples.rows), json.Encoder().encode
    trials = np.ones(count) if samples.trials is None else samples.trials
    times = np.zeros(count) if samples.times is None else samples.times
    for start in range(0, count, _ROWS):
        part = slice(start, start + _ROWS)
        columns = (
            column[part].tolist() for column in (samples.streams, samples.values, trials, times)
        )
        events = [
            encode(
                {
                    "experiment": experiment,
                    "arm": samples.names[arm],
                    "reward": x,
                    "trials": n,
                    "ts": ts,
                }
            )
            for arm, x, n, ts in zip(*columns, strict=True)
        ]
        yield Batch(events, None, (samples.rows[part] + 1).tolist(), "row")
