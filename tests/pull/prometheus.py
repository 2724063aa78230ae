"""A real Prometheus that holds a given past."""

import shutil
import subprocess
from contextlib import contextmanager

import httpx

from tests.harness import free_port, lacking, until


@contextmanager
def prometheus_with(lines, folder, *options):
    """Each of the lines is a series, a value and a time. Yields its URL."""
    if not (shutil.which("prometheus") and shutil.which("promtool")):
        lacking("prometheus is not installed")
    with (folder / "past").open("w") as past:
        past.writelines(lines)
        past.write("# EOF\n")
    create = "promtool tsdb create-blocks-from openmetrics -q --max-block-duration=500h past data"
    subprocess.run(create.split(), cwd=folder, check=True)
    (folder / "prometheus.yml").touch()
    address = f"127.0.0.1:{free_port()}"
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=data"]
    command += ["--log.level=error", f"--web.listen-address={address}", *options]

    def is_ready():
        try:
            return httpx.get(f"http://{address}/-/ready").is_success
        except httpx.TransportError:
            return False

    with subprocess.Popen(command, cwd=folder) as process:
        try:
            until(is_ready)
            yield f"http://{address}"
        finally:
            process.kill()
