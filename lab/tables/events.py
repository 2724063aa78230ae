"""A table's rows as reward events."""

from collections.abc import Iterator

import numpy as np
from msgspec import json

from ...service.engine.definition import Definition, define
from ...service.engine.records import Batch
from ...service.errors import UserError
from .samples import Samples

_ROWS = 20_000
_YEAR_1973 = 1e8


def experiment_for(
    samples: Samples, definitions: dict[str, Definition], name: str | None
) -> tuple[str, Definition]:
    """The one that the table feeds: a monitor, unless some are defined."""
    if not definitions:
        return name or "table", define({"mode": "monitor"})
    name = name or (next(iter(definitions)) if len(definitions) == 1 else "")
    if name not in definitions:
        raise UserError(f"pass --experiment with one of: {', '.join(definitions)}")
    # Each row holds its outcome, so there is nothing to wait for.
    return name, definitions[name].changed({"reward_window": None})


def time_advice(samples: Samples) -> Iterator[str]:
    if samples.times is not None and samples.times[-1] < _YEAR_1973:
        column = samples.table.columns["time"]
        yield f"The numbers in {column!r} are taken as epoch seconds; write dates as 2024-01-31."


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
