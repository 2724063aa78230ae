"""A real broker and real services, for benchmarks."""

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


def config(experiments, **keys):
    """Bandits e0, e1, … of five arms."""
    lines = "".join(
        f"{key} = {value!r}\n" for key, value in {"arms": list("abcde"), **keys}.items()
    )
    return "".join(f"[experiments.e{n}]\n{lines}" for n in range(experiments))
