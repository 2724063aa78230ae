import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.harness import ROOT


@pytest.mark.versions
def test_the_dockerfiles_steps_give_a_service_that_compiles_nothing_at_its_first_start(
    services, tmp_path
):
    """There may be no Docker engine, so its steps run in a folder, without the change of user."""
    home = tmp_path / "image"
    text = (ROOT / "Dockerfile").read_text().replace("/opt/driftarm", str(home))
    (home / "source").mkdir(parents=True)
    for name in re.findall(r"^!(.+)", (ROOT / ".dockerignore").read_text(), re.MULTILINE):
        if (ROOT / name).is_dir():
            shutil.copytree(
                ROOT / name, home / "source" / name, ignore=shutil.ignore_patterns("__pycache__")
            )
        else:
            shutil.copy(ROOT / name, home / "source")
    path = os.path.dirname(os.path.realpath(sys.executable)) + os.pathsep + os.defpath
    pairs = " ".join(re.findall(r"^ENV (.+)", text, re.MULTILINE)).replace("$PATH", path)
    env = dict(pair.split("=", 1) for pair in pairs.split())
    for step in re.findall(r"^RUN (.+)", text.partition("USER 10001")[2], re.MULTILINE):
        subprocess.run(step, shell=True, check=True, cwd=home, env=os.environ | env)

    assert (home / "state").stat().st_mode & 0o777 == 0o777  # for any uid
    [program], arguments = (
        json.loads(re.search(rf"{key} (.+)", text)[1]) for key in ("ENTRYPOINT", "CMD")
    )
    assert arguments == ["serve"]
    env |= {"DRIFTARM_TOKEN": "t", "NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}
    server = services.start(
        command=[program], env=env, cwd=home, config="[experiments.e]\narms=[1]"
    ).ready()
    server.http.headers["Authorization"] = "Bearer t"
    server.send(*({"experiment": "e", "arm": 1, "reward": n // 500} for n in range(1000)))
    assert server.metric("driftarm_alerts_total") == 1
    assert server.http.get("/page/vendor/preact.js").is_success
    server.stop()
    assert "data loaded" in server.log.read_text()
    assert "saved" not in server.log.read_text()
