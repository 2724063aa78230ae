"""Running the real command, and waiting for it."""

import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).parent.parent
DRIFTARM = [str(Path(sys.executable).with_name("driftarm"))]


def lacking(why):
    (pytest.fail if os.environ.get("DRIFTARM_TEST_REQUIRE") else pytest.skip)(why)


def tool(*names):
    return next(filter(None, map(shutil.which, names)), None) or lacking(
        f"{names[0]} is not installed"
    )


def public_file(name):
    """Public data is not part of the project. DRIFTARM_TEST_DATA names a folder that has it."""
    path = Path(os.environ.get("DRIFTARM_TEST_DATA", ROOT.parent / "shared" / "data")) / name
    if not path.exists():
        pytest.skip(f"the public data file {name} is absent; set DRIFTARM_TEST_DATA")
    return path


def free_port():
    """From below the range that the system hands out, so that no client takes it meanwhile."""
    start = os.getpid() * 997  # so that processes that start together are far apart
    while True:
        free_port.last = 15000 + (getattr(free_port, "last", start) + 1) % 15000
        with socket.socket() as probe:
            try:
                probe.bind(("127.0.0.1", free_port.last))
            except OSError:
                continue
            return free_port.last


def until(check, seconds=90):
    """Returns `check()` once it is true."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, f"still {result!r} after {seconds} s"
        time.sleep(0.05)
    return result


def driftarm(*arguments, **options):
    command = [*DRIFTARM, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=300, **options)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def assert_clear_failure(result, *words):
    assert result.returncode != 0
    assert "Traceback" not in result.stderr
    for word in words:
        assert word in result.stderr


class Service:
    def __init__(self, command, log, env, port=None, **options):
        self.port, self.log = port or free_port(), log
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=60, trust_env=False)
        with log.open("w") as output:
            self.process = subprocess.Popen(
                [*map(str, command), "--port", str(self.port)],
                stdout=output,
                stderr=output,
                env=os.environ | env,
                **options,
            )

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        try:
            return self.http.get("/readyz").is_success
        except httpx.TransportError:
            return False

    def ready(self):
        until(self.is_ready, 120)
        return self

    def send(self, *events):
        return self.http.post("/v1/events", json=events)

    def totals(self, experiment):
        return self.http.get(f"/v1/experiments/{experiment}").json().get("arms")

    def trials(self, experiment):
        return sum(arm["trials"] for arm in (self.totals(experiment) or {}).values())

    def series(self, name, **labels):
        return [
            sample.value
            for family in text_string_to_metric_families(self.http.get("/metrics").text)
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        ]

    def metric(self, name, **labels):
        """The sum of the matching series; None if there are none."""
        values = self.series(name, **labels)
        return sum(values) if values else None

    def cpu_seconds(self):
        fields = Path(f"/proc/{self.process.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def memory_bytes(self, field="VmRSS"):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(status.partition(f"{field}:")[2].split()[0]) * 1024

    def stop(self):
        self.process.send_signal(signal.SIGTERM)
        assert self.process.wait(30) == 0, self.log.read_text()
        assert "Traceback" not in self.log.read_text(), self.log.read_text()

    def kill(self):
        self.process.kill()
        self.process.wait()
        self.http.close()

    def failure(self):
        """The last line of a service that stops by itself."""
        assert self.process.wait(90) == 1
        assert "Traceback" not in self.log.read_text(), self.log.read_text()
        return self.log.read_text().splitlines()[-1]


class Services(ExitStack):
    def __init__(self, folder):
        super().__init__()
        self.folder, self.all = folder, []

    def start(self, *arguments, config=None, env=None, command=DRIFTARM, **options):
        if config is not None:
            path = self.folder / f"config-{len(self.all)}.toml"
            path.write_text(config)
            arguments += ("--config", path)
        if "--kafka" not in arguments:
            arguments += ("--state", self.folder / "state")
        log = self.folder / f"service-{len(self.all)}.log"
        service = Service([*command, "serve", *arguments], log, env or {}, **options)
        self.callback(service.kill)
        self.all.append(service)
        return service
