"""The `replay` command."""

from collections import Counter
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from .options import Config, DateOrder, Decimal, Encoding, Rates, Time, Trials
lazy from ..lab.event_files import in_utf8, read_events
lazy from ..lab.replay import NewShares, explain_rejects
lazy from ..lab.replay import replay as run_engine
lazy from ..lab.tables.events import (
    advice,
    arms_of,
    events_of,
    experiment_for,
    fit_definition,
    has_fixed_shares,
)
lazy from ..lab.tables.outcomes import Export
lazy from ..lab.tables.samples import Reading
lazy from ..service.config import read_config
lazy from ..service.engine.definition import Definition
lazy from ..service.engine.records import Reject
lazy from .output import print_json, printable, progress, say
lazy from .reading import local_copy, name_of, table_samples

_DEFAULT_COLUMNS = {
    "stream": ["arm"],
    "time": ["ts", "timestamp"],
    "trials": ["trials"],
    "unit": ["unit", "user", "user_id"],
}


def replay(
    file: Annotated[Path, Argument(help="Events as JSON Lines, or a table; - for standard input.")],
    config: Config = None,
    arm: Annotated[str | None, Option(help="A table's column of arms.")] = None,
    reward: Annotated[str | None, Option(help="A table's column of rewards.")] = None,
    time: Time = None,
    trials: Trials = None,
    rates: Rates = None,
    unit: Annotated[str | None, Option(help="A table's column of users.")] = None,
    metric: Annotated[
        list[str] | None, Option(help="A table's column of a further metric.")
    ] = None,
    guardrail: Annotated[
        list[str] | None, Option(help="A table's column of a metric that should not rise.")
    ] = None,
    control: Annotated[str | None, Option(help="The arm of a table to compare with.")] = None,
    experiment: Annotated[str | None, Option(help="The experiment that a table feeds.")] = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    encoding: Encoding = None,
) -> None:
    """Run a file through the engine, and print its records, totals and results."""
    definitions = read_config(config)
    is_table = file.suffix.lower() in (".csv", ".tsv", ".parquet")
    if not (is_table or any((arm, reward, time, trials, unit, metric, guardrail, control))):
        return _replay_events(file, encoding, definitions)
    name, definition = experiment_for(definitions, experiment)
    names_columns = any((arm, reward, time, trials, unit))
    if not names_columns and file.is_file() and (export := Export.open(file)):
        return _replay_export(export, name, definition, control, guardrail or [])
    wanted = {"value": reward or "reward", "stream": arm, "time": time, "trials": trials}
    metrics = dict.fromkeys(definition.metrics if definition else (), False)
    metrics |= dict.fromkeys([*(metric or ()), *(guardrail or ())], True)
    spelling = (rates, decimal, date_order)
    reading = Reading(wanted | {"unit": unit}, _DEFAULT_COLUMNS, *spelling, True, metrics, encoding)
    return _replay_table(file, reading, name, definition, control, guardrail or [])


def _replay_events(file: Path, encoding: str | None, definitions: dict[str, Definition]) -> None:
    with (
        local_copy(file) as original,
        in_utf8(original, name_of(file), encoding) as path,
        progress(printing=True) as bar,
        bar.open(path, "rb") as events,
    ):
        _print(run_engine(read_events(events), definitions))


def _replay_table(
    file: Path,
    reading: Reading,
    name: str,
    given: Definition | None,
    control: str | None,
    guardrails: list[str],
) -> None:
    with table_samples(file, reading) as samples:
        is_fixed, arms, metrics = has_fixed_shares(samples), arms_of(samples), list(samples.metrics)
        definition = fit_definition(given, arms, metrics, control, guardrails, is_fixed)
    for hint in advice(samples, definition):
        say(hint)
    with progress(printing=True) as bar:
        batches = bar.track(events_of(samples, name, definition), description="Replaying")
        _print(run_engine(chain([NewShares(is_fixed)], batches), {name: definition}))


def _replay_export(
    export: Export,
    name: str,
    given: Definition | None,
    control: str | None,
    guardrails: list[str],
) -> None:
    if given:  # the service took these rows, whatever the config now says
        low, high = given.algorithms.accepted
        arms = given.arms and tuple(dict.fromkeys([*given.arms, *export.arms]))
        keys: dict[str, Any] = {"arms": arms, "floor": 0.0}
        if not low <= export.rewards[0] <= export.rewards[1] <= high:
            keys["range"] = (min(low, export.rewards[0]), max(high, export.rewards[1]))
        given = given.model_copy(update=keys)
    control = control or export.control
    definition = fit_definition(given, export.arms, export.metrics, control, guardrails, False)
    _print(run_engine(export.steps(name), {name: definition}))


def _print(outputs: Iterable[list[Any]]) -> None:
    causes = Counter[str]()
    for records in outputs:
        print_json(records)
        for summary in (each for each in records if type(each) is dict and "warning" in each):
            say(f"{printable(summary['experiment'])}: {summary['warning']}")
        causes.update(record.cause for record in records if type(record) is Reject)
    for line in explain_rejects(causes):
        say(line)
