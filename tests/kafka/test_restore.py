import json
import time
import uuid

import pytest
from confluent_kafka import TopicPartition

from tests.harness import until

CONFIG = '[experiments.home]\narms = ["a"]\n[experiments.many]\nmode = "monitor"\n'
CLICK = {"experiment": "home", "arm": "a", "reward": 1}


def stopped_after_one_click(kafka):
    worker = kafka.worker(CONFIG, partitions=1).ready()
    worker.send(CLICK)
    until(lambda: worker.trials("home"))
    worker.stop()


def cut_off(kafka, role):
    for done in kafka.admin.delete_records([TopicPartition(kafka[role], 0, -1)]).values():
        done.result()


def test_restores_from_a_compacted_topic_with_aborted_transactions(kafka):
    eager = {"segment.ms": "100", "delete.retention.ms": "100", "min.cleanable.dirty.ratio": "0.01"}
    kafka.create("state", 1, {"cleanup.policy": "compact"} | eager)

    def leave_garbage(abort):
        producer = kafka.producer(**{"transactional.id": f"{kafka.prefix}-0"})
        producer.init_transactions()
        producer.begin_transaction()
        producer.produce(kafka["state"], b"garbage", b"head")
        producer.flush()
        if abort:
            producer.abort_transaction()
        return producer

    def heads(isolation):
        return [m.value() for m in kafka.messages("state", isolation) if m.key() == b"head"]

    sent = 0
    for _ in range(2):
        leave_garbage(abort=True)
        worker = kafka.worker(CONFIG, partitions=1).ready()
        for _ in range(40):
            sent += worker.send(CLICK).json()["accepted"]
            time.sleep(0.1)
        until(lambda: worker.trials("home") == sent)  # noqa: B023
        worker.kill()
    leave_garbage(abort=True)
    until(lambda: len(heads("read_committed")) < 15)
    still_open = leave_garbage(abort=False)
    assert b"garbage" in heads("read_uncommitted")

    worker = kafka.worker(CONFIG, partitions=1).ready()
    worker.send(CLICK)
    until(lambda: worker.trials("home") == sent + 1)
    assert "failed" not in worker.log.read_text()
    del still_open


def test_state_above_the_message_limit_and_readiness_while_restoring(kafka):
    worker = kafka.worker(CONFIG, partitions=1).ready()
    names = [
        uuid.UUID(int=n * 0x9E3779B97F4A7C15F39CC0605CEDC835 % 2**128).hex for n in range(60_000)
    ]
    kafka.send({"experiment": "many", "arm": name, "reward": 1} for name in names)
    until(lambda: worker.trials("many") == len(names))
    worker.stop()
    assert b"experiment/many#2" in {message.key() for message in kafka.messages("state")}

    worker = kafka.worker(CONFIG, partitions=1)
    until(lambda: "listening" in worker.log.read_text())
    answers = []
    until(lambda: answers.append(worker.http.get("/readyz").status_code) or answers[-1] == 200)
    assert answers[0] == 503
    assert "restored" in worker.log.read_text()
    worker.send({"experiment": "many", "arm": names[-1], "reward": 1})
    until(lambda: worker.totals("many")[names[-1]]["trials"] == 2)


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("experiment/home#0", b"garbage", "damaged"),
        ("head", json.dumps({"format": 99}), "format 99"),
    ],
)
def test_unreadable_state_stops_the_worker_and_is_left_alone(kafka, key, value, message):
    stopped_after_one_click(kafka)
    producer = kafka.producer()
    producer.produce(kafka["state"], value, key)
    producer.flush()
    before = len(kafka.messages("state", "read_uncommitted"))
    assert message in kafka.worker(CONFIG).failure()
    assert len(kafka.messages("state", "read_uncommitted")) == before


def test_a_deleted_state_topic_is_no_fresh_start(kafka):
    stopped_after_one_click(kafka)
    kafka.admin.delete_topics([kafka["state"]])[kafka["state"]].result()
    assert "holds 0 of the" in kafka.worker(CONFIG).failure()


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"cleanup.policy": "delete"}, "set cleanup.policy=compact"),
        ({"cleanup.policy": "compact,delete"}, "set cleanup.policy=compact"),
        ({"cleanup.policy": "compact", "max.message.bytes": "100000"}, "max.message.bytes"),
    ],
)
def test_a_state_topic_with_wrong_settings_stops_the_worker(kafka, config, message):
    kafka.create("state", 3, config)
    assert message in kafka.worker(CONFIG).failure()


def test_input_lost_to_retention_is_reported_and_work_goes_on(kafka):
    stopped_after_one_click(kafka)
    kafka.send([CLICK] * 10)
    cut_off(kafka, "events")
    kafka.send([CLICK] * 2)
    worker = kafka.worker(CONFIG).ready()
    until(lambda: worker.trials("home") == 3)
    assert worker.metric("driftarm_lost_records_total") == 10
    assert "offsets 1 to 10 were deleted" in worker.log.read_text()
    assert [reject["cause"] for reject in kafka.records("rejects")] == ["lost"]
