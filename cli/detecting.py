"""The `detect` command."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .options import DateOrder, Decimal, Encoding, Json, Plot, Rates, Time, Trials
lazy from ..lab.plots import plot_changes
lazy from ..lab.tables.detect import Change, advice, changes_in, scan, seconds_per_unit, segment
lazy from ..lab.tables.samples import Reading, Samples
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
        str | None, Option(help="Run only this test, as name:key=value,...")
    ] = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    encoding: Encoding = None,
    json: Json = False,
    plot: Plot = None,
) -> None:
    """Find the lasting changes in a column of a table."""
    wanted = {"value": column, "stream": by, "time": time, "trials": trials}
    reading = Reading(wanted, {}, rates, decimal, date_order, encoding=encoding)
    with table_samples(file, reading) as samples, progress() as bar:
        task = bar.add_task("Detecting", total=len(samples.rows))
        advance = partial(bar.advance, task)
        streams = list(scan(samples, detector, advance) if detector else segment(samples, advance))
    changes = changes_in(samples, streams)
    if json:
        print_json(
            ({"by": change.stream} if by else {})
            | asdict(change.found.alarm)
            | change.found.shape
            | ({"at_time": change.at_time, "change_time": change.change_time} if time else {})
            for change in changes
        )
    elif changes:
        _print_changes(changes, by, _slope_unit(samples))
    else:
        print(f"No change in {len(samples.rows):,} rows.")
    for hint in advice(samples, streams, detector):
        say(hint)
    if plot:
        plot_changes(samples, streams, plot)


def _slope_unit(samples: Samples) -> str:
    return "a row" if samples.times is None else "a day" if seconds_per_unit(samples) else "a unit"


def _print_changes(changes: list[Change], by: str | None, slope_unit: str) -> None:
    def cells(change: Change) -> list[str]:
        alarm, shape = change.found.alarm, change.found.shape
        when = change.change_time or f"after sample {alarm.change:,}"
        digits = 4 if abs(alarm.after - alarm.before) > 0.01 * abs(alarm.before) else 7
        sides = [f"{alarm.before:.{digits}g}", f"{alarm.after:.{digits}g}"]
        if shape.get("kind") == "slope":
            sides = [f"{shape[side]:+.3g} {slope_unit}" for side in ("slope_before", "slope_after")]
        figures = [*sides, f"{alarm.at - alarm.change:,}"]
        return [change.stream, when, *figures] if by else [when, *figures]

    names = [by, "when"] if by else ["when"]
    print_table([*names, "before", "after", "samples late"], map(cells, changes), len(names))
