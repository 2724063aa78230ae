"""A real broker and real services, for benchmarks."""

import os
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.harness import Services
from tests.kafka.broker import Cluster
from tests.kafka.deployment import Deployment


@contextmanager
def services():
    with TemporaryDirectory() as folder, Services(Path(folder)) as started:
        yield started


@contextmanager
def broker():
    """Yields a function that makes a new deployment on it."""
    with services() as started, Cluster(started.folder, java=["java", "-Xmx1g"]) as cluster:
        yield lambda: Deployment(cluster.address, started, session_timeout=10)


def cpu_seconds(pid):
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory_bytes(pid, field="VmRSS"):
    [line] = [x for x in Path(f"/proc/{pid}/status").read_text().splitlines() if field in x]
    return int(line.split()[1]) * 1024
