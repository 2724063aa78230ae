"""Commands that read a file."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Argument, Option

from ..service.errors import Problem
from .serving import Config
from .simulating import Json, Plot

if TYPE_CHECKING:
    from ..lab.samples import Samples

Time = Annotated[str | None, Option(help="The column that orders the rows.")]
Trials = Annotated[str | None, Option(help="The column of trials, where values are sums.")]
Decimal = Annotated[Literal[".", ","] | None, Option(help="Where 1,234 is ambiguous.")]
DateOrder = Annotated[Literal["dmy", "mdy"] | None, Option(help="Where 01/02/2024 is ambiguous.")]


def detect(
    file: Annotated[Path, Argument(help="CSV, TSV, Parquet or JSON Lines; - for standard input.")],
    column: Annotated[str, Option(help="The column of values.")],
    by: Annotated[str | None, Option(help="The column that tells streams apart.")] = None,
    time: Time = None,
    trials: Trials = None,
    detector: Annotated[
        str | None, Option(help="As name:key=value,...", show_default="bglr or gaussian-glr")
    ] = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
    json: Json = False,
    plot: Plot = None,
) -> None:
    """Find the changes in a column of a table."""
    from dataclasses import asdict

    from ..lab.detect import detect, suitable_detector
    from .output import print_json, print_table, progress

    if plot:
        from ..lab.plots import check_picture_path

        check_picture_path(plot)
    wanted = {"value": column, "stream": by, "time": time, "trials": trials}
    with _samples(file, wanted, {}, decimal, date_order) as samples:
        if not detector:
            detector = suitable_detector(samples)
            share = "all" if detector == "bglr" else "not all"
            _say(f"Using {detector}: the values are {share} in [0, 1].")
        with progress() as bar:
            task = bar.add_task("Detecting", total=len(samples.rows))
            streams = list(detect(samples, detector, lambda done: bar.advance(task, done)))
    found: list[Any] = [
        (stream.name, alarm, *samples.rows[stream.members[list(positions)]].tolist())
        for stream in streams
        for alarm, positions in zip(stream.alarms, stream.positions, strict=True)
    ]
    times = samples.written_times(
        [row for _, _, change, at in found for row in (change, at)] if time else []
    )
    if json:
        print_json(
            ({"by": name} if by else {})
            | asdict(alarm)
            | ({"at_time": times[at], "change_time": times[change]} if time else {})
            for name, alarm, change, at in found
        )
    elif found:
        rows = (
            [name] * bool(by)
            + [
                times.get(change, f"after {alarm.change:,}"),
                f"{alarm.before:.4g}",
                f"{alarm.after:.4g}",
            ]
            + [f"{alarm.at - alarm.change:,}"]
            for name, alarm, change, _ in found
        )
        print_table(
            [*filter(None, [by]), "when", "before", "after", "samples late"], rows, 1 + bool(by)
        )
    else:
        print(f"No change in {len(samples.rows):,} rows.")
    if plot:
        from ..lab.plots import plot_changes

        plot_changes(samples, streams, plot)


def replay(
    file: Annotated[Path, Argument(help="Events as JSON Lines, or a table; - for standard input.")],
    config: Config = None,
    arm: Annotated[str | None, Option(help="A table's column of arms.")] = None,
    reward: Annotated[str | None, Option(help="A table's column of rewards.")] = None,
    time: Time = None,
    trials: Trials = None,
    experiment: Annotated[str | None, Option(help="The experiment that a table feeds.")] = None,
    decimal: Decimal = None,
    date_order: DateOrder = None,
) -> None:
    """Run a file through the engine, and print its records and totals."""
    from ..lab.event_files import read_events
    from ..lab.replay import replay
    from ..service.config import read_config
    from .output import print_json, progress

    definitions = read_config(config)
    if not (arm or reward or time or trials or file.suffix.lower() in (".csv", ".tsv", ".parquet")):
        with _local(file) as path, progress(printing=True) as bar, bar.open(path, "rb") as events:
            for records in replay(read_events(events, _name(file)), definitions):
                print_json(records)
        return

    from ..lab.detect import suitable_detector
    from ..lab.table_events import events_of
    from ..service.engine.definition import define

    wanted = {"value": reward or "reward", "stream": arm, "time": time, "trials": trials}
    optional = {"stream": "arm", "time": "ts", "trials": "trials"}
    with _samples(file, wanted, optional, decimal, date_order) as samples:
        monitor = define({"mode": "monitor", "detector": suitable_detector(samples)})
    definitions = definitions or {experiment or "table": monitor}
    name = experiment or (next(iter(definitions)) if len(definitions) == 1 else None)
    if name not in definitions:
        raise Problem(f"pass --experiment with one of: {', '.join(definitions)}")
    with progress(printing=True) as bar:
        batches = bar.track(events_of(samples, name), description="Replaying")
        for records in replay(batches, {name: definitions[name]}):
            print_json(records)


@contextmanager
def _samples(
    file: Path,
    wanted: dict[str, str | None],
    optional: dict[str, str],
    decimal: str | None,
    date_order: str | None,
) -> Iterator["Samples"]:
    from ..lab.samples import read_samples
    from .output import progress

    with _local(file) as path:
        with progress() as bar:
            bar.add_task("Reading", total=None)
            samples = read_samples(path, _name(file), wanted, optional, decimal, date_order)
        if samples.skipped:
            _say(
                f"Skipped {samples.skipped:,} row{'s' * (samples.skipped > 1)} with an empty cell."
            )
        yield samples


@contextmanager
def _local(file: Path) -> Iterator[Path]:
    """A file that can be read twice, which a pipe cannot."""
    if file.is_file():
        yield file
        return
    with TemporaryDirectory() as folder:
        try:
            with (copy := Path(folder) / "input").open("wb") as target:
                shutil.copyfileobj(
                    sys.stdin.buffer if str(file) == "-" else file.open("rb"), target
                )
        except OSError as error:
            raise Problem(f"cannot read {file}: {error.strerror}") from None
        yield copy


def _name(file: Path) -> str:
    return "standard input" if str(file) == "-" else str(file)


def _say(message: str) -> None:
    print(message, file=sys.stderr)
