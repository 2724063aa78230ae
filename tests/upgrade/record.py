"""Records the state that a release leaves behind, and what its HTTP API showed of it.

When a format is released, run `python -m tests.upgrade.record PATH/TO/ITS/bin/driftarm FORMAT`.
"""

import lzma
import sys
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec import msgpack

from tests.harness import Services, until
from tests.kafka.broker import Cluster
from tests.kafka.deployment import Deployment
from tests.upgrade import history

FOLDER = Path(__file__).with_name("recordings")
TOPICS = ("events", "state", "status", "allocations", "alerts")


def read_recording(version, driver, ending):
    return msgpack.decode(lzma.decompress(_path(version, driver, ending).read_bytes()))


def shown_by(server):
    names = [each["experiment"] for each in server.http.get("/v1/experiments").json()]
    return {
        "experiments": {name: server.http.get(f"/v1/experiments/{name}").json() for name in names},
        "alerts": server.http.get("/v1/alerts", params={"limit": 1000}).json(),
    }


def waiting(server):
    return server.http.get("/v1/experiments/ads").json().get("waiting")


def _path(version, driver, ending):
    return FOLDER / f"{version}-{driver}-{ending}.msgpack.xz"


def _live_through(start, ending):
    """The restart leaves a snapshot, so that a kill leaves both a snapshot and a journal."""
    server = start().ready()
    server.send(*history.before_the_snapshot()).raise_for_status()
    until(lambda: waiting(server) == history.WAITING["a"])
    server.stop()
    server = start().ready()
    server.send(*history.after_the_snapshot()).raise_for_status()
    until(lambda: waiting(server) == sum(history.WAITING.values()))
    shown = shown_by(server)
    server.kill() if ending == "killed" else server.stop()
    return shown


def _record(services, broker, command, driver, ending):
    if driver == "embedded":
        shown = _live_through(
            lambda: services.start(config=history.CONFIG, command=command), ending
        )
        files = (services.folder / "state").iterdir()
        return {"shown": shown, "files": {file.name: file.read_bytes() for file in files}}
    kafka = Deployment(broker, services)
    shown = _live_through(
        lambda: kafka.worker(history.CONFIG, partitions=1, command=command), ending
    )
    topics = {role: [(m.key(), m.value()) for m in kafka.messages(role)] for role in TOPICS}
    return {"shown": shown, "topics": topics}


def main(program, version):
    FOLDER.mkdir(exist_ok=True)
    with TemporaryDirectory() as data, Cluster(Path(data)) as cluster:
        for driver, ending in product(("embedded", "kafka"), ("stopped", "killed")):
            with TemporaryDirectory() as folder, Services(Path(folder)) as services:
                recording = _record(services, cluster.address, [program], driver, ending)
            _path(version, driver, ending).write_bytes(lzma.compress(msgpack.encode(recording)))


if __name__ == "__main__":
    main(*sys.argv[1:])
