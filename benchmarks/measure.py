"""Timing, and running peers in environments of their own."""

import json
import subprocess
import sys
import time
from pathlib import Path

PEERS = Path(__file__).with_name("peers")


def best_seconds(work, *arguments, repeats=3):
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        work(*arguments)
        times.append(time.perf_counter() - began)
    return min(times)


def peer_python(requirements="requirements"):
    folder, wanted = (
        PEERS.parent.parent / ".venv-bench" / requirements,
        PEERS / f"{requirements}.txt",
    )
    python, installed = folder / "bin/python", folder / "installed.txt"
    if not installed.exists() or installed.read_text() != wanted.read_text():
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", "-r", wanted], check=True)
        installed.write_text(wanted.read_text())
    return python


def peer(script, *arguments, requirements="requirements"):
    """The JSON that a script in peers/ prints last."""
    command = [peer_python(requirements), PEERS / f"{script}.py", *map(str, arguments)]
    return json.loads(subprocess.check_output(command).splitlines()[-1])


def show(label, text):
    print(f"  {label:<46} {text}", flush=True)
