"""A real Alertmanager and a real Prometheus on loopback, and small servers around them."""

import json
import subprocess
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import httpx

from tests.harness import free_port, tool, until


def serve_http(services, answer):
    """`answer` gets a request and its body, and returns a status and a text. Returns the URL."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            status, text = answer(self, self.rfile.read(int(self.headers["Content-Length"] or 0)))
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4")
            self.end_headers()
            self.wfile.write(text.encode())

        do_POST = do_GET

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", free_port()), Handler)
    Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    services.callback(server.server_close)
    services.callback(server.shutdown)
    return f"http://127.0.0.1:{server.server_port}"


class _Program:
    def __init__(self, services):
        self.services, self.port = services, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.http = services.enter_context(httpx.Client(base_url=self.url, trust_env=False))

    def _run(self, *command):
        command += (f"--web.listen-address=127.0.0.1:{self.port}", "--log.level=error")
        self.process = process = subprocess.Popen(command, cwd=self.services.folder)
        self.services.callback(process.wait)
        self.services.callback(process.kill)
        until(self._is_ready)

    def _is_ready(self):
        assert self.process.poll() is None
        try:
            return self.http.get("/-/ready").is_success
        except httpx.TransportError:
            return False


class Prometheus(_Program):
    def __init__(self, services, config):
        """It also serves any blocks that are in the test's folder `data`."""
        super().__init__(services)
        (services.folder / "prometheus.yml").write_text(config)
        self._run(tool("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data")

    def query(self, text):
        reply = self.http.get("/api/v1/query", params={"query": text})
        return reply.raise_for_status().json()["data"]["result"]


class Alertmanager(_Program):
    """Its webhook gets one message for each change of each alert."""

    def __init__(self, services):
        super().__init__(services)
        self.delivered = []
        route = {"receiver": "hook", "group_by": ["..."], "group_wait": "0s"}
        hook = {"url": serve_http(services, self._receive)}
        config = {
            "route": route | {"group_interval": "200ms"},
            "receivers": [{"name": "hook", "webhook_configs": [hook]}],
        }
        self._config = services.folder / f"alertmanager-{self.port}.yml"
        self._config.write_text(json.dumps(config))

    def start(self):
        program = tool("prometheus-alertmanager", "alertmanager")
        files = (f"--config.file={self._config}", f"--storage.path=alerts-{self.port}")
        self._run(program, *files, "--cluster.listen-address=")
        return self

    def stop(self):
        self.process.terminate()
        self.process.wait()

    def firing(self, **labels):
        alerts = self.http.get("/api/v2/alerts").json()
        return [each for each in alerts if labels.items() <= each["labels"].items()]

    def story(self):
        return [(each["labels"].get("arm"), each["status"]) for each in self.delivered]

    def _receive(self, _, body):
        self.delivered += json.loads(body)["alerts"]
        return 200, ""
