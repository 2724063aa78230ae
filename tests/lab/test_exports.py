import pytest
from typer.testing import CliRunner

from driftarm.cli.main import app
from driftarm.lab.tables.samples import read_samples
from tests.harness import json_lines
from tests.lab.exports import MAKERS


def replay(*arguments):
    result = CliRunner().invoke(app, ["replay", *map(str, arguments)], catch_exceptions=False)
    return json_lines(result.stdout)[-1]["arms"], result.stderr


@pytest.mark.parametrize("make", MAKERS)
def test_an_export_is_read_whole_and_in_order(tmp_path, make):
    export = make()
    samples = read_samples(export.write(tmp_path), export.file, export.reading())
    streams = dict(samples.by_stream())
    assert streams.keys() == export.totals.keys()
    for name, members in streams.items():
        trials = len(members) if samples.trials is None else samples.trials[members].sum()
        assert (trials, samples.values[members].sum()) == pytest.approx(export.totals[name])
    if export.change:
        name, rows_before, time = export.change
        row = int(samples.rows[streams[name][rows_before]])
        assert samples.written_times([row]).get(row) == time


@pytest.mark.parametrize("make", MAKERS)
def test_an_export_replays_to_its_totals(tmp_path, make):
    export = make()
    arms, said = replay(export.write(tmp_path), *export.replay_options())
    assert {name: (arm["trials"], arm["reward"]) for name, arm in arms.items()} == {
        name: pytest.approx(totals) for name, totals in export.totals.items()
    }
    assert [note for note in export.notes if note not in said] == []
    assert "Rejected" not in said


@pytest.mark.parametrize("make", MAKERS)
def test_detect_finds_an_exports_change_and_no_other(tmp_path, make):
    export = make()
    command = ["detect", str(export.write(tmp_path)), *export.detect_options(), "--json"]
    found = json_lines(CliRunner().invoke(app, command, catch_exceptions=False).stdout)
    assert len(found) == bool(export.change)
    for change in found:
        name, rows_before, time = export.change
        assert (change.get("by", name), change["kind"]) == (name, "level")
        assert change["change_time"] == time if time else change["change"] == rows_before


def test_old_dates_have_slopes_by_the_day_and_a_short_stream_is_named(tmp_path):
    rows = [f"{1940 + n}-01-01,long,{max(0, n - 20) * 365.25 + n % 2}" for n in range(40)]
    (path := tmp_path / "t.csv").write_text("\n".join(["year,s,v", *rows, "1950-01-01,short,1"]))
    command = ["detect", str(path), "--column", "v", "--by", "s", "--time", "year", "--json"]
    result = CliRunner().invoke(app, command, catch_exceptions=False)
    [change] = json_lines(result.stdout)
    assert (change["kind"], round(change["slope_after"], 2)) == ("slope", 1)
    assert "'short' has under 6 rows" in result.stderr


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-le"])
def test_numbers_written_as_text_in_events_are_numbers(tmp_path, encoding):
    events = [
        '{"type": "configure", "experiment": "e", "mode": "monitor"}',
        '{"experiment": "e", "arm": "7", "reward": "1"}',
        '{"experiment":"e","arm":"7","reward":"2.5e0","trials":"10"}',
        '{"experiment": "e", "arm": "\\"reward\\": \\"1\\"", "reward": "true"}',
        '{"experiment": "e", "arm": "7", "reward": "1,5"}',
    ]
    (path := tmp_path / "events.jsonl").write_text("\n".join(events), encoding)
    arms, said = replay(path)
    assert arms == {
        "7": {"trials": 11, "reward": 3.5},
        '"reward": "1"': {"trials": 1, "reward": 1},
    }
    assert "Rejected 1 event as malformed" in said
