"""No input is lost or counted again in silence when topics and offsets are tampered with."""

import time
from contextlib import suppress

from confluent_kafka import Consumer, KafkaException, TopicPartition

from tests.harness import until
from tests.kafka.test_restore import CLICK, CONFIG, stopped_after_one_click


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
