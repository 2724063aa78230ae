"""HTTP: `choose` on 64 connections against a route that only writes one durable record, and
batches of events against a worker that reads them from Kafka."""

import asyncio
import json
import sys
import time

from benchmarks import stage
from benchmarks.measure import PEERS, show
from benchmarks.worker import ours, rewards
from tests.harness import until

CONFIG = stage.config(100) + "[experiments.e]\narms = [1, 2, 3, 4, 5]\nreward_window = 60\n"
CHOOSE = ("/v1/experiments/e/choose", "{}", 64, 600)


async def hammer(port, path, body, connections, each):
    request = (
        f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {len(body)}\r\n\r\n{body}"
    )

    async def connection():
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        for _ in range(each):
            writer.write(request.encode())
            head = await reader.readuntil(b"\r\n\r\n")
            assert head.startswith(b"HTTP/1.1 20"), head
            await reader.readexactly(int(head.partition(b"content-length: ")[2].split()[0]))
        writer.close()

    await asyncio.gather(*(connection() for _ in range(connections)))


def per_second(server, path, body, connections, each):
    began = time.perf_counter()
    asyncio.run(hammer(server.port, path, body, connections, each))
    return connections * each / (time.perf_counter() - began)


def per_cpu_second(server, size, done):
    """Of events that are posted `size` at a time."""
    before, each = server.cpu_seconds(), min(1000, 500_000 // size)
    per_second(server, "/v1/events", json.dumps(list(rewards(100, size))), 4, each)
    until(done)
    return 4 * each * size / (server.cpu_seconds() - before)


def main():
    with stage.broker() as deployment:
        kafka = deployment()
        plain = kafka.services.start(command=[sys.executable, PEERS / "durable_route.py"]).ready()
        floor = per_second(plain, "/write", *CHOOSE[1:])
        plain.kill()
        direct, _ = ours(deployment(), stage.config(100), rewards(100, 2_000_000))
        drivers = {
            "embedded": (lambda: kafka.services.start(config=CONFIG), lambda: True),
            "Kafka": (lambda: kafka.worker(CONFIG, partitions=12), kafka.is_read_to_the_end),
        }
        for name, (start, done) in drivers.items():
            server = start().ready()
            until(lambda server=server: server.totals("e"))
            rate = per_second(server, *CHOOSE)
            show(
                f"{name}: choose", f"{rate:,.0f} a second against {floor:,.0f}: {rate / floor:.2f}"
            )
            for size in (100, 5000):
                rate = per_cpu_second(server, size, done)
                share = f"{rate / direct:.2f} of a worker's {direct:,.0f}"
                show(f"{name}: batches of {size:,}", f"{rate:,.0f} per CPU second: {share}")
            server.stop()
