"""Uploads that stall keep no other request out, and memory stays bounded."""

import json
import select
import socket
import time
from contextlib import ExitStack

import pytest

from driftarm.service import limits
from tests.harness import Services

CLICK = {"experiment": "home", "arm": "a", "reward": 1}
LARGE = (json.dumps(CLICK | {"padding": "x" * 100_000}) + "\n") * 100


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Services(tmp_path_factory.mktemp("server")) as services:
        server = services.start(config='[experiments.home]\narms = ["a"]').ready()
        yield server
        server.stop()


@pytest.fixture
def stall(server):
    with ExitStack() as stack:

        def upload(count, among):
            """`among` of them take all the room but a few bytes each."""
            head = (
                f"POST /v1/events HTTP/1.1\r\nHost: localhost\r\nContent-Length: {1 << 24}\r\n\r\n"
            )
            uploads = []
            for _ in range(count):
                link = stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 30))
                link.sendall(head.encode() + b" " * (limits.QUEUED_BYTES // among - 8192 - 16))
                uploads.append(link)
            time.sleep(0.3)  # for the server to read what the system has buffered
            return uploads

        yield upload


def test_a_small_post_never_waits_for_large_uploads(server, stall):
    uploads = stall(5, among=5)
    assert server.send(CLICK).status_code == 202
    [dropped] = select.select(uploads, [], [], 5)[0]
    assert dropped.recv(100).startswith(b"HTTP/1.1 503")


@pytest.mark.parametrize("count", [5, 200])
def test_uploads_that_only_trickle_give_way_to_any_post(server, stall, count):
    uploads = stall(count, among=count)
    for _ in range(4):
        time.sleep(0.3)
        for upload in uploads:
            upload.send(b" ")
    assert server.http.post("/v1/events", content=LARGE).status_code == 202
    assert server.http.post("/v1/experiments/home/choose").status_code == 200


def test_the_memory_of_dropped_uploads_is_freed(server, stall):
    before = server.memory_bytes()
    for _ in range(3):
        stall(10, among=5)
        time.sleep(0.8)
    assert server.memory_bytes() - before < 2 * limits.QUEUED_BYTES
    assert server.send(CLICK).status_code == 202
