import asyncio
import json

from aiokafka import AIOKafkaProducer
from confluent_kafka.admin import NewPartitions

from tests.harness import until

NAMES = [f"test-{n}" for n in range(8)]
CONFIG = "".join(f'[experiments.{name}]\narms = ["a", "b"]\n' for name in NAMES)
EVENTS = [{"experiment": name, "arm": "a", "reward": n % 2} for n in range(200) for name in NAMES]


async def send_with_aiokafka(kafka):
    async with AIOKafkaProducer(bootstrap_servers=kafka.address) as producer:
        for event in EVENTS:
            await producer.send(
                kafka["events"], json.dumps(event).encode(), event["experiment"].encode()
            )


def test_totals_are_exact_whatever_the_partitioner_and_after_partitions_are_added(kafka):
    workers = [kafka.worker(CONFIG) for _ in range(2)]

    def feed_and_expect(trials):
        asyncio.run(send_with_aiokafka(kafka))
        kafka.send(EVENTS)
        kafka.send(EVENTS, keyed=False, **{"sticky.partitioning.linger.ms": 0})
        expected = {"trials": trials, "reward": trials // 2}
        until(lambda: all((w.totals(n) or {}).get("a") == expected for w in workers for n in NAMES))

    for worker in workers:
        worker.ready()
    feed_and_expect(600)
    grown = [NewPartitions(kafka[role], 7) for role in ("events", "state")]
    for done in kafka.admin.create_partitions(grown).values():
        done.result()
    until(lambda: len(kafka.partitions("events")) == 7)
    feed_and_expect(1200)
    workers.pop().kill()
    workers.append(kafka.worker(CONFIG).ready())
    feed_and_expect(1800)
    assert {message.partition() for message in kafka.messages("events")} == set(range(7))
    assert len(kafka.messages("events")) == 9 * len(EVENTS)  # nothing was copied into the input
    assert not kafka.records("rejects")


def test_any_worker_answers_for_any_experiment_and_one_exports_it(kafka):
    first = kafka.worker(CONFIG).ready()
    second = kafka.worker(CONFIG).ready()
    for worker in (first, second):
        for name in NAMES:
            until(lambda: worker.totals(name))  # noqa: B023
            choice = worker.http.post(f"/v1/experiments/{name}/choose").json()
            reply = worker.send({"experiment": name, "arm": choice["arm"], "reward": 0}, {})
            assert (reply.status_code, reply.json()["accepted"]) == (202, 1)
    until(lambda: all(w.trials(name) == 2 for w in (first, second) for name in NAMES))
    shares = [worker.metric("driftarm_arm_trials_total") for worker in (first, second)]
    assert min(shares) > 0
    assert sum(shares) == 2 * len(NAMES)
    second.stop()
    until(lambda: first.metric("driftarm_arm_trials_total") == 2 * len(NAMES))


def test_compressed_input_and_topics_made_by_an_operator(kafka):
    kafka.create("events", 2)
    kafka.create("choices", 1)
    kafka.create("state", 2, {"cleanup.policy": "compact"})
    for codec in ("gzip", "snappy", "lz4", "zstd"):
        kafka.send(EVENTS, **{"compression.type": codec})
    kafka.send({"type": "choose", "experiment": name, "id": 1} for name in NAMES)
    worker = kafka.worker(CONFIG).ready()
    until(lambda: all(worker.trials(name) == 800 for name in NAMES))
    until(lambda: len(kafka.records("choices")) == len(NAMES))


def test_aborted_input_does_not_count(kafka):
    worker = kafka.worker(CONFIG).ready()
    producer = kafka.producer(**{"transactional.id": f"{kafka.prefix}-sender"})
    producer.init_transactions()
    for end in (producer.abort_transaction, producer.commit_transaction):
        producer.begin_transaction()
        kafka.send(EVENTS, producer=producer)
        end()
    until(kafka.is_read_to_the_end)
    until(lambda: all(worker.trials(name) == 200 for name in NAMES))
