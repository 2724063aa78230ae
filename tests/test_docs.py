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
from driftarm.lab.scenario import Scenario
from driftarm.service import limits
from driftarm.service.config import read_config
from driftarm.service.engine.definition import Definition
from driftarm.service.settings import Settings
from tests.engine.rig import Rig
from tests.harness import ROOT
from tests.schemas import FOLDER, SCHEMAS


def page(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def blocks(name, language):
    return re.findall(rf"```{language}\n(.*?)```", page(name), re.DOTALL)


def run(language, code):
    tools = f'PATH="{Path(sys.executable).parent}:$PATH"\n'
    command = ["bash", "-ec", tools + code] if language == "sh" else [sys.executable, "-c", code]
    subprocess.run(command, check=True, timeout=120)


@pytest.mark.parametrize("module", ["detectors.glr", "detectors.spec", "policies.policy"])
def test_docstrings(module):
    failed, attempted = doctest.testmod(import_module(f"driftarm.{module}"))
    assert attempted > failed == 0


def test_the_python_scenario_and_config_examples(tmp_path):
    run("python", *blocks("algorithms", "python"))
    assert Scenario.model_validate_json(*blocks("algorithms", "json")).arms == 2
    (tmp_path / "c.toml").write_text(*blocks("config", "toml"))
    assert len(read_config(tmp_path / "c.toml")) == 3


def test_the_event_examples_are_accepted():
    rig = Rig(experiment="home", arms=["a", "b"])
    rig.send({"type": "configure", "experiment": "ads", "arms": ["a"], "reward_window": "1h"})
    rig.send(*(event.encode() for event in re.findall(r"`(\{.*?\})`", page("events"))))
    assert (sum(rig.engine.accepted.values()), rig.all("reject")) == (11, [])


def test_the_draws_test_vectors():
    chooser = Chooser(Allocation("e", 1, "a", {"a": 0.6, "b": 0.3, "c": 0.1}, "s", 0.2, None, 0))
    rows = [
        [cell.strip() for cell in row.split("|")]
        for row in re.findall(r"\| (r\d.*) \|", page("draw"))
    ]
    assert len(rows) == 10
    for id, unit, eligible, *expected in rows:
        choice = chooser.draw(id, unit or None, eligible.split() or None, 0)
        assert [choice.arm, f"{choice.propensity:.4f}", str(choice.holdout).lower()] == expected


def test_every_limit_option_and_key_is_documented():
    sizes = [value for name, value in vars(limits).items() if name.isupper() and type(value) is int]
    assert [size for size in sizes if f" {size:,} |" not in page("operations")] == []
    options = [f"`--{name.replace('_', '-')}`" for name in Settings.model_fields]
    assert [option for option in options if option not in page("operations")] == []
    assert [key for key in Definition.model_fields if f"| `{key}` |" not in page("config")] == []


def test_the_schemas_are_current():
    written = {file.stem: json.loads(file.read_text()) for file in FOLDER.iterdir()}
    assert written == json.loads(json.dumps(SCHEMAS)), "run `make schemas`"
