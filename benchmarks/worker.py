"""Events per CPU second on a backlog in real Kafka: 12 partitions, 5 arms, rates near 2%."""

import random

from benchmarks import stage
from benchmarks.measure import peer, show
from tests.harness import until

EVENTS = 4_000_000


def rewards(experiments, count=EVENTS):
    for n in range(count):
        name, arm = f"e{random.randrange(experiments)}", random.randrange(5)
        reward = int(random.random() < 0.015 + 0.003 * arm)
        yield {"experiment": name, "arm": "abcde"[arm], "reward": reward, "ts": 1.7e9 + n / 1000}


def requests(count):
    for n in range(count):
        common = {"experiment": f"e{n % 100}", "ts": 1.7e9 + n / 1000}
        yield common | {"type": "choose", "id": f"request-{n}"}
        if random.random() < 0.02:
            yield common | {"choice": f"request-{n}", "reward": 1}


def ours(kafka, config, events, workers=1, partitioner="murmur2"):
    """Returns the rate, and the number of events."""
    started = [kafka.worker(config, partitions=12) for _ in range(workers)]
    shares = [(worker, 12 // workers) for worker in started]
    until(
        lambda: all(w.is_ready() and len(w.series("driftarm_lag_records")) == n for w, n in shares)
    )
    # One transaction makes all the events appear at once, as a backlog.
    sender = {"transactional.id": kafka["sender"], "transaction.timeout.ms": 600_000}
    producer = kafka.producer(partitioner=partitioner, **sender, **{"linger.ms": 100})
    producer.init_transactions()
    producer.begin_transaction()
    kafka.send(events, producer=producer)
    before = sum(worker.cpu_seconds() for worker in started)
    producer.commit_transaction()
    for worker in started:
        worker.http.get("/metrics")
    until(kafka.is_read_to_the_end, 600)
    seconds = sum(worker.cpu_seconds() for worker in started) - before
    count = int(sum(worker.metric("driftarm_events_total") for worker in started))
    for worker in started:
        worker.stop()
    return count / seconds, count


def main():
    def compare(label, rate, other):
        show(f"  {label}", f"{other:,.0f}: ours is {rate / other:.2f} times that")

    def river(kafka, count, mode):
        return peer("river_loop", kafka.address, kafka["events"], count, mode)

    def on_rewards(experiments, count=EVENTS, **options):
        (kafka := deployment()).create("events.out", 12)
        return kafka, ours(
            kafka, stage.config(experiments), rewards(experiments, count), **options
        )[0]

    with stage.broker() as deployment:
        for count in (EVENTS // 10, EVENTS):
            kafka, rate = on_rewards(100, count)
            show(f"{count:,} rewards, 100 experiments", f"{rate:,.0f}")
            compare("aiokafka and River", rate, river(kafka, count, "rewards"))
            quix = peer("quix_loop", kafka.address, kafka["events"], count // 5)
            compare("Quix Streams and River", rate, quix)
            compare("a bare consumer", rate, river(kafka, count, "bare"))
        compare("two workers", rate, on_rewards(100, workers=2)[1])
        strays = on_rewards(100, partitioner="consistent_random")[1]
        compare("keyed by librdkafka's default", rate, strays)
        few, many = (on_rewards(experiments)[1] for experiments in (10, 10_000))
        show("10 and 10,000 experiments", f"{few:,.0f} and {many:,.0f}: {many / few:.2f}")
        (kafka := deployment()).create("events.out", 12)
        rate, count = ours(kafka, stage.config(100, reward_window=60), requests(EVENTS // 4))
        show("choose, join and reward", f"{rate:,.0f}")
        compare("aiokafka and River", rate, river(kafka, count, "choices"))
