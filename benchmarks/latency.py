"""From a request to its committed choice, at 5,000 requests a second over 12 partitions."""

import json
import subprocess
import time

import numpy as np

from benchmarks import stage
from benchmarks.measure import PEERS, peer_python, show

RATE, WARM_UP, SECONDS = 5000, 10, 20


def percentiles(kafka):
    """The 50th and 99th, in milliseconds, as a `read_committed` client sees them."""
    producer = kafka.producer(partitioner="murmur2", **{"linger.ms": 1})
    consumer, count = kafka.consumer("choices"), RATE * (WARM_UP + SECONDS)
    waits, sent, answered, began = np.empty(count), 0, 0, time.perf_counter()
    while answered < count:
        elapsed = time.perf_counter() - began
        assert elapsed < 3 * (WARM_UP + SECONDS), f"{count - answered} requests got no answer"
        while sent < min(count, elapsed * RATE):
            request = {"type": "choose", "experiment": f"e{sent % 100}", "id": sent}
            producer.produce(kafka["events"], json.dumps(request), request["experiment"])
            sent += 1
        producer.poll(0)
        for message in consumer.consume(1000, 0.001):
            if not message.error():
                number = int(json.loads(message.value())["id"])
                waits[number] = time.perf_counter() - began - number / RATE  # since it was due
                answered += 1
    consumer.close()
    return np.percentile(1000 * waits[RATE * WARM_UP :], [50, 99])


def echoed(kafka):
    for role in ("events", "choices"):
        kafka.create(role, 12)
    command = [peer_python(), PEERS / "echo_loop.py", kafka.address]
    with subprocess.Popen(
        [*command, kafka["events"], kafka["choices"]], stdout=subprocess.PIPE
    ) as echo:
        try:
            echo.stdout.readline()
            return percentiles(kafka)
        finally:
            echo.kill()


def ours(kafka):
    worker = kafka.worker(stage.config(100, reward_window=5), partitions=12).ready()
    measured = percentiles(kafka)
    worker.stop()
    return measured


def main():
    with stage.broker() as deployment:
        echoed(deployment())  # warms the broker's JIT
        theirs, measured = echoed(deployment()), ours(deployment())
    for label, mine, other in zip(("median", "99th percentile"), measured, theirs, strict=True):
        show(label, f"{mine:.0f} ms against an echo's {other:.0f}: {mine / other:.2f}")
