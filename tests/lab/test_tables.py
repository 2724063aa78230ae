import datetime
import json

import duckdb
import numpy as np
import pytest
from matplotlib.image import imread

from driftarm.lab.tables.samples import Reading, read_samples
from driftarm.service.errors import UserError
from tests.harness import assert_clear_failure, driftarm, json_lines, public_file

DAYS = [datetime.date(2024, 1, 1) + datetime.timedelta(n // 2) for n in range(120)]
ROWS = [(day, "ab"[n % 2], 1200.5 + n % 3 + 50 * (n > 60 and n % 2)) for n, day in enumerate(DAYS)]


def written(
    separator=",", date="%Y-%m-%d", number=str, header=("day", "ad group", "cost"), rows=ROWS
):
    lines = [header, *((day.strftime(date), arm, number(cost)) for day, arm, cost in rows)]
    return "".join(separator.join(cells) + "\n" for cells in lines)


def read(tmp_path, text, decimal=None, date_order=None, **roles):
    (path := tmp_path / "[t]*.csv").write_bytes(text if isinstance(text, bytes) else text.encode())
    roles = roles or {"value": "cost", "stream": "ad_group", "time": "day"}
    return read_samples(path, "t.csv", Reading(roles, {}, None, decimal, date_order))


FORMS = {
    "clean": written(),
    "a byte-order mark and CRLF": "\ufeff" + written().replace("\n", "\r\n"),
    "tabs": written("\t"),
    "semicolons and decimal commas": written(";", number=lambda x: str(x).replace(".", ",")),
    "thousands": written(number=lambda x: f'"${x:,.2f}"'),
    "spaces and case": written(" , ", header=("DAY", "Ad Group", " Cost")),
    "a title": "Cost\nReport, all accounts\n\n" + written(),
    "a title with a line break": '"Cost\nreport"\n\n' + written(),
    "spaced thousands": written(";", number=lambda x: f"{x:_.2f} €".replace("_", " ")),
    "compact dates": written(date="%Y%m%d"),
    "day first, with short years": written(date="%d/%m/%y"),
    "empty rows and cells": written().replace(
        "\n2024-01-09", "\n\n,,\n2024-01-09,a,\n2024-01-09", 1
    ),
    "newest first": written(rows=ROWS[::-1]),
    "day first": written(date="%d.%m.%Y"),
    "month first": written(date="%m/%d/%y 12:00 AM"),
    "month names": written(date='"%b %d, %Y"'),
    "offsets": written(date="%Y-%m-%dT01:00:00+01:00"),
    "JSON Lines": "\n".join(
        json.dumps({"Day": str(d), "ad-group": a, "cost": c}) for d, a, c in ROWS
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_files_as_people_save_them(tmp_path, form):
    samples = read(tmp_path, FORMS[form])
    assert samples.values.tolist() == [cost for *_, cost in ROWS]
    assert [samples.names[stream] for stream in samples.streams] == [arm for _, arm, _ in ROWS]
    assert samples.times.tolist() == [1704067200 + 86400 * (n // 2) for n in range(120)]
    assert samples.skipped == (2 if form == "empty rows and cells" else 0)


def test_words_percentages_and_options_for_the_ambiguous(tmp_path):
    assert read(tmp_path, 'x\nTRUE\nfalse\n"2,5%"\nN/A\n0,5', value="x").values.tolist() == [
        1,
        0,
        0.025,
        0.5,
    ]
    assert read(tmp_path, "x;y\n1,234;", ",", value="x").values.tolist() == [1.234]
    dated = read(tmp_path, "x,t\n1,01/02/1970", None, "mdy", value="x", time="t")
    assert dated.times.tolist() == [86400]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Title\n\nt;y\n1;2", "no column 'x'; its columns are: 't', 'y'"),
        ("t,x\n1,1\n\n2,oops", "line 4: 'oops' in column 'x' is not a number"),
        ("t,x\n1,1\n2,inf", "line 3: 'inf'"),
        ("t;x\n1;963\n2;1,120", "line 3: '1,120' in column 'x' is ambiguous; pass `--decimal"),
        ("t,x\n01/01/2024,1\n01/02/2024,1", "line 3: '01/02/2024' .* pass `--date-order"),
        ("t,x\n2024-01-01,1\nsoon,1", "line 3: 'soon' in column 't' is not a time"),
        ("t,x\n1,0,5", "line 2: it has more cells"),
        ("t,X,X \n1,1,1", "2 columns named 'x'"),
        ("t,x\n", "no row"),
        ("", "empty"),
        (b"t,x\n1,\x81\x8d", "UTF-8"),
    ],
)
def test_what_cannot_be_read_names_the_cause_and_the_line(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text, value="x", time="t")


def test_detect_by_stream_from_standard_input_and_parquet(tmp_path):
    options = ["--column", "cost", "--by", "ad group", "--time", "day"]
    result = driftarm(
        "detect", "-", *options, "--plot", tmp_path / "p.png", input=written() + ",,\n"
    )
    assert " ".join(result.stdout.splitlines()[-1].split()).startswith("b 2024-01-31 120")
    assert "Skipped 1 row " in result.stderr
    assert imread(tmp_path / "p.png").std() > 0.05
    (tmp_path / "t.csv").write_text(written())
    duckdb.read_csv(tmp_path / "t.csv").write_parquet(str(tmp_path / "t.parquet"))
    [change] = json_lines(driftarm("detect", tmp_path / "t.parquet", *options, "--json").stdout)
    assert (change["by"], change["change"], change["change_time"]) == ("b", 30, "2024-01-31")
    assert_clear_failure(
        driftarm("detect", tmp_path / "t.csv", *options, "--detector", "bglr"), "line 2"
    )
    assert_clear_failure(driftarm("detect", "nope.csv", *options), "No such file")


def test_counts_through_detect_and_replay():
    text = "hour,views,clicks\n" + "".join(f"{h},1000,{20 if h < 50 else 90}\n" for h in range(60))
    counts = ["--trials", "views", "--time", "hour"]
    [change] = json_lines(
        driftarm("detect", "-", "--column", "clicks", *counts, "--json", input=text).stdout
    )
    assert (change["change"], change["at"], change["at_time"]) == (50_000, 51_000, "50")
    alert, _, summary = json_lines(
        driftarm("replay", "-", "--reward", "clicks", *counts, input=text).stdout
    )
    assert (alert["change_ts"], summary["arms"]) == (
        50,
        {"clicks": {"trials": 60_000, "reward": 1900}},
    )


def test_the_nile_changes_once():
    [change] = json_lines(
        driftarm("detect", public_file("nile.csv"), "--column", "volume", "--json").stdout
    )
    assert abs(change["change"] - 28) <= 2


def test_no_spike_in_ad_prices_is_a_change():
    file = public_file("ad-exchange-cpm.csv")
    values = np.loadtxt(file, delimiter=",", skiprows=1, usecols=1)
    result = driftarm("detect", file, "--column", "value", "--json")
    assert result.returncode == 0
    spikes = np.flatnonzero(values > 5 * np.median(values))
    assert len(spikes) > 3
    assert not [c for c in json_lines(result.stdout) if np.abs(spikes - c["change"]).min() <= 1]


def test_the_shops_log_replays_to_its_totals():
    columns = ["--arm", "item_id", "--reward", "click", "--time", "timestamp"]
    arms = json_lines(driftarm("replay", public_file("open-bandit-men.csv"), *columns).stdout)[-1][
        "arms"
    ]
    assert [sum(arm[key] for arm in arms.values()) for key in ("trials", "reward")] == [10_000, 69]


@pytest.mark.parametrize("cell", ["3$4", "1 2", "5%5"])
def test_a_sign_or_a_gap_inside_a_number_is_not_passed_over(tmp_path, cell):
    with pytest.raises(UserError, match="line 3"):
        read(tmp_path, f"v\n1\n{cell}\n", value="v")


def test_a_short_year_is_never_the_first_century(tmp_path):
    with pytest.raises(UserError, match="'13/02/24'"):
        read(tmp_path, "t,v\n01/02/24,1\n13/02/24,1\n", date_order="mdy", value="v", time="t")


def test_grouped_trials_are_not_ambiguous(tmp_path):
    samples = read(tmp_path, 'v,n\n5,"25,668"\n7,900\n', value="v", trials="n")
    assert samples.trials.tolist() == [25_668, 900]


def test_trials_have_one_reading_for_the_whole_column(tmp_path):
    roles = {"value": "v", "trials": "n"}
    assert read(tmp_path, "v;n\n5;250.000\n7;1300.000\n", **roles).trials.tolist() == [250, 1300]
    with pytest.raises(UserError, match="ambiguous"):
        read(tmp_path, "v\tn\n5\t25.000\n", **roles)


def test_rates_that_are_mostly_zero_are_not_taken_for_sums(tmp_path):
    with pytest.raises(UserError, match="--rates, or --sums"):
        read(tmp_path, "v,n\n0,200\n0,200\n0.005,200\n", value="v", trials="n")


def test_a_column_of_click_rates(tmp_path):
    clicks = np.random.default_rng(0).binomial(25_000, [0.02] * 20 + [0.014] * 20)
    (path := tmp_path / "t.csv").write_text(
        "CTR,shown\n" + "".join(f"{c / 250:.2f}%,25000\n" for c in clicks)
    )
    command = ["detect", path, "--column", "CTR", "--json"]
    assert [each["change"] for each in json_lines(driftarm(*command).stdout)] == [20]
    assert "--rates" in driftarm(*command, "--detector", "bglr").stderr
    assert_clear_failure(driftarm(*command, "--trials", "shown"), "--rates")
    [found] = json_lines(driftarm(*command, "--trials", "shown", "--rates").stdout)
    assert found["change"] == 20 * 25_000


def test_a_table_feeds_an_experiment_that_has_a_window(tmp_path):
    (config := tmp_path / "c.toml").write_text('[experiments.e]\narms = ["a"]\nreward_window = 60')
    (path := tmp_path / "t.csv").write_text("timestamp,arm,reward\n45000,a,1\n45001,a,0\n")
    result = driftarm("replay", path, "--config", config)
    assert json_lines(result.stdout)[-1]["arms"] == {"a": {"trials": 2, "reward": 1}}
    assert "taken as epoch seconds" in result.stderr


def test_names_that_differ_in_case_are_told_of(tmp_path):
    samples = read(tmp_path, "v,arm\n1,Spring\n0,spring\n0,sale\n", value="v", stream="arm")
    assert samples.lookalike_names() == ["Spring", "spring"]
