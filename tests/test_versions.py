"""The demo on the newest libraries that are allowed. `make versions`."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.harness import ROOT

pytestmark = pytest.mark.versions


def test_the_newest_libraries(tmp_path, services):
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "env"], check=True)
    tools = tmp_path / "env/bin"
    skip = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=skip)
    subprocess.run([tools / "pip", "install", "-q", source], check=True)
    subprocess.run([tools / "python", "--version"], check=True)
    story = subprocess.check_output(
        [tools / "driftarm", "demo"], cwd=tmp_path, text=True, timeout=600
    )
    assert "ALERT  blue went down" in story
    assert int(re.search(r"clicks won \(\+(\d+)%", story)[1]) > 30

    # The demo leaves out the metrics, and the libraries that read files and draw.
    config = "[experiments.e]\narms = [1]"
    server = services.start(command=[tools / "driftarm"], config=config).ready()
    server.send({"experiment": "e", "arm": 1, "reward": 1})
    assert server.metric("driftarm_trials_total") == 1
    server.stop()
    rows = (f"{1.7e9 + n},{int(n > 500)}\n" for n in range(600))
    (tmp_path / "log.csv").write_text("time,click\n" + "".join(rows))
    detect = ["detect", "log.csv", "--column", "click", "--time", "time", "--plot", "log.png"]
    assert b"1700000501" in subprocess.check_output([tools / "driftarm", *detect], cwd=tmp_path)
    for command in ([], ["serve"], ["detect"]):
        subprocess.run([tools / "driftarm", *command, "--help"], check=True, capture_output=True)
