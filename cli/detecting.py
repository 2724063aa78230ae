"""The `detect` command."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .options import DateOrder, Decimal, Encoding, Json, Plot, Rates, Time, Trials
lazy from ..lab.plots import plot_changes
lazy from ..lab.tables.detect import Change, advice, changes_in, suitable_detector
lazy from ..lab.tables.detect import detect as detect_in
lazy from ..lab.tables.samples import Reading
lazy from .output import print_json, print_table, progress, say
lazy from .reading import table_samples


def detect(
    file: Annotated[Path, Argument(help="CSV, TSV, Parquet or JSON Lines; - for standard input.")],
    column: Annotated[str, Option(help="The column of values.")],
    by: Annotated[str | None, Option(help="The column that tells streams apart.")] = None,
    time: Time = None,
    trials: Trials = None,
    rates: Rates = None,
    detector: Annotated[
        str | None, Option(help="As name:key=value,...", show_default="bglr or gaussian-glr")
    ] = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    encoding: Encoding = None,
    json: Json = False,
    plot: Plot = None,
) -> None:
    """Find the changes in a column of a table."""
    wanted = {"value": column, "stream": by, "time": time, "trials": trials}
    reading = Reading(wanted, {}, rates, decimal, date_order, encoding=encoding)
    with table_samples(file, reading) as samples:
        if not detector:
            detector = suitable_detector(samples)
            share = "all" if detector == "bglr" else "not all"
            say(f"Using {detector}: the values are {share} in [0, 1].")
        with progress() as bar:
            task = bar.add_task("Detecting", total=len(samples.rows))
            streams = list(detect_in(samples, detector, lambda done: bar.advance(task, done)))
    changes = changes_in(samples, streams)
    if json:
        print_json(
            ({"by": change.stream} if by else {})
            | asdict(change.alarm)
            | ({"at_time": change.at_time, "change_time": change.change_time} if time else {})
            for change in changes
        )
    elif changes:
        _print_changes(changes, by)
    else:
        print(f"No change in {len(samples.rows):,} rows.")
    for hint in advice(samples, detector, len(changes)):
        say(hint)
    if plot:
        plot_changes(samples, streams, plot)


def _print_changes(changes: list[Change], by: str | None) -> None:
    def cells(change: Change) -> list[str]:
        alarm = change.alarm
        when = change.change_time or f"after sample {alarm.change:,}"
        figures = [f"{alarm.before:.4g}", f"{alarm.after:.4g}", f"{alarm.at - alarm.change:,}"]
        return [change.stream, when, *figures] if by else [when, *figures]

    names = [by, "when"] if by else ["when"]
    print_table([*names, "before", "after", "samples late"], map(cells, changes), len(names))
