"""The embedded server over HTTP, against a route that only writes one durable record."""

import asyncio
import json
import sys
import time

from benchmarks import stage
from benchmarks.measure import PEERS, show
from benchmarks.worker import rewards

CONFIG = "[experiments.e]\narms = [1, 2, 3, 4, 5]\nreward_window = 60\n"
CONFIG += "".join(f"[experiments.e{n}]\narms = {list('abcde')}\n" for n in range(100))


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


def rates(server, path, body, connections, each):
    """Requests a second, and for each of the server's CPU seconds."""
    began, cpu = time.perf_counter(), server.cpu_seconds()
    asyncio.run(hammer(server.port, path, body, connections, each))
    count = connections * each
    return count / (time.perf_counter() - began), count / (server.cpu_seconds() - cpu)


def main():
    with stage.services() as services:
        plain = services.start(command=[sys.executable, PEERS / "durable_route.py"]).ready()
        floor, _ = rates(plain, "/write", "{}", 64, 400)
        plain.kill()
        server = services.start(config=CONFIG).ready()
        ours, _ = rates(server, "/v1/experiments/e/choose", "{}", 64, 400)
        show(
            "choose, 64 connections",
            f"{ours:,.0f} a second against {floor:,.0f}: {ours / floor:.2f}",
        )
        _, batches = rates(server, "/v1/events", json.dumps(list(rewards(100, 2000))), 4, 250)
        show("batches of 2,000 events", f"{2000 * batches:,.0f} events per CPU second")
