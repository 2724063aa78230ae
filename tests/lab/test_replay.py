import numpy as np
import pytest

from tests.harness import driftarm, json_lines


def test_replay_prints_records_then_totals_and_names_the_lines_of_rejects():
    events = """\ufeff{"type":"configure","experiment":"home","arms":["a"],"reward_window":"1h"}\r
{"type":"choose","experiment":"home","id":"r1"}

oops
{"type":"choose","experiment":"home","id":"r2"}
{"experiment":"home","choice":"r1","reward":1}"""
    result = driftarm("replay", "-", input=events)
    records = json_lines(result.stdout)
    assert result.stderr == "Rejected 1 event as malformed.\n"
    types = ["allocation", "choice", "reject", "choice", "allocation", "summary"]
    assert [record["type"] for record in records] == types
    assert records[2]["source"] == {"line": 4}
    assert records[-1]["arms"] == {"a": {"trials": 2, "reward": 1}}


def summary_of(tmp_path, header, rows, *options):
    (file := tmp_path / "test.csv").write_text("\n".join([header, *rows]))
    result = driftarm("replay", file, *options)
    assert (result.returncode, result.stderr) == (0, "")
    return json_lines(result.stdout)[-1]


def test_an_exported_test_gives_the_plain_difference_per_user(tmp_path):
    random = np.random.default_rng(0)
    users, orders = random.integers(1000, size=5000), random.poisson(0.2, 5000) * 25
    users[0] = 0
    rows = [
        f"{1.7e9 + 60 * n};{('old', 'new')[user % 2]};u{user};{int(order > 0)};{order or ''}"
        for n, (user, order) in enumerate(zip(users, orders, strict=True))
    ]
    summary = summary_of(tmp_path, "Timestamp;Arm;User ID;Reward;Sales", rows, "--metric", "sales")
    for metric, values in (("reward", orders > 0), ("sales", orders)):
        old, new = (values[users % 2 == n].sum() / len({*users[users % 2 == n]}) for n in (0, 1))
        assert summary["results"][metric]["new"]["difference"] == pytest.approx(new - old)


def test_an_exported_ramp_is_compared_day_by_day(tmp_path):
    days = [(9000, 1000, 0.02)] * 10 + [(1000, 9000, 0.04)] * 10
    rows = [
        f"2026-03-{day:02},{arm},{trials},{trials * rate:.0f}"
        for day, (*shares, rate) in enumerate(days, 1)
        for arm, trials in zip("ab", shares, strict=True)
    ]
    summary = summary_of(tmp_path, "ts,arm,trials,reward", rows, "--control", "b")
    assert summary["results"]["reward"]["a"]["difference"] == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("case", ["no times", "a small ramp", "an arm for each request"])
def test_an_exported_a_a_test_shows_no_difference(tmp_path, case):
    random, count = np.random.default_rng(0), 40_000
    users, is_late = random.integers(1500, size=count), np.arange(count) >= count / 2
    draws = random.random(1500)[users] if case == "a small ramp" else random.random(count)
    late_share = {"no times": 0.5, "a small ramp": 0.15}.get(case, 0.1)
    arms = np.where(draws < np.where(is_late, late_share, 0.1), "new", "control")
    rewards = random.random(count) < 0.2 * (1 + is_late)
    rows = map(
        "{},{},{},{:d}".format, range(10**9, 2 * 10**9), users, arms, rewards.tolist(), strict=False
    )
    header = "row,who,arm,reward" if case == "no times" else "ts,user,arm,reward"
    effect = summary_of(tmp_path, header, rows)["results"]["reward"]["new"]
    assert (effect["conclusion"], abs(effect["relative"]) < 0.06) == ("undecided", True)


def test_a_unit_of_measure_is_no_user_and_a_guardrail_should_not_rise(tmp_path):
    rows = [f"{'ab'[n % 2]},ms,{100 + n % 7},{n % 4 == 1}" for n in range(2000)]
    results = summary_of(tmp_path, "arm,unit,reward,errors", rows, "--guardrail", "errors")[
        "results"
    ]
    assert results["reward"]["b"]["mean"] == pytest.approx(103, abs=0.1)
    assert results["errors"]["b"]["conclusion"] == "worse"
