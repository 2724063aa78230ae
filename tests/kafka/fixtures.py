import os

import docker
import pytest

from tests.kafka.broker import Cluster
from tests.kafka.deployment import Deployment


def docker_answers():
    try:
        return docker.from_env(timeout=3).ping()
    except docker.errors.DockerException:
        return False


@pytest.fixture(scope="session")
def broker(tmp_path_factory):
    """The address of a broker that tests share."""
    if address := os.environ.get("DRIFTARM_TEST_KAFKA"):
        yield address
    elif docker_answers():
        from testcontainers.kafka import KafkaContainer

        container = KafkaContainer().with_kraft()
        container.with_env("KAFKA_GROUP_MIN_SESSION_TIMEOUT_MS", "1000")
        container.with_env("KAFKA_LOG_CLEANER_BACKOFF_MS", "200")
        container.with_env("KAFKA_TRANSACTION_STATE_LOG_NUM_PARTITIONS", "1")
        container.with_env("KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR", "1")
        container.with_env("KAFKA_TRANSACTION_STATE_LOG_MIN_ISR", "1")
        with container:
            yield container.get_bootstrap_server()
    else:
        with Cluster(tmp_path_factory.mktemp("kafka")) as cluster:
            yield cluster.address


@pytest.fixture
def kafka(broker, services):
    return deploy(broker, services)


def deploy(broker, services):
    own = "DRIFTARM_TEST_KAFKA" not in os.environ  # a broker allows 6 s or more by default
    return Deployment(broker, services, session_timeout=3 if own else 6)
