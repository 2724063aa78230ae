"""Restoring 100,000 arms after kill -9, against a bare consumer that only reads the state."""

import asyncio
import time

import numpy as np
from aiokafka import AIOKafkaConsumer, TopicPartition

from benchmarks import stage
from benchmarks.measure import show
from tests.harness import until


async def read_bare(kafka):
    consumer = AIOKafkaConsumer(bootstrap_servers=kafka.address, isolation_level="read_committed")
    async with consumer:
        partitions = [TopicPartition(at.topic, at.partition) for at in kafka.partitions("state")]
        began = time.perf_counter()
        consumer.assign(partitions)
        await consumer.seek_to_beginning()
        ends = await consumer.end_offsets(partitions)
        while any([await consumer.position(at) < end for at, end in ends.items()]):
            await consumer.getmany(timeout_ms=20)
        return time.perf_counter() - began


def measure(kafka, experiments, arms):
    random, names = np.random.default_rng(0), [f"e{n}" for n in range(experiments)]
    keys = {"arms": list(range(arms))} if arms <= 1000 else {"mode": "monitor"}
    worker = kafka.worker(partitions=12).ready()
    kafka.send(
        ({"type": "configure", "experiment": n} | keys for n in names), partitioner="murmur2"
    )
    events = (
        {"experiment": name, "arm": arm, "trials": 50, "reward": clicks}
        for _ in range(20)
        for name in names
        for arm, clicks in enumerate(random.binomial(50, 0.02, arms).tolist())
    )
    kafka.send(events, partitioner="murmur2")
    until(kafka.is_read_to_the_end, 300)
    worker.kill()
    bare = asyncio.run(read_bare(kafka))
    worker = kafka.worker()
    until(lambda: '"assigned"' in worker.log.read_text())
    began = time.perf_counter()
    worker.ready()
    seconds = time.perf_counter() - began
    until(lambda: worker.trials(names[-1]) == 1000 * arms)
    worker.stop()
    show(f"{experiments:,} × {arms:,} arms of 1,000 trials", f"{seconds:.1f} s; bare {bare:.1f} s")


def main():
    with stage.broker() as deployment:
        for experiments, arms in ((1, 100_000), (1000, 100), (20_000, 5)):
            measure(deployment(), experiments, arms)
