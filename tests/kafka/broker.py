"""Real Apache Kafka, from its own jars."""

import base64
import fcntl
import hashlib
import os
import shutil
import subprocess
from pathlib import Path

from confluent_kafka import KafkaException
from confluent_kafka.admin import AdminClient

from tests.harness import free_port, lacking, until

POM = Path(__file__).with_name("pom.xml")
PROTOCOLS = "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SECURE:SASL_SSL"
JAVA = ["java", "-Xmx512m", "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]


def jars():
    cache = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache"))
    folder = cache / "driftarm" / f"kafka-{hashlib.sha256(POM.read_bytes()).hexdigest()[:12]}"
    if not shutil.which("java") or not (folder.exists() or shutil.which("mvn")):
        lacking("no Kafka: set DRIFTARM_TEST_KAFKA, start Docker, or install Java 25 and Maven")
    version = subprocess.run(["java", "--version"], capture_output=True, text=True).stdout.split()
    if len(version) < 2 or int(version[1].split(".")[0].split("-")[0]) < 25:
        lacking("no Kafka: it needs Java 25 or later")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # another process of the tests may want them too
        _fetch(folder)
    return f"{folder}/*"


def _fetch(folder):
    if not folder.exists():
        partial = folder.with_suffix(f".{os.getpid()}")
        goal = ["dependency:copy-dependencies", "-DincludeScope=runtime"]
        command = ["mvn", "-q", "-B", "-f", POM, *goal, f"-DoutputDirectory={partial}"]
        result = subprocess.run(command, capture_output=True, text=True, timeout=600)
        if result.returncode:
            lacking(f"no Kafka: Maven could not fetch it: {result.stdout[:300]}")
        partial.rename(folder)


class Cluster:
    """`secure` holds the properties of a second listener, SECURE, on `secure_port`.
    The properties named in `unset` keep Kafka's defaults, and those in `extra` are added."""

    def __init__(
        self, folder, nodes=1, secure=None, format_options=(), java=JAVA, unset=(), extra=None
    ):
        self._java, self._folder = [*java, "-cp", jars()], folder
        self.ports = [free_port() for _ in range(nodes)]
        self.secure_port = free_port()
        self.address = ",".join(f"127.0.0.1:{port}" for port in self.ports)
        self._processes = {}
        controllers = [f"127.0.0.1:{free_port()}" for _ in range(nodes)]
        cluster_id = "A" + base64.urlsafe_b64encode(os.urandom(16)).decode()[1:22]
        for node, port in enumerate(self.ports):
            listeners = f"PLAINTEXT://127.0.0.1:{port}"
            listeners += f",SECURE://127.0.0.1:{self.secure_port}" if secure else ""
            properties = {
                "node.id": node,
                "process.roles": "broker,controller",
                "controller.quorum.voters": ",".join(f"{n}@{c}" for n, c in enumerate(controllers)),
                "controller.listener.names": "CONTROLLER",
                "listeners": f"{listeners},CONTROLLER://{controllers[node]}",
                "advertised.listeners": listeners,
                "listener.security.protocol.map": PROTOCOLS,
                "log.dirs": folder / f"data-{node}",
                "offsets.topic.num.partitions": 1,
                "offsets.topic.replication.factor": nodes,
                "transaction.state.log.num.partitions": 1,
                "transaction.state.log.replication.factor": nodes,
                "transaction.state.log.min.isr": min(2, nodes),
                "default.replication.factor": nodes,
                "min.insync.replicas": min(2, nodes),
                "group.initial.rebalance.delay.ms": 0,
                "group.min.session.timeout.ms": 1000,
                "broker.heartbeat.interval.ms": 500,
                "broker.session.timeout.ms": 4000,
                "log.cleaner.backoff.ms": 200,
                "log.cleaner.dedupe.buffer.size": 16 << 20,
                **(secure or {}),
                **(extra or {}),
            }
            properties = {key: value for key, value in properties.items() if key not in unset}
            file = folder / f"{node}.properties"
            file.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
            storage = ["kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", file]
            subprocess.run(
                [*self._java, *storage, *format_options], check=True, capture_output=True
            )

    def __enter__(self):
        try:
            self.start(*range(len(self.ports)))
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in list(self._processes):
            self.kill(node)

    def start(self, *nodes):
        for node in nodes:
            with (self._folder / f"{node}.log").open("a") as log:
                command = [*self._java, "kafka.Kafka", self._folder / f"{node}.properties"]
                self._processes[node] = subprocess.Popen(command, stdout=log, stderr=log)
        until(self._all_up, 120)

    def kill(self, node):
        self._processes[node].kill()
        self._processes.pop(node).wait()

    def _all_up(self):
        for node, process in self._processes.items():
            assert process.poll() is None, (self._folder / f"{node}.log").read_text()
        try:
            admin = AdminClient({"bootstrap.servers": self.address, "log_level": 0})
            return admin.list_topics(timeout=0.5).brokers.keys() >= self._processes.keys()
        except KafkaException:
            return False
