"""The `replay` command."""

from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from .options import Config, DateOrder, Decimal, Rates, Time, Trials

if TYPE_CHECKING:
    from ..lab.tables.samples import Reading
    from ..service.engine.definition import Definition

_DEFAULT_COLUMNS = {"stream": ["arm"], "time": ["ts", "timestamp"], "trials": ["trials"]}


def replay(
    file: Annotated[Path, Argument(help="Events as JSON Lines, or a table; - for standard input.")],
    config: Config = None,
    arm: Annotated[str | None, Option(help="A table's column of arms.")] = None,
    reward: Annotated[str | None, Option(help="A table's column of rewards.")] = None,
    time: Time = None,
    trials: Trials = None,
    rates: Rates = None,
    experiment: Annotated[str | None, Option(help="The experiment that a table feeds.")] = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Run a file through the engine, and print its records and totals."""
    from ..service.config import read_config

    definitions = read_config(config)
    if arm or reward or time or trials or file.suffix.lower() in (".csv", ".tsv", ".parquet"):
        from ..lab.tables.samples import Reading

        wanted = {"value": reward or "reward", "stream": arm, "time": time, "trials": trials}
        reading = Reading(wanted, _DEFAULT_COLUMNS, rates, decimal, date_order, any_trials=True)
        _replay_table(file, reading, definitions, experiment)
    else:
        _replay_events(file, definitions)


def _replay_events(file: Path, definitions: dict[str, "Definition"]) -> None:
    from ..lab.event_files import read_events
    from ..lab.replay import replay
    from .output import progress
    from .reading import local_copy, name_of

    with local_copy(file) as path, progress(printing=True) as bar, bar.open(path, "rb") as events:
        _print(replay(read_events(events, name_of(file)), definitions))


def _replay_table(
    file: Path, reading: "Reading", definitions: dict[str, "Definition"], experiment: str | None
) -> None:
    from ..lab.replay import replay
    from ..lab.tables.events import events_of, experiment_for, time_advice
    from .output import progress, say
    from .reading import table_samples

    with table_samples(file, reading) as samples:
        name, definition = experiment_for(samples, definitions, experiment)
    for hint in time_advice(samples):
        say(hint)
    with progress(printing=True) as bar:
        batches = bar.track(events_of(samples, name), description="Replaying")
        _print(replay(batches, {name: definition}))


def _print(outputs: Iterable[list[Any]]) -> None:
    from ..lab.replay import explain_rejects
    from ..service.engine.records import Reject
    from .output import print_json, say

    causes = Counter[str]()
    for records in outputs:
        print_json(records)
        causes.update(record.cause for record in records if type(record) is Reject)
    for line in explain_rejects(causes):
        say(line)
