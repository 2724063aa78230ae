"""The demo on the oldest libraries that are allowed, and on the newest Python. `make versions`."""

import os
import re
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from tests.harness import ROOT

pytestmark = pytest.mark.versions


def newest_python():
    found = [shutil.which(f"python3.{minor}") for minor in range(11, 30)]
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    versions = {}
    for python in filter(None, [sys.executable, *found, *pyenv.glob("versions/3.*/bin/python")]):
        said = subprocess.run([python, "--version"], capture_output=True, text=True).stdout
        if release := re.fullmatch(r"Python (\d+)\.(\d+)\.(\d+)\s*", said):
            versions[python] = tuple(map(int, release.groups()))
    return max(versions, key=versions.get)


def install_and_run(python, pins, folder, services):
    subprocess.run([python, "-m", "venv", folder / "env"], check=True)
    tools = folder / "env/bin"
    skip = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build")
    source = shutil.copytree(ROOT, folder / "source", ignore=skip)
    subprocess.run([tools / "pip", "install", "-q", source, *pins], check=True)
    subprocess.run([tools / "python", "--version"], check=True)
    story = subprocess.check_output(
        [tools / "driftarm", "demo"], cwd=folder, text=True, timeout=600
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
    (folder / "log.csv").write_text("time,click\n" + "".join(rows))
    detect = ["detect", "log.csv", "--column", "click", "--time", "time", "--plot", "log.png"]
    assert b"1700000501" in subprocess.check_output([tools / "driftarm", *detect], cwd=folder)
    for command in ([], ["serve"], ["detect"]):
        subprocess.run([tools / "driftarm", *command, "--help"], check=True, capture_output=True)


def test_the_lower_bounds(tmp_path, services):
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    pins = ["==".join(re.match(r"(.+)>=([\d.]+)", need).groups()) for need in needs]
    install_and_run(sys.executable, pins, tmp_path, services)


def test_the_newest_python_with_the_newest_libraries(tmp_path, services):
    install_and_run(newest_python(), [], tmp_path, services)
