import re
import shutil
import subprocess
import sys
import sysconfig
import venv

from tests.harness import ROOT


def test_the_demo_runs_from_a_wheel_installed_elsewhere(tmp_path):
    """The new environment borrows the libraries of this one, but not its editable driftarm."""
    skip = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=skip)
    subprocess.run([sys.executable, "-m", "build", "--wheel", source], check=True)
    venv.create(tmp_path / "env")
    python = tmp_path / "env/bin/python"
    [wheel] = (source / "dist").iterdir()
    install = [sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", wheel]
    subprocess.run(install, check=True)
    shutil.rmtree(source)
    assert list(tmp_path.glob("env/**/web/page/vendor/preact.js"))
    [packages] = tmp_path.glob("env/lib/*/site-packages")
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))

    story = subprocess.check_output([python.with_name("driftarm"), "demo"], cwd=tmp_path, text=True)
    before, after = story.split("ALERT  blue went down")
    assert "blue, fails" in before
    assert int(re.findall(r"yellow +(\d+)%", after)[-1]) > 70
    assert int(re.search(r"clicks won \(\+(\d+)%", after)[1]) > 30


def test_help_imports_no_numba():
    code = "import sys, driftarm.cli.main; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "numpy", "pydantic", "fastapi"} & set(modules)
