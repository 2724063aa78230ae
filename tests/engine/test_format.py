"""State that was once stored keeps opening. Each file in formats/ was written by `write_sample`
at that format, and is never written again."""

import base64
import json
from pathlib import Path

import pytest

from driftarm.service.state.journal import FORMAT, Journal
from tests.engine.rig import batch
from tests.engine.test_determinism import saved_state

FOLDER = Path(__file__).with_name("formats")


def totals(journal):
    journal.engine.finish()
    return {name: journal.engine.status(name).totals() for name in journal.engine.experiments}


def write_sample():
    stored = saved_state()
    encoded = {key: base64.b64encode(value).decode() for key, value in stored.items()}
    sample = {"totals": totals(Journal(stored, "memory")), "stored": encoded}
    (FOLDER / f"{FORMAT}.json").write_text(json.dumps(sample, indent=1) + "\n")


@pytest.mark.parametrize("version", range(1, FORMAT + 1))
def test_stored_state_opens_whole(version):
    sample = json.loads((FOLDER / f"{version}.json").read_text())
    journal = Journal({k: base64.b64decode(v) for k, v in sample["stored"].items()}, "the sample")
    assert totals(journal) == sample["totals"]
    journal.process(batch([{"experiment": "watch", "arm": "new", "reward": 1}]))
    assert totals(journal)["watch"]["new"] == {"trials": 1, "reward": 1}
