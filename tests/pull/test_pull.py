"""What a monitor gets from a real Prometheus."""

import json

import httpx
import pytest

from driftarm.service.errors import UserError
from driftarm.service.pull.durations import default_step
from driftarm.service.pull.prometheus import Query
from tests.harness import assert_clear_failure, driftarm

ERRORS, REQUESTS = (f"increase({name}_total[10m])" for name in ("errors", "requests"))


def totals(service, name):
    return {arm: (each["trials"], each["reward"]) for arm, each in service.totals(name).items()}


def alerts(service, name):
    records = service.http.get("/v1/alerts", params={"experiment": name}).json()
    ended = {record["alert"] for record in records if record["type"] == "resolved"}
    return [(r["arm"], r["id"] in ended) for r in records if r["type"] == "alert"]


def test_three_options_define_a_monitor_and_load_two_weeks(prometheus, service):
    arguments = ["--prometheus", prometheus.url, "--query", "2.5", "--experiment", "plain/one"]
    result = driftarm("pull", *arguments, "--url", service.url, "--once")
    assert result.returncode == 0, result.stderr
    assert "Sent 20,161 samples of 1 stream" in result.stderr
    assert totals(service, "plain/one") == {"value": (20_161, 2.5 * 20_161)}
    [change] = service.http.get("/v1/history/plain/one").json()
    assert (change["by"], change["note"]) == ("driftarm pull", "--query 2.5")


def test_the_past_gives_a_baseline_and_a_later_run_finds_the_break(pull, service):
    said = pull(ERRORS, trials=REQUESTS, history="4d", before=6 * 300)
    assert "Sent 3,459 samples of 3 streams" in said
    assert alerts(service, pull.name) == [("region=eu,service=api", True)]
    pull(ERRORS, trials=REQUESTS, before=4 * 300)
    assert alerts(service, pull.name)[1:] == [("region=us,service=api", False)]


def test_the_past_is_marked_and_in_order_and_one_repeat_ends_it(pull, service, proxy):
    between = proxy(service.url)
    pull(ERRORS, history="4d", url=between.url)
    lines = [line for seen in between.seen for line in seen.splitlines() if '"sample"' in line]
    *past, last = map(json.loads, lines)
    assert len(past) == 3 * (4 * 288 + 1)
    assert all(sample["backfill"] and sample["ts"] % 300 == 0 for sample in past)
    assert [sample["ts"] for sample in past] == sorted(sample["ts"] for sample in past)
    assert (last["ts"], last.get("backfill")) == (past[-1]["ts"], None)


def test_runs_that_overlap_count_what_one_run_does(pull, service, prometheus):
    pull(ERRORS, history="2h", experiment="whole")
    pull(ERRORS, history="1h", before=3600)
    # As if a run had been killed after one stream of a step.
    eu, ts = "region=eu,service=api", prometheus.began - 3300
    answer = httpx.get(f"{prometheus.url}/api/v1/query", params={"query": ERRORS, "time": ts})
    [value] = (
        s["value"][1] for s in answer.json()["data"]["result"] if "eu" in s["metric"].values()
    )
    service.send(
        {"type": "sample", "experiment": pull.name, "arm": eu, "ts": ts, "reward": float(value)}
    )
    pull(ERRORS, history="0")
    pull(ERRORS, history="1d")
    assert totals(service, pull.name) == totals(service, "whole")


def test_values_that_are_no_numbers_gaps_and_late_series(pull, service):
    pull("last_over_time(odd[1m])")
    expected = {"kind=nan": (2, -1.5), "kind=gap": (2, 3), "kind=late": (1, 7)}
    assert totals(service, pull.name) == expected


def test_the_trials_decide_which_streams_and_steps_there_are(pull, service):
    said = pull("last_over_time(failed[1m])", trials="last_over_time(orders[1m])")
    expected = {"shop=a": (30.5, 4.5), "shop=closed": (0, 0), "shop=flawless": (10, 0)}
    assert totals(service, pull.name) == expected
    assert "--trials has no series for 1 stream of --query, such as shop=stray" in said


@pytest.mark.parametrize(
    ("query", "options", "words"),
    [
        (ERRORS, {"trials": REQUESTS}, None),
        (ERRORS, {"step": "5m"}, "range of 600 s is longer than the --step of 300 s"),
        (f"{ERRORS} / {REQUESTS}", {}, "Give the divisor as --trials"),
        (REQUESTS, {"trials": ERRORS}, "--query is above --trials"),
        ("misspelt", {"trials": REQUESTS}, "--query gives no series where --trials does"),
        ("time()", {"step": "5m"}, "--query may be giving a counter"),
    ],
    ids=lambda _: "",
)
def test_a_doubtful_query_counts_with_one_warning(pull, service, query, options, words):
    lines = pull(query, **{"step": "10m"} | options).splitlines()
    assert [words in line for line in lines if "Warning" in line] == [True] * bool(words)
    assert service.trials(pull.name) > 0


@pytest.mark.parametrize(
    ("query", "step"),
    [
        ('queue{shard=~"[0-9]"}', 60),
        ("rate(x[1m30s])", 90),
        ("rate(x[2m]) / avg_over_time(y[1d:5m])", 120),
        ("rate(x[1h])", 300),
    ],
)
def test_the_default_step_is_the_querys_range(query, step):
    assert default_step(Query("--query", query)) == step


def test_another_query_on_the_same_monitor_is_warned_of(pull):
    pull("1")
    assert "has had samples only of other streams" in pull(ERRORS)


@pytest.mark.parametrize(
    ("query", "options", "words"),
    [
        ("sum(odd", {}, "Prometheus refuses --query: .*unclosed left parenthesis"),
        ("1", {"trials": "odd[5m]"}, "Prometheus refuses --trials: .*range vector"),
        ("count_over_time(ticking[1d] offset -1d)", {}, "refuses --query: .*too many samples"),
        ("errors_total", {}, r"gives a counter.*increase\(COUNTER\[300s\]\)"),
        (ERRORS, {"trials": "sum(requests_total)"}, "--trials gives a counter"),
        (ERRORS, {"trials": f"sum({REQUESTS})"}, "do not match: .*service=api.*gives value"),
        ('{__name__=~"odd|twin"}', {}, "two series for the stream kind=late.*label_replace"),
        ("increase(errors_total[1m])", {}, "--query gives no series.*two scrapes"),
        ("1", {"step": "0"}, "--step must be at least 1s"),
        ("1", {"history": "14"}, "--history takes a time such as"),
        ("1", {"experiment": "x" * 129}, "cannot define the monitor: .*128 characters"),
    ],
    ids=lambda _: "",
)
def test_a_mistake_is_named_and_defines_nothing(pull, service, query, options, words):
    with pytest.raises(UserError, match=words):
        pull(query, **options)
    assert service.totals(pull.name) is None


@pytest.mark.parametrize(
    ("definition", "words"),
    [
        ({"arms": ["a"]}, "is a bandit"),
        ({"mode": "monitor", "reward_window": "1m"}, "has a `reward_window`"),
    ],
)
def test_an_experiment_that_takes_no_samples_is_left_alone(pull, service, definition, words):
    service.send({"type": "configure", "experiment": pull.name, **definition})
    with pytest.raises(UserError, match=words):
        pull("1")
    assert len(service.http.get(f"/v1/history/{pull.name}").json()) == 1


@pytest.mark.parametrize("driver", ["embedded", "kafka"])
def test_all_is_counted_at_the_end_and_rejects_are_told(driver, request, prometheus):
    if driver == "kafka":
        server = request.getfixturevalue("kafka").worker(partitions=1).ready()
    else:
        server = request.getfixturevalue("service")
    arguments = ["pull", "--prometheus", prometheus.url, "--url", server.url, "--once"]
    arguments += ["--history", "1d", "--query"]
    assert driftarm(*arguments, "3", "--experiment", "new").returncode == 0
    assert totals(server, "new") == {"value": (1441, 3 * 1441)}
    server.send({"type": "configure", "experiment": "share", "mode": "monitor", "range": [0, 1]})
    result = driftarm(*arguments, "3", "--experiment", "share")
    assert_clear_failure(
        result, "the service has rejected at least 1,", "reward 3 is out of range [0, 1]"
    )
