"""Against a real Prometheus and a real browser."""

import json
import os
import re
import shutil
import subprocess
import time

from tests.harness import ROOT, driftarm, tool, until
from tests.paging.regions import Regions
from tests.paging.servers import Alertmanager, Prometheus
from tests.results.test_checks import EVEN, exposures
from tests.test_docs import blocks

DEPLOY = ROOT / "deploy"
HTML = '<img src=x onerror="document.title=1">'


def test_the_rules_pass_their_tests():
    subprocess.run(
        [tool("promtool"), "test", "rules", ROOT / "tests/deploy/rules_test.yml"], check=True
    )
    subprocess.run(
        [
            tool("promtool"),
            "check",
            "config",
            "--syntax-only",
            DEPLOY / "prometheus/prometheus.yml",
        ],
        check=True,
    )


def test_both_configs_of_alertmanager_are_valid(tmp_path):
    (example := tmp_path / "example.yml").write_text(*blocks("paging", "yaml"))
    configs = [DEPLOY / "alertmanager/alertmanager.yml", example]
    subprocess.run([tool("amtool"), "check-config", *configs], check=True)


def dashboard_queries():
    dashboard = json.loads((DEPLOY / "grafana/dashboards/driftarm.json").read_text())
    targets = [target for panel in dashboard["panels"] for target in panel["targets"]]
    return [target["expr"] for target in targets + dashboard["annotations"]["list"]]


def test_no_rate_is_taken_of_a_counter_that_moves_between_workers():
    text = "".join(dashboard_queries()) + (DEPLOY / "prometheus/rules.yml").read_text()
    raw = set(re.findall(r"(?:rate|increase|delta)\(\s*driftarm_(\w+)", text))
    assert raw == {"events_total", "rejects_total", "commit_duration_seconds_bucket"}


def test_the_compose_file_is_valid_waits_for_kafka_and_gives_prometheus_the_token():
    plugin = (
        shutil.which("docker") and not subprocess.run(["docker", "compose", "version"]).returncode
    )
    command = ["docker", "compose"] if plugin else [tool("docker-compose")]
    command += ["-f", DEPLOY / "compose.yaml", "config", "--format", "json"]
    stack = json.loads(subprocess.check_output(command, env=os.environ | {"DRIFTARM_TOKEN": "x"}))
    services = stack["services"]
    monitoring = {"prometheus", "alertmanager", "grafana"}
    assert {"kafka", "worker-1", "worker-2", "traffic", *monitoring} == set(services)
    assert services["kafka"]["healthcheck"]["test"]
    for worker in ("worker-1", "worker-2"):
        assert services[worker]["depends_on"]["kafka"]["condition"] == "service_healthy"
    [secret] = (secret["source"] for secret in services["prometheus"]["secrets"])
    assert stack["secrets"][secret]["environment"] == "DRIFTARM_TOKEN"
    assert f"/run/secrets/{secret}\n" in (DEPLOY / "prometheus/prometheus.yml").read_text()


def test_prometheus_scrapes_every_query_has_data_and_the_rule_pages(services, tmp_path):
    token, alertmanager = {"DRIFTARM_TOKEN": "s3cret"}, Alertmanager(services).start()
    server = services.start(env=token).ready()
    server.http.headers["Authorization"] = "Bearer s3cret"
    (tmp_path / "driftarm-token").write_text("s3cret")
    config = (DEPLOY / "prometheus/prometheus.yml").read_text().replace("10s", "1s")
    config = re.sub(r'"worker-1.*"', f'"127.0.0.1:{server.port}"', config)
    config = config.replace("alertmanager:9093", f"127.0.0.1:{alertmanager.port}")
    shutil.copy(DEPLOY / "prometheus/rules.yml", tmp_path)
    prometheus = Prometheus(services, config.replace("/run/secrets", str(tmp_path)))

    def query(text):
        return prometheus.query(text.replace("$experiment", ".+").replace("$__rate_interval", "1m"))

    until(lambda: query("up == 1"))
    metrics = {"errors": {"better": "lower", "guardrail": True}}
    server.send({"type": "configure", "experiment": "shop", **EVEN, "metrics": metrics})
    server.send(
        *(each | {"experiment": "shop"} for each in exposures(0, 8000, errors=(0.02, 0.06)))
    )
    regions = Regions("errors", time.time() - 620 * 60, ["eu", "us", HTML])
    server.send({"type": "configure", "experiment": "errors", "mode": "monitor"})
    server.send(*regions.rows(600), *regions.rows(20, **{HTML: 0.1}))
    assert "clicks won" in driftarm("demo", "--url", server.url, env=os.environ | token).stdout
    [page] = until(lambda: alertmanager.firing(experiment="errors"), 30)
    assert page["annotations"]["summary"].startswith(f"errors: {HTML} rose from 0.0")
    assert (page["labels"]["job"], page["labels"]["severity"]) == ("driftarm", "warning")
    [page] = alertmanager.firing(experiment="shop")
    assert (page["labels"]["metric"], page["labels"]["severity"]) == ("errors", "critical")
    assert [text for text in dashboard_queries() if not query(text)] == []
    text = server.http.get("/metrics").text
    subprocess.run([tool("promtool"), "check", "metrics"], input=text, text=True, check=True)
    documented = (ROOT / "docs/metrics.md").read_text()
    assert [
        name for name in re.findall(r"# TYPE driftarm_(\w+)", text) if f"`{name}`" not in documented
    ] == []
