"""The client under load, across forks and exits, and when its experiment goes."""

import json
import subprocess
import sys
import threading
import time
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import msgspec
import pytest

from driftarm.client import Allocation, Client, NoAllocation
from tests.harness import Services, until


class Distant(BaseHTTPRequestHandler):
    """A service 40 ms away, whose experiments all have the one arm `server.arm`."""

    def do_GET(self):
        arm = self.server.arm
        allocation = Allocation(self.path.rpartition("/")[2], 1, arm, {arm: 1.0}, "s", 0, None, 0)
        self.answer(*((200, msgspec.json.encode(allocation)) if arm else (404, b"no backend")))

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.takes_posts.wait(20)
        self.answer(202, json.dumps({"rejected": []}).encode())

    def answer(self, status, body):
        time.sleep(0.04)
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Listener(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, *_):
        """A client that closes hangs up on its fetches."""


@pytest.fixture
def distant():
    with Listener(("127.0.0.1", 0), Distant) as server:
        server.arm, server.takes_posts = "old", threading.Event()
        server.takes_posts.set()
        server.url = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Services(tmp_path_factory.mktemp("server")) as services:
        yield services.start().ready()


def arms_at_500_a_second(client, names, seconds):
    """Returns each experiment's last arm."""
    arms, end = {}, time.monotonic() + seconds
    while time.monotonic() < end:
        for name in names:
            arms[name] = client.choose(name).arm
            time.sleep(0.002)
    return set(arms.values())


@pytest.mark.parametrize(("experiments", "posts_hang"), [(1, False), (1, True), (64, False)])
def test_a_retired_arm_is_gone_in_two_seconds_under_load(distant, experiments, posts_hang):
    names = [f"e{n}" for n in range(experiments)]
    if posts_hang:
        distant.takes_posts.clear()
    with Client(distant.url) as client:
        before = arms_at_500_a_second(client, names, 1.2)
        distant.arm = "new"
        after = arms_at_500_a_second(client, names, 2)
        distant.takes_posts.set()
    assert (before, after) == ({"old"}, {"new"})


def test_flush_returns_while_another_thread_goes_on_choosing(distant):
    with Client(distant.url, interval=0.05) as client:
        load = threading.Thread(target=arms_at_500_a_second, args=[client, ["e"], 1.5])
        load.start()
        time.sleep(0.3)
        assert client.flush()
        assert load.is_alive()
        load.join()


def test_a_proxys_404_is_not_a_deletion(distant, caplog):
    with Client(distant.url, interval=0.05) as client:
        client.choose("e")
        distant.arm = ""
        until(lambda: "going on without the service" in caplog.text, 5)
        assert client.choose("e").arm == "old"


@pytest.mark.parametrize("change", [{"type": "delete"}, {"type": "configure", "mode": "monitor"}])
def test_choose_raises_while_an_experiment_has_no_weights(server, caplog, change):
    name = change["type"]
    define = {"type": "configure", "experiment": name, "mode": "bandit"}
    server.send(define | {"arms": ["a"]})

    def arm():
        with suppress(NoAllocation):
            return client.choose(name).arm

    with Client(server.url, interval=0.05) as client:
        choice = client.choose(name)
        server.send(change | {"experiment": name})
        until(lambda: arm() is None, 5)
        client.reward(choice)  # a click on what was already shown breaks no page
        time.sleep(0.2)
        assert caplog.text.count("withdrawn") == 1
        server.send(define | {"arms": ["b"]})
        until(lambda: arm() == "b", 5)


CHILDREN = """
import multiprocessing, sys, threading, time

url, name, method, how = sys.argv[1:]

def make():
    from driftarm.client import Client
    return Client(url, interval=60)

inherited = make() if how == "inherited" else None

def visit(client, pause=0):
    time.sleep(pause)
    client.reward(client.choose(name))

def child():
    visit(client := inherited or make())
    threading.Thread(target=visit, args=[client, 0.2]).start()

if __name__ == "__main__":
    visit(inherited) if inherited else None
    process = multiprocessing.get_context(method).Process(target=child)
    process.start()
    process.join()
"""


@pytest.mark.parametrize("how", ["own", "inherited"])
@pytest.mark.parametrize("method", ["fork", "forkserver", "spawn"])
def test_a_child_sends_its_own_queue_at_its_exit(server, tmp_path, method, how):
    name = f"{method}-{how}"
    server.send({"type": "configure", "experiment": name, "arms": ["a"]})
    (script := tmp_path / "children.py").write_text(CHILDREN)
    command = [sys.executable, script, server.url, name, method, how]
    assert subprocess.run(command, capture_output=True, text=True, timeout=60).stderr == ""
    assert server.trials(name) == 2 + (how == "inherited")
    assert server.metric("driftarm_repeated_events_total", experiment=name) == 0


def test_a_forked_child_fetches_new_weights(distant):
    code = f"""if True:
        import os, time
        from driftarm.client import Client
        client = Client("{distant.url}", interval=0.05)
        client.choose("e")
        if os.fork():
            os.wait()
        else:
            print(flush=True)
            for _ in range(100):
                time.sleep(0.05)
                if (arm := client.choose("e").arm) != "old":
                    break
            print(arm)
    """
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        distant.arm = "new"
        assert process.stdout.read() == b"new\n"
