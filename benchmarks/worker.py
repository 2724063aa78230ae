"""Events per CPU second on a backlog in real Kafka: 12 partitions, 5 arms, rates near 2%."""

import random
import time

from benchmarks import stage
from benchmarks.measure import peer, show
from tests.harness import until

EVENTS = 2_000_000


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


def ours(kafka, experiments, events, keys="", workers=1):
    """Returns the rate, and the number of events."""
    config = "".join(
        f"[experiments.e{n}]\narms = {list('abcde')}\n{keys}\n" for n in range(experiments)
    )
    started = [kafka.worker(config, partitions=12) for _ in range(workers)]
    until(
        lambda: (
            all(w.is_ready() for w in started)
            and all(w.metric("driftarm_lag_records") == 0 for w in started)
        )
    )
    time.sleep(2)
    # One transaction makes all the events appear at once, as a backlog.
    producer = kafka.producer(
        partitioner="murmur2",
        **{
            "transactional.id": kafka["sender"],
            "transaction.timeout.ms": 600_000,
            "linger.ms": 100,
        },
    )
    producer.init_transactions()
    producer.begin_transaction()
    kafka.send(events, producer=producer)
    before = sum(worker.cpu_seconds() for worker in started)
    producer.commit_transaction()
    until(kafka.is_read_to_the_end, 600)
    seconds = sum(worker.cpu_seconds() for worker in started) - before
    count = int(sum(worker.metric("driftarm_events_total") for worker in started))
    for worker in started:
        worker.stop()
    return count / seconds, count


def main():
    def compare(label, rate, other):
        show(label, f"{other:,.0f}: ours is {rate / other:.2f} times that")

    with stage.broker() as deployment:
        rate, count = ours(kafka := deployment(), 100, rewards(100))
        show("rewards, 100 experiments", f"{rate:,.0f}")
        where = (kafka.address, kafka["events"])
        compare("  aiokafka and River", rate, peer("river_loop", *where, count, "rewards"))
        compare("  Quix Streams and River", rate, peer("quix_loop", *where, count // 5))
        compare("  a bare consumer", rate, peer("river_loop", *where, count, "bare"))
        compare("  two workers", rate, ours(deployment(), 100, rewards(100), workers=2)[0])
        few, many = (ours(deployment(), n, rewards(n))[0] for n in (10, 10_000))
        show("10 and 10,000 experiments", f"{few:,.0f} and {many:,.0f}: {many / few:.2f}")
        rate, count = ours(
            kafka := deployment(), 100, requests(EVENTS // 3), 'reward_window = "1m"'
        )
        show("choose, join and reward", f"{rate:,.0f}")
        compare(
            "  aiokafka and River",
            rate,
            peer("river_loop", kafka.address, kafka["events"], count, "choices"),
        )
