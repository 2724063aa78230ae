"""A table's rows as events, and the experiment that they feed."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from msgspec import json

from ...service import limits
from ...service.engine.definition import Definition, define
from ...service.engine.events import check_name
from ...service.engine.records import Batch
from ...service.errors import UserError
from ...service.refusals import Refusal
from .samples import Samples

_ROWS = 20_000
_YEAR_1973 = 1e8
_MOST_ARMS_OF_A_TEST = 20  # a table with more is taken for a monitor's, unless an option says not
_SLICES = 20  # of time, between which the arms' shares are compared


def experiment_for(
    definitions: dict[str, Definition], name: str | None
) -> tuple[str, Definition | None]:
    """The one that a table feeds. With no definitions it is a monitor, yet to be defined."""
    if not definitions:
        return name or "table", None
    name = name or (next(iter(definitions)) if len(definitions) == 1 else "")
    if name not in definitions:
        raise UserError(f"pass --experiment with one of: {', '.join(definitions)}")
    return name, definitions[name]


def fit_definition(
    given: Definition | None,
    arms: list[str],
    metrics: list[str],
    control: str | None,
    guardrails: list[str],
    keeps_split: bool,
) -> Definition:
    """To a table with these arms, in the order of their first rows, and these further metrics."""
    # Each row holds its outcome, so there is nothing to wait for, and nothing new to publish.
    keys: dict[str, Any] = given.model_dump() if given else {"mode": "monitor"}
    keys |= {"reward_window": None, "outcomes": False}
    keys["metrics"] = {name: {} for name in metrics} | keys.get("metrics", {})
    keys["metrics"] |= {name: {"better": "lower", "guardrail": True} for name in guardrails}
    is_test = not given and (control or metrics or 2 <= len(arms) <= _MOST_ARMS_OF_A_TEST)
    if is_test and (arms := list(filter(_is_a_name, arms))):  # the others' rows become rejects
        named = (arm for arm in arms if arm.lower() == "control")
        keys |= {"arms": arms, "control": next(named, arms[0])}
    if not keeps_split:
        keys["split"] = None
    try:
        return define(keys | {"control": control} if control else keys)
    except Refusal as refusal:
        raise UserError(refusal.reason) from None


def arms_of(samples: Samples) -> list[str]:
    first_rows = np.sort(np.unique(samples.streams, return_index=True)[1])
    return [samples.names[arm] for arm in samples.streams[first_rows]]


def _is_a_name(arm: str) -> bool:
    try:
        return bool(check_name("arm", arm))
    except Refusal:
        return False


def has_fixed_shares(samples: Samples) -> bool:
    """Whether the arms' shares are the same at all times, up to chance."""
    rows, arms = len(samples.rows), len(samples.names)
    if not 2 <= arms <= limits.BANDIT_ARMS or (samples.times is None and _is_sorted(samples)):
        return True
    times = np.arange(rows) if samples.times is None else samples.times
    slices = np.searchsorted(times, times) * _SLICES // rows  # equal times stay together
    cells = slices * arms + samples.streams
    counts = np.bincount(cells, samples.trials, _SLICES * arms).reshape(_SLICES, -1)
    counts = counts[counts.any(axis=1)][:, counts.any(axis=0)]
    if not counts.size:
        return True
    expected = np.outer(counts.sum(axis=1), counts.sum(axis=0)) / counts.sum()
    scatter, freedom = (
        ((counts - expected) ** 2 / expected).sum(),
        np.prod(np.add(counts.shape, -1)),
    )
    if samples.units is not None:  # a unit's visits go together
        visits = np.unique(
            (samples.units * _SLICES + slices)[samples.units > 0], return_counts=True
        )[1]
        scatter /= (visits**2).sum() / visits.sum()
    # A chi-squared passes this bound with a chance below e⁻⁷ (Laurent and Massart).
    return bool(scatter <= freedom + 2 * np.sqrt(7 * freedom) + 14)


def _is_sorted(samples: Samples) -> bool:
    """By arm or by reward, so that the order of the rows is not that of time."""
    steps, changes = np.diff(samples.values), np.count_nonzero(np.diff(samples.streams))
    return bool(changes < len(samples.names) or (steps >= 0).all() or (steps <= 0).all())


def advice(samples: Samples, definition: Definition) -> Iterator[str]:
    if samples.times is not None and samples.times[-1] < _YEAR_1973:
        column = samples.table.columns["time"]
        yield f"The numbers in {column!r} are taken as epoch seconds; write dates as 2024-01-31."
    if missing := [name for name in definition.metrics if name not in samples.metrics]:
        yield f"The table has no column for the metric {missing[0]!r}, which so counts as 0."


def events_of(samples: Samples, experiment: str, definition: Definition) -> Iterator[Batch]:
    count, encode = len(samples.rows), json.Encoder().encode
    trials = np.ones(count) if samples.trials is None else samples.trials
    times = np.zeros(count) if samples.times is None else samples.times
    units = np.zeros(count, int) if samples.units is None else samples.units
    # Further metrics are credited to exposures, and the split is checked on them.
    is_exposed = (samples.metrics or definition.split) and (trials == 1).all()
    if samples.metrics and not is_exposed:
        raise UserError("further metrics need a row for each trial, since sums hide their variance")
    columns = (samples.rows + 1, samples.streams, samples.values, trials, times, units)
    for start in range(0, count, _ROWS):
        parts = (
            each[start : start + _ROWS].tolist() for each in (*columns, *samples.metrics.values())
        )
        events, rows = [], []
        for row, arm, reward, n, ts, unit, *further in zip(*parts, strict=True):
            trial = {"experiment": experiment, "arm": samples.names[arm], "ts": ts}
            if unit:
                trial["unit"] = unit
            if is_exposed:
                events.append(encode(trial | {"type": "exposure", "id": row}))
                for metric, value in zip(samples.metrics, further, strict=True):
                    if value:
                        credit = {"choice": row, "metric": metric, "reward": value}
                        events.append(encode(trial | credit))
                rows += [row] * (len(events) - len(rows))
            trial["reward"], trial["trials"] = reward, n
            events.append(encode(trial))
            rows.append(row)
        yield Batch(events, None, rows, "row")
