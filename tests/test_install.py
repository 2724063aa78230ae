import shutil
import subprocess
import sys
from zipfile import ZipFile

from tests.harness import ROOT


def test_the_wheel_holds_every_file_of_the_packages(tmp_path):
    """`make versions` runs the demo from such a wheel."""
    skip = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build")
    source = shutil.copytree(ROOT, tmp_path / "source", ignore=skip)
    folders = [each.parent for each in source.glob("*/py.typed")]
    files = (each for folder in folders for each in folder.rglob("*") if each.is_file())
    wanted = {f"driftarm/{each.relative_to(source)}" for each in files}
    subprocess.run([sys.executable, "-m", "build", "--wheel", source], check=True)
    [wheel] = (source / "dist").iterdir()
    assert "driftarm/service/web/page/vendor/preact.js" in wanted
    assert {name for name in ZipFile(wheel).namelist() if name.startswith("driftarm/")} == wanted


def test_help_imports_no_numba():
    code = "import sys, driftarm.cli.main; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba", "numpy", "pydantic", "fastapi"} & set(modules)
