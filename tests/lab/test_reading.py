import csv
import json
from datetime import UTC, datetime, timedelta

import duckdb
import numpy as np
import pytest

from driftarm.lab.tables.cells import FIRST_ROWS
from driftarm.lab.tables.samples import Reading, read_samples
from driftarm.service.errors import UserError

COUNTS = {"value": "clicks", "trials": "views"}
BY_NAME = COUNTS | {"stream": "name"}
HEADER, BODY = "name,views,clicks\n", "a,100,1\nb,200,2\na,400,3\n"
ROWS = [("a", 100, 1), ("b", 200, 2), ("a", 400, 3)]


def read(tmp_path, content, roles=BY_NAME, **options):
    path = tmp_path / "table"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_samples(path, "table", Reading(roles, {}, **options))


def rows_of(samples):
    names = [samples.names[stream] for stream in samples.streams]
    return list(zip(names, samples.trials.tolist(), samples.values.tolist(), strict=True))


LEFT_OUT = {
    "Excel's grand total": (HEADER + BODY + "Grand Total,700,6\n", "1 totals row"),
    "a total on top, in German": (HEADER + "Gesamt,700,6\n" + BODY, "1 totals row"),
    "several totals": (HEADER + BODY + "Total - all,700,6\nTotal - Search,300,3\n", "2 totals"),
    "a subtotal": (HEADER + BODY + "a Total,500,4\n", "'a Total'"),
    "a sum of all": (HEADER + BODY + "All campaigns,700,6\n", "'All campaigns'"),
    "Meta's nameless total": (HEADER + ",700,6\n" + BODY, "1 row"),
    "GA4's label beyond the header": (HEADER + ",700,6,Grand total\n" + BODY, "1 totals row"),
    "Microsoft's report": (
        f'"Report Name: x"\n"Rows: 3"\n\n{HEADER}{BODY}"Total","700","6"\n\n"©2025 Microsoft"\n',
        "1 totals row",
    ),
    "dashes": (HEADER + BODY + "a,50, --\nb,--,--\n", "2 rows"),
    "blank trials": (HEADER + BODY + "a,,\n", "1 row"),
    "the same columns again": (HEADER + BODY + "\n" + HEADER + "c,5,1\n", "from line 6"),
    "another table at once": (HEADER + BODY + "country,users,clicks\nPT,5,1\n", "from line 5"),
    "another table first": (
        "x,y,z,clicks\n" + "1,2,3,4\n" * 120 + "\n" + HEADER + BODY,
        "122 lines",
    ),
    "files joined": (HEADER + BODY.replace("b,", HEADER + "b,"), "1 repeated header"),
    "psql": (
        " name | views | clicks\n------+-------+-------\n"
        + BODY.replace(",", " | ")
        + "(3 rows)\n",
        "1 footer line",
    ),
    "mysql": (
        "+---+---+\n|name|views|clicks|\n+---+---+\n|a|100|1|\n|b|200|2|\n|a|400|3|\n+---+---+\n",
        "2 comment or ruled lines",
    ),
}


@pytest.mark.parametrize("kind", LEFT_OUT)
def test_what_is_no_data_is_left_out_and_counted(tmp_path, kind):
    text, note = LEFT_OUT[kind]
    samples = read(tmp_path, text)
    assert (rows_of(samples), samples.names) == (ROWS, ["a", "b"])
    assert note in " ".join(samples.notes)


@pytest.mark.parametrize(
    "rows",
    [
        "1,a,100,1\n1,b,200,2\n1,Total,300,3\n2,a,400,3\n2,b,1,0\n2,Total,401,3\n",
        ",,701,6\n1,a,100,1\n1,b,200,2\n2,a,401,3\n",
        "1,a,100,1\n1,b,200,2\n2,a,401,3\nTotal,-,701,6\n",
    ],
)
def test_totals_are_found_in_columns_that_are_not_read(tmp_path, rows):
    assert read(tmp_path, "day," + HEADER + rows, COUNTS).trials.sum() == 701


@pytest.mark.parametrize(
    "name", ["Total Wine", "Total", "All", "#1", "# 1 deal", "Sum 41", "it's", "NA"]
)
def test_a_campaign_with_an_odd_name_is_data(tmp_path, name):
    samples = read(tmp_path, HEADER + BODY.replace("a,", f"{name},"))
    assert rows_of(samples) == [(name, 100, 1), ("b", 200, 2), (name, 400, 3)]
    assert len(samples.notes) == (name == "Total")
    assert read(tmp_path, HEADER + BODY.replace("a,", f"{name},"), COUNTS).trials.sum() == 700


def test_a_name_is_no_total_where_only_the_trials_add_up(tmp_path):
    assert "Total Wine" in read(tmp_path, HEADER + BODY + "Total Wine,700,50\n").names


@pytest.mark.parametrize("rows_above", [1, FIRST_ROWS])
def test_an_open_quote_swallows_no_rows(tmp_path, rows_above):
    with pytest.raises(UserError, match=f"line {rows_above + 2}: a quote is never closed"):
        read(tmp_path, "x,n\n" + "0,z\n" * rows_above + '1,"a\n2,b\n', {"value": "x"})


def test_a_kind_of_budget_is_no_total(tmp_path):
    text = "name,budget,views,clicks\n" + "a,Daily,100,1\nb,Total,100,2\n" * 3
    assert read(tmp_path, text).trials.sum() == 600


def test_a_blank_is_0_only_for_a_count_or_a_share(tmp_path):
    assert read(tmp_path, "views,clicks\n5,\n6,NULL\n7,--\n", COUNTS).values.tolist() == [0, 0]
    text = "views,clicks\n10,{}\n20,\n"
    assert read(tmp_path, text.format(0.5), COUNTS, rates=True).values.tolist() == [5, 0]
    assert read(tmp_path, text.format(120), COUNTS, rates=True).values.tolist() == [1200]
    assert read(tmp_path, text.format(3), {"value": "clicks"}).values.tolist() == [3]


@pytest.mark.parametrize(
    ("text", "value"),
    [("x;y\n1.234;0,5\n", 1234), ("x;y\n1.234;0.5\n", 1.234), ('x,y\n"1,234",3.00%\n', 1234)],
)
def test_another_column_settles_the_decimal_mark(tmp_path, text, value):
    assert read(tmp_path, text, {"value": "x"}).values.tolist() == [value]


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        *((name, "cp1252") for name in ("España", "£5 – Café", "Søren")),
        *(("Весна", each) for each in ("utf-8", "utf-16", "utf-16-le", "utf-16-be")),
    ],
)
def test_the_encoding_of_a_short_file_is_found(tmp_path, name, encoding):
    samples = read(tmp_path, f"{HEADER}{name},10,1\n".encode(encoding))
    assert samples.names == [name]
    assert any("--encoding" in note for note in samples.notes) == (encoding == "cp1252")


def test_another_code_page_is_asked_for(tmp_path):
    content, roles = "день;клики\n1;5\n".encode("cp1251"), {"value": "клики"}
    with pytest.raises(UserError, match="pass --encoding"):
        read(tmp_path, content, roles)
    assert read(tmp_path, content, roles, encoding="cp1251").values.tolist() == [5]
    with pytest.raises(UserError, match="unknown encoding"):
        read(tmp_path, content, roles, encoding="klingon")


@pytest.mark.parametrize("ends", [("\r\n", "\n", "\r\n"), ("\n", "\r\n", "\r"), ("\r",) * 3])
def test_mixed_line_ends(tmp_path, ends):
    text = "views,clicks,name{}100,1,a{}200,2,b{}400,3,a\n".format(*ends)
    assert rows_of(read(tmp_path, text)) == ROWS


@pytest.mark.parametrize("length", [140_000, 2_500_000])
def test_a_long_cell(tmp_path, length):
    text = "name,views,clicks,note\n" + BODY.replace("\n", f',"{"x" * length}\ny"\n', 1)
    assert rows_of(read(tmp_path, text)) == ROWS


def test_a_fault_keeps_its_line_among_lines_that_are_left_out(tmp_path):
    with pytest.raises(UserError, match="line 7: 'many'"):
        read(tmp_path, f"{HEADER}# note\n\n{BODY}b,9,many\n")


def test_the_first_rows_do_not_decide_for_the_others(tmp_path):
    text = "name;t;x\n" + "a;13.01.2025 10:00;1\n" * FIRST_ROWS + "b;14/01/25;1.234,5\n"
    samples = read(tmp_path, text, {"value": "x", "time": "t", "stream": "name"})
    assert (samples.names[samples.streams[-1]], samples.values[-1]) == ("b", 1234.5)
    assert samples.times[-1] - samples.times[0] == 14 * 3600


@pytest.mark.parametrize(
    "cell", ["2025011415", "202501141500", "2025-01-14 3:00:00 PM", " 2025-01-14T10:00:00-05:00"]
)
def test_hours_as_exports_write_them(tmp_path, cell):
    samples = read(tmp_path, f"x,t\n1,{cell}\n", {"value": "x", "time": "t"})
    assert samples.times.tolist() == [datetime(2025, 1, 14, 15, tzinfo=UTC).timestamp()]


def test_a_json_key_may_first_come_late_and_differ_only_in_case(tmp_path):
    text = '{"X": "a", "y": "b", "Y": "c"}\n' * 1500 + '{"x ": 5, "late": 7}\n'
    assert read(tmp_path, text, {"value": "late"}).values.tolist() == [7]


@pytest.mark.parametrize(
    ("text", "message"),
    [('{"x": 1,}\n{"x": "-inf"}\n', "row 2: '-inf'"), ('// log\n{"x": 1, "y": 2}\n', "text above")],
)
def test_a_fault_in_json_is_named(tmp_path, text, message):
    with pytest.raises(UserError, match=message):
        read(tmp_path, text, {"value": "x"})


@pytest.mark.parametrize("streams", [3, 300])
def test_streams_keep_the_order_of_time(tmp_path, streams):
    text = "name,t,x\n" + "".join(f"s{t % streams},{t},{t}\n" for t in reversed(range(900)))
    samples = read(tmp_path, text, {"value": "x", "time": "t", "stream": "name"})
    found = {name: samples.values[members].tolist() for name, members in samples.by_stream()}
    assert found == {f"s{n}": list(range(n, 900, streams)) for n in range(streams)}


def random_rows(random):
    """The rows as written, and those that they mean, in the order of time."""
    form = random.choice(["%Y-%m-%d", "%m-%d-%Y", "%m/%d/%y %H:%M", "%Y-%m-%dT%H:%M:%SZ", "%Y%m%d"])
    dress = [int, str, "{:,}".format, "${:,.2f}".format][random.integers(4)]
    written, meant = [], {}
    for day in random.permutation(40).tolist():
        moment = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(day)
        name = str(random.choice(["007", "7", "Total Wine", 'a "b", c', "größer", "2025-01-01"]))
        views, clicks = int(random.integers(5000, 90_000)), int(random.integers(3000))
        row = {"day": moment.strftime(form), "name": name, "views": dress(views), "cost": "0.5"}
        row["clicks"], fate = dress(clicks), random.integers(10)
        if fate == 0:
            row["clicks"], clicks = None, 0
        elif fate == 1:
            row[str(random.choice(["day", "name", "views"]))] = None
        elif fate == 2:
            row["clicks"] = None if dress is int else "--"
            row["views"] = None if dress is int else row["views"]
        if fate not in (1, 2):
            meant[moment.timestamp()] = (name, views, clicks)
        written.append(row)
    total = {"day": None, "name": "Total", "views": dress(10**6), "cost": "9.5", "clicks": dress(9)}
    return [*written, total], dict(sorted(meant.items()))


def write_in_each_format(rows, folder):
    with (folder / "t.csv").open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    sparse = ({key: cell for key, cell in row.items() if cell is not None} for row in rows)
    (folder / "t.jsonl").write_text("\n".join(map(json.dumps, sparse)))
    table = duckdb.sql("SELECT unnest($1, recursive := true)", params=[rows])
    table.write_parquet(str(folder / "t.parquet"))
    return [folder / f"t.{suffix}" for suffix in ("csv", "jsonl", "parquet")]


@pytest.mark.parametrize("seed", range(6))
def test_the_same_rows_give_the_same_answer_in_every_format(tmp_path, seed):
    written, meant = random_rows(np.random.default_rng(seed))
    (folder := tmp_path / "name=all" / "c1=x").mkdir(parents=True)
    reading, notes = Reading(BY_NAME | {"time": "day"}, {}, date_order="mdy"), set()
    for path in write_in_each_format(written, folder):
        samples = read_samples(path, path.name, reading)
        assert (samples.times.tolist(), rows_of(samples)) == (list(meant), list(meant.values()))
        notes.add(tuple(samples.notes))
    assert len(notes) == 1
