"""The docs' examples run, and their facts agree with the code."""

import doctest
import json
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import pytest

from driftarm.client import Allocation, Chooser
from driftarm.lab.simulation.scenario import Scenario
from driftarm.service import limits
from driftarm.service.config import read_config
from driftarm.service.engine.definition import Definition
from driftarm.service.settings import Settings
from tests.engine.rig import Rig
from tests.harness import ROOT, free_port
from tests.schemas import FOLDER, SCHEMAS


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def run(language, code, **options):
    tools = f'PATH="{Path(sys.executable).parent}:$PATH"\n'
    command = ["bash", "-ec", tools + code] if language == "sh" else [sys.executable, "-c", code]
    return subprocess.check_output(command, text=True, timeout=120, **options)


@pytest.mark.parametrize(
    "module",
    [
        "detectors.bglr",
        "detectors.gaussian",
        "detectors.poisson",
        "detectors.spec",
        "policies.policy",
    ],
)
def test_docstrings(module):
    failed, attempted = doctest.testmod(import_module(f"driftarm.{module}"))
    assert attempted > failed == 0


def test_the_python_scenario_and_config_examples(tmp_path):
    run("python", *blocks("algorithms", "python"))
    assert Scenario.model_validate_json(*blocks("algorithms", "json")).arms == 2
    (tmp_path / "c.toml").write_text(*blocks("config", "toml"))
    assert len(read_config(tmp_path / "c.toml")) == 3
    (tmp_path / "c.toml").write_text(*blocks("results", "toml"))
    assert read_config(tmp_path / "c.toml")["checkout"].guardrails == ["errors"]


def test_the_readmes_service(tmp_path):
    port, code = free_port(), blocks("../README", "sh")[1]
    setting = f"export DRIFTARM_PORT={port}; trap 'kill $!; wait' EXIT\n"
    printed = run("sh", setting + code.replace(":8000", f":{port}"), cwd=tmp_path)
    assert all(part in printed for part in ('"type":"choice"', '"accepted":1', '"waiting":1'))


def test_the_commands_on_files(tmp_path):
    clicks = {day: 500 if day < 21 else 350 for day in range(1, 31)}
    rows = (f"2026-09-{day:02},spring,25000,{n},{n / 250}%\n" for day, n in clicks.items())
    (tmp_path / "daily.csv").write_text("day,campaign,impressions,clicks,ctr\n" + "".join(rows))
    rows = (f"{1.7e9 + n},spring,{int(n > 500)}\n" for n in range(600))
    (tmp_path / "log.csv").write_text("timestamp,campaign,click\n" + "".join(rows))
    (tmp_path / "experiments.toml").write_text(*blocks("config", "toml"))
    (tmp_path / "events.jsonl").write_text('{"experiment": "home", "arm": "a", "reward": 1}')
    detected, replayed = (run("sh", code, cwd=tmp_path) for code in blocks("files", "sh"))
    assert " ".join(detected.split()).count(" ".join(blocks("files", "text")[0].split())) == 2
    assert '"a":{"trials":1,"reward":1}' in replayed
    assert '"type":"alert"' in replayed
    [in_readme] = re.findall(r"`(driftarm detect .*?)`", page("../README"))
    assert "spring" in run("sh", in_readme, cwd=tmp_path)
    assert "sw-klucb" in run("sh", *blocks("algorithms", "sh"), cwd=tmp_path)
    assert {picture.name for picture in tmp_path.glob("*.png")} == {"changes.png", "regret.png"}


def test_every_link_leads_somewhere():
    for file in [*ROOT.glob("*.md"), *(ROOT / "docs").glob("*.md")]:
        for target, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", file.read_text()):
            linked = file.parent / target if target else file
            assert linked.exists(), f"{file.name}: {target}"
            titles = re.findall(r"^#+ (.*)", linked.read_text(), re.MULTILINE) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]
            assert anchor in anchors, f"{file.name}: {target}#{anchor}"


def test_the_walk_through_the_code_names_what_is_there():
    places = re.findall(r"`([\w.]+)`\s+\(`([\w/]+\.py)`\)", page("code"))
    assert len(places) >= 14
    for name, file in places:
        assert f"def {name.rpartition('.')[2]}(" in (ROOT / file).read_text(), name


def test_the_event_examples_are_accepted():
    rig = Rig(experiment="home", arms=["a", "b"])
    rig.send({"type": "configure", "experiment": "ads", "arms": ["a"], "reward_window": "1h"})
    rig.send({"type": "configure", "experiment": "ads", "metrics": {"revenue": {}}})
    rig.send({"type": "configure", "experiment": "api", "mode": "monitor"})
    rig.send(*(event.encode() for event in re.findall(r"`(\{.*?\})`", page("events"))))
    assert (sum(rig.engine.accepted.values()), rig.all("reject")) == (18, [])


@pytest.mark.parametrize(("table", "ranking", "count"), [(0, None, 10), (1, ["a", "c", "b"], 6)])
def test_the_draws_test_vectors(table, ranking, count):
    weights = {"a": 0.6, "b": 0.3, "c": 0.1}
    chooser = Chooser(Allocation("e", 1, "a", weights, "s", 0.2, None, 0, ranking))
    text = page("draw").split("With the ranking")[table]
    rows = [[cell.strip() for cell in row.split("|")] for row in re.findall(r"\| (r\d.*) \|", text)]
    assert len(rows) == count
    for id, unit, eligible, *expected in rows:
        choice = chooser.draw(id, unit or None, eligible.split() or None, 0)
        assert [choice.arm, f"{choice.propensity:.4f}", str(choice.holdout).lower()] == expected


def test_the_ramps_test_vectors():
    ramp = json.loads(*re.findall(r"`(\[\[.*\]\])`", page("draw")))
    weights = {"a": 0.4, "b": 0.5, "c": 0.1}
    chooser = Chooser(Allocation("e", 1, "", weights, "s", 0, None, 0, None, ramp))
    rows = re.findall(r"\| (u\d+) \| ([a-c ]*)\| ([a-c]) \|", page("draw"))
    assert len(rows) == 6
    for unit, eligible, arm in rows:
        assert chooser.draw("r", unit, eligible.split() or None, 0).arm == arm


def test_every_limit_option_and_key_is_documented():
    sizes = [value for name, value in vars(limits).items() if name.isupper() and type(value) is int]
    assert [size for size in sizes if f" {size:,} |" not in page("operations")] == []
    options = [f"`--{name.replace('_', '-')}`" for name in Settings.model_fields]
    assert [option for option in options if option not in page("operations")] == []
    assert [key for key in Definition.model_fields if f"| `{key}` |" not in page("config")] == []


def test_the_schemas_are_current():
    written = {file.stem: json.loads(file.read_text()) for file in FOLDER.iterdir()}
    assert written == json.loads(json.dumps(SCHEMAS)), "run `make schemas`"
