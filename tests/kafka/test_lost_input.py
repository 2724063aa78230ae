"""No input is lost or counted again in silence when topics and offsets are tampered with."""

import json
import signal
import time
from contextlib import suppress

import pytest
from confluent_kafka import Consumer, KafkaException, TopicPartition

from tests.harness import until
from tests.kafka.broker import Cluster
from tests.kafka.deployment import Deployment
from tests.kafka.test_restore import CLICK, CONFIG, stopped_after_one_click


@pytest.fixture(scope="module")
def strict_broker(tmp_path_factory):
    """One that makes no topic by itself."""
    extra = {"auto.create.topics.enable": "false"}
    with Cluster(tmp_path_factory.mktemp("kafka"), extra=extra) as cluster:
        yield cluster.address


def delete(kafka, role):
    kafka.admin.delete_topics([kafka[role]])[kafka[role]].result()


def make_anew(kafka, role):
    """With one partition, as a broker does by itself when a client asks for the topic."""
    delete(kafka, role)
    time.sleep(1)
    with suppress(KafkaException):
        kafka.create(role, 1)


def reset_offset(kafka, offset):
    consumer = Consumer(kafka.common | {"group.id": kafka.prefix})
    consumer.commit(offsets=[TopicPartition(kafka["events"], 0, offset)], asynchronous=False)
    consumer.close()


def test_an_input_topic_that_is_made_anew_is_read_from_its_start(kafka):
    stopped_after_one_click(kafka)
    make_anew(kafka, "events")
    kafka.send([CLICK] * 15)
    worker = kafka.worker(CONFIG).ready()
    until(lambda: worker.trials("home") == 16, 20)
    [reject] = kafka.records("rejects")
    assert (reject["cause"], "made anew" in reject["reason"]) == ("lost", True)


def test_a_running_worker_stops_when_its_input_comes_back_with_too_few_partitions(kafka):
    worker = kafka.worker(CONFIG).ready()
    make_anew(kafka, "events")
    assert "has 1 partitions, and needs 3" in worker.failure()


def click_in_each(kafka, partitions, times):
    producer = kafka.producer()
    for partition in [*range(partitions)] * times:
        producer.produce(kafka["events"], json.dumps(CLICK), partition=partition)
    assert producer.flush(60) == 0


def test_a_worker_is_not_ready_while_its_input_is_missing(strict_broker, services):
    kafka = Deployment(strict_broker, services)
    worker = kafka.worker(CONFIG).ready()
    delete(kafka, "events")
    until(lambda: not worker.is_ready(), 10)
    for _ in range(24):  # by then the group has taken all its partitions away
        time.sleep(0.5)
        assert worker.http.get("/readyz").status_code == 503
    kafka.create("events", 3)
    worker.ready().send(CLICK)
    until(lambda: worker.trials("home") == 1, 30)


@pytest.mark.parametrize(("count", "clicks"), [(2, 2), (3, 2), (4, 5)])
def test_a_running_worker_follows_an_input_that_is_made_anew(
    strict_broker, services, count, clicks
):
    """The worker sleeps through the change, so that it never finds the topic missing. With two
    clicks the new partitions end where the old ones did, so that no fetch shows it either."""
    kafka = Deployment(strict_broker, services, session_timeout=30)
    kafka.create("state", 1, {"cleanup.policy": "compact"})
    worker = kafka.worker(CONFIG, partitions=3).ready()
    click_in_each(kafka, 3, 2)
    until(lambda: worker.trials("home") == 6)
    worker.process.send_signal(signal.SIGSTOP)
    delete(kafka, "events")
    kafka.create("events", count)
    click_in_each(kafka, count, clicks)
    worker.process.send_signal(signal.SIGCONT)
    resumed = time.time()
    until(lambda: worker.trials("home") == 6 + count * clicks, 30)
    progress = "driftarm_last_progress_timestamp_seconds"
    until(lambda: (worker.metric(progress) or 0) > resumed + 5, 30)
    assert (worker.trials("home"), worker.is_ready()) == (6 + count * clicks, True)
    lost = [(reject["cause"], reject["source"]) for reject in kafka.records("rejects")]
    assert sorted(lost, key=str) == [("lost", {"partition": n, "offset": 2}) for n in range(3)]


def test_a_deleted_state_topic_is_no_fresh_start_once_the_offsets_have_expired(kafka):
    stopped_after_one_click(kafka)
    delete(kafka, "state")
    kafka.admin.delete_consumer_groups([kafka.prefix])[kafka.prefix].result()
    assert "a worker has stored state there" in kafka.worker(CONFIG).failure()


def test_an_offset_reset_skips_input_aloud_and_counts_none_again(kafka):
    stopped_after_one_click(kafka)
    kafka.send([CLICK] * 10)
    reset_offset(kafka, 8)
    worker = kafka.worker(CONFIG).ready()
    until(lambda: worker.trials("home") == 4, 20)
    assert "an offset reset skips offsets 1 to 7" in kafka.records("rejects")[0]["reason"]
    worker.stop()
    reset_offset(kafka, 0)
    kafka.send([CLICK])
    worker = kafka.worker(CONFIG).ready()
    until(lambda: worker.trials("home") == 5, 20)
    assert "to 0 is undone" in worker.log.read_text()
