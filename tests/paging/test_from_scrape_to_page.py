"""An exporter, Prometheus, `driftarm pull`, the service, Alertmanager and a webhook."""

import json
import random
import subprocess
import time

import pytest

from tests.harness import DRIFTARM, tool, until
from tests.paging.servers import Alertmanager, Prometheus, serve_http

FIRING, RESOLVED = ("region=eu", "firing"), ("region=eu", "resolved")


class Application:
    """Prometheus has its last 20 minutes, in which `us` had an incident, and scrapes it."""

    def __init__(self, services):
        self.rates, self._random = dict.fromkeys(("eu", "us", "asia"), 0.01), random.Random(0)
        address = serve_http(services, self._expose).removeprefix("http://")
        now, target = int(time.time()), f'job="app",instance="{address}"'
        past = (
            f'error_ratio{{{target},region="{region}"}} '
            f"{self._noisy(0.1 if region == 'us' and 300 < ago < 330 else rate)} {now - ago}\n"
            for region, rate in self.rates.items()
            for ago in range(1200, 0, -1)
        )
        (services.folder / "past").write_text("".join(past) + "# EOF\n")
        load = [tool("promtool"), "tsdb", "create-blocks-from", "openmetrics", "past", "data"]
        subprocess.run(load, cwd=services.folder, check=True)
        job = {"job_name": "app", "static_configs": [{"targets": [address]}]}
        config = {"global": {"scrape_interval": "1s"}, "scrape_configs": [job]}
        self.prometheus = Prometheus(services, json.dumps(config))

    def _noisy(self, rate):
        return rate * self._random.uniform(0.9, 1.1)

    def _expose(self, *_):
        lines = (f'error_ratio{{region="{r}"}} {self._noisy(x)}\n' for r, x in self.rates.items())
        return 200, "".join(lines)


@pytest.mark.parametrize("driver", ["embedded", pytest.param("kafka", marks=pytest.mark.soak)])
def test_a_broken_metric_pages_once_and_its_recovery_ends_the_page(driver, services, request):
    application, alertmanager = Application(services), Alertmanager(services).start()

    def start(**options):
        if driver == "embedded":
            return services.start("--alertmanager", alertmanager.url, **options).ready()
        kafka = request.getfixturevalue("kafka")
        return kafka.worker(None, "--alertmanager", alertmanager.url, **options).ready()

    server = start()
    command = [*DRIFTARM, "pull", "--prometheus", application.prometheus.url, "--url", server.url]
    command += ["--query", "max by (region) (error_ratio)", "--experiment", "errors"]
    pull = subprocess.Popen([*command, "--step", "1s", "--delay", "1s", "--history", "20m"])
    services.callback(pull.wait)
    services.callback(pull.kill)
    until(lambda: server.trials("errors") > 3500)
    assert server.metric("driftarm_alerts_total") == 1  # the old incident

    application.rates["eu"] = 0.1
    [page] = until(lambda: alertmanager.delivered)
    assert alertmanager.story() == [FIRING]
    labels, figures = page["labels"], page["annotations"]
    assert (labels["experiment"], labels["kind"], labels["direction"]) == ("errors", "level", "up")
    assert figures["summary"].startswith("errors: region=eu rose from 0.0")
    assert float(figures["before"]) == pytest.approx(0.01, rel=0.1)
    assert float(figures["after"]) > 0.03

    server.kill()
    [before] = alertmanager.firing()
    server = start(port=server.port)
    until(lambda: alertmanager.firing()[0]["endsAt"] > before["endsAt"])
    assert alertmanager.story() == [FIRING]

    application.rates["eu"] = 0.01
    until(lambda: len(alertmanager.delivered) > 1)
    assert (alertmanager.story(), alertmanager.firing()) == ([FIRING, RESOLVED], [])
    assert pull.poll() is None
