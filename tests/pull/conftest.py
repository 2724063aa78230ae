"""A real Prometheus with a made-up past, a real service, and a proxy that can spoil answers."""

import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import httpx
import pytest

from driftarm.cli import pulling
from tests.harness import Services
from tests.pull.past import open_metrics
from tests.pull.prometheus import prometheus_with


@pytest.fixture(scope="package")
def prometheus(tmp_path_factory):
    """Its past is dated by `began`. It loads few samples at once, so long queries must be cut."""
    folder, began = tmp_path_factory.mktemp("prometheus"), (int(time.time()) // 300 - 1) * 300
    with prometheus_with(open_metrics(began), folder, "--query.max-samples=2000") as url:
        yield SimpleNamespace(url=url, began=began)


@pytest.fixture(scope="package")
def service(tmp_path_factory):
    with Services(tmp_path_factory.mktemp("service")) as services:
        yield services.start().ready()


@pytest.fixture
def pull(prometheus, service, capsys, request):
    """Runs the command once, in this process, for a monitor named after the test.

    Its present lies `before` seconds before the time that dates the past. Returns what it says.
    """

    def run(query, before=0, **options):
        # Half a step to spare, so that the passing of time changes nothing.
        delay = int(time.time()) - prometheus.began + before - 150
        defaults = {"prometheus": prometheus.url, "url": service.url, "experiment": run.name}
        defaults |= {"step": "5m", "history": "1h", "delay": f"{delay}s", "once": True}
        pulling.pull(query=query, **defaults | options)
        return capsys.readouterr().err

    run.name = request.node.name[:100]
    return run


class Proxy(ThreadingHTTPServer):
    """`spoil` gets each request's path and the real status and body, and returns those to send."""

    def __init__(self, target):
        super().__init__(("127.0.0.1", 0), _Forwarder)
        self.url, self.seen = f"http://127.0.0.1:{self.server_port}", []
        self.upstream = httpx.Client(base_url=target)
        self.spoil = lambda path, status, body: (status, body)


class _Forwarder(BaseHTTPRequestHandler):
    def do_POST(self):
        proxy, body = self.server, self.rfile.read(int(self.headers.get("Content-Length", 0)))
        proxy.seen.append(f"{self.path}\n{self.headers}{body.decode()}")
        kind = {"Content-Type": self.headers.get("Content-Type", "text/plain")}
        reply = proxy.upstream.request(self.command, self.path, content=body, headers=kind)
        status, content = proxy.spoil(self.path, reply.status_code, reply.content)
        if status:  # otherwise the connection just closes
            self.send_response(status)
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def proxy(request):
    def start(target):
        server = Proxy(target)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        for close in (server.upstream.close, server.server_close, server.shutdown):
            request.addfinalizer(close)
        return server

    return start
