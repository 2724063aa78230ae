"""Outcomes, their export, and its replay."""

import csv
import json
import random

import msgspec
import pytest

from driftarm.lab.replay import replay
from driftarm.lab.tables.events import fit_definition
from driftarm.lab.tables.outcomes import Export, write_outcomes
from tests.engine.rig import T0, Rig, click, shown
from tests.harness import assert_clear_failure, driftarm, json_lines

METRICS = {"revenue": {}, "id": {"combine": "max"}}
ARMS = ["old", "=new()", " 'c' "]


def export(rig, file):
    records = [json.dumps(record).encode() for record in rig.all("outcome")]
    return write_outcomes(records, rig.status.control, file)


def test_a_trial_is_published_when_it_closes_and_again_when_it_is_corrected():
    rig = Rig(arms=["a", "b"], reward_window=10, outcomes=True, metrics=METRICS)
    rig.clock = T0
    rig.send(shown("r1", 0) | {"unit": "ada", "propensity": 0.25, "holdout": True})
    assert rig.send({"unit": "ada", "metric": "revenue", "reward": 40}) == []
    rig.idle(30)
    rig.send(click("r1", 5), click("r1", 5))
    rig.idle(4000)
    rig.send({"unit": "ada", "metric": "revenue", "reward": 30})
    first, corrected, after_it_is_forgotten = rig.all("outcome")
    assert first == {
        "type": "outcome",
        "experiment": "e",
        "sequence": 0,
        "number": 0,
        "id": "r1",
        "unit": "ada",
        "arm": "a",
        "propensity": 0.25,
        "holdout": True,
        "ts": T0,
        "served": True,
        "trials": 1,
        "reward": 0,
        "metrics": {"revenue": 40, "id": 0},
        "compared": True,
        "split": None,
    }
    assert corrected == first | {"sequence": 1, "reward": 1}
    wanted = {"number": 1, "unit": "ada", "arm": "a", "trials": 0, "metrics": {"revenue": 30}}
    assert wanted.items() <= after_it_is_forgotten.items()


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("window", [60, None])
@pytest.mark.parametrize("has_split", [True, False])
def test_a_replayed_export_has_the_same_totals_and_results(tmp_path, suffix, window, has_split):
    splits = [dict(zip(ARMS, each, strict=True)) for each in ((0.8, 0.1, 0.1), (0.4, 0.3, 0.3))]
    keys = {"reward_window": window, "split": splits[0] if has_split else None, "holdout": 0.1}
    rig = Rig(arms=ARMS, control=ARMS[1], outcomes=True, metrics=METRICS, **keys)
    coin = random.Random(0)
    for id in range(3000):
        if id == 1500 and has_split:
            rig.send({"type": "configure", "split": splits[1]})
        unit, eligible = f"-{coin.randrange(500)}", None if id % 10 else ARMS[:2]
        ask = {"type": "choose", "id": id, "unit": unit, "eligible": eligible, "ts": T0 + 5 * id}
        [choice] = (each for each in rig.send(ask) if each["type"] == "choice")
        trial = {"choice": id} if window else {"arm": choice["arm"], "id": id}
        rig.send(trial | {"reward": coin.random() < 0.2})
        if coin.random() < 0.1 and id > 1000:
            buyer = f"-{coin.randrange(500)}"
            rig.send({"unit": buyer, "metric": "revenue", "reward": coin.expovariate(0.1)})
            rig.send({"choice": id, "metric": "id", "reward": coin.randrange(9)})
    rig.finish()
    file = tmp_path / f"outcomes{suffix}"
    assert export(rig, file).missing == 0
    table, given = Export.open(file), rig.engine.experiments["e"].learner.declared
    definition = fit_definition(given, table.arms, table.metrics, table.control, [], False)
    *records, [summary] = replay(table.steps("e"), {"e": definition})
    assert [r for each in records for r in each if hasattr(r, "cause")] == []
    assert summary["arms"] == rig.status.totals()
    assert summary["lift"].difference == pytest.approx(rig.status.lift.difference)
    for metric, by_arm in rig.status.results().items():
        for arm, effect in by_arm.items():
            again = summary["results"][metric][arm]
            assert again.difference == pytest.approx(effect.difference)
            assert again.interval == pytest.approx(effect.interval, rel=0.03)


def test_metrics_that_come_later_and_visits_with_no_main_reward_replay_too(tmp_path):
    rig = Rig(arms=["a", "-b"], policy="uniform", outcomes=True, metrics={"Rev": {}})
    for id in range(400):
        if id == 200:
            rig.send({"type": "configure", "metrics": {"Rev": {}, "rev": {}}})
        rig.send(shown(id, id, ("a", "-b")[id % 2]))
        rig.send(*({"choice": id, "metric": m, "reward": id % 4} for m in ("Rev", "rev")))
    rig.finish()
    export(rig, file := tmp_path / "out.csv")
    header, *rows = file.read_text().splitlines()
    saved_again = [f"\ufeff{header},comment", *(f"{row},fine" for row in rows), "," * 15]
    file.write_text("\r\n".join(saved_again))
    results = json_lines(driftarm("replay", file).stdout)[-1]["results"]
    assert {m: each["-b"]["difference"] for m, each in results.items()} == pytest.approx(
        {"reward": None, "Rev": 1, "rev": 1}
    )
    file.write_text("\n".join([header, *rows]).replace(",", ";"))
    assert_clear_failure(driftarm("replay", file), "replay the original")


def test_users_text_stays_text_in_a_spreadsheet(tmp_path):
    texts = ["=1+1", "+a", "-b", "@c", "\td", "'e", 'f,"\ng']
    rig = Rig(arms=ARMS, outcomes=True, metrics={"=m": {}})
    rig.send(shown(0, 0, ARMS[1]), {"choice": 0, "metric": "=m", "reward": -2})
    rig.send(*({"arm": ARMS[1], "id": text, "unit": text, "reward": 0} for text in texts))
    rig.finish()
    export(rig, tmp_path / "out.csv")
    with (tmp_path / "out.csv").open(newline="") as file:
        *rows, last = csv.DictReader(file)
    assert [row["id"] for row in rows] == [f"'{text}" for text in texts[:-1]] + texts[-1:]
    assert {row["arm"] for row in rows} == {"'=new()"}
    assert (rows[0]["unit"], last["metric:=m"]) == ("'=1+1", "-2.0")


def test_an_export_leaves_out_a_deleted_namesake_and_counts_what_is_missing(tmp_path):
    (rig := Rig(arms=["a"], outcomes=True)).send(*[{"arm": "a", "reward": 1}] * 5)
    rig.send({"type": "delete"}, {"type": "configure", "arms": ["b"], "outcomes": True})
    rig.send(*[{"arm": "b", "reward": 2, "trials": 10}] * 3)
    file = tmp_path / "out.csv"
    assert export(rig, file) == (3, 0)
    summary = json_lines(driftarm("replay", file).stdout)[-1]
    assert summary["arms"] == {"b": {"trials": 30, "reward": 6}}
    assert write_outcomes([msgspec.json.encode(rig.all("outcome")[-1])], None, file) == (1, 2)
    assert write_outcomes([], None, tmp_path / "none.parquet") == (0, 0)


def test_replay_does_not_pass_off_arms_that_it_drew_as_the_logs():
    events = [{"type": "configure", "arms": ["a", "b"], "reward_window": 9}, click(1, 0)]
    for served, is_simulated in (
        ({"type": "choose", "id": 1, "ts": T0}, True),
        (shown(1, 0), False),
    ):
        lines = "\n".join(json.dumps({"experiment": "e"} | each) for each in [*events, served])
        result = driftarm("replay", "-", input=lines)
        assert json_lines(result.stdout)[-1].get("simulated", False) == is_simulated
        assert ("not the log's" in result.stderr) == is_simulated
