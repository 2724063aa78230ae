"""Against a real Prometheus and a real browser."""

import json
import os
import re
import shutil
import subprocess

import httpx

from tests.harness import ROOT, driftarm, free_port, lacking, until

DEPLOY = ROOT / "deploy"
HTML = '<img src=x onerror="document.title=1">'


def tool(*names):
    return next(filter(None, map(shutil.which, names)), None) or lacking(
        f"{names[0]} is not installed"
    )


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


def test_the_compose_file_is_valid_waits_for_kafka_and_gives_prometheus_the_token():
    plugin = (
        shutil.which("docker") and not subprocess.run(["docker", "compose", "version"]).returncode
    )
    command = ["docker", "compose"] if plugin else [tool("docker-compose")]
    command += ["-f", DEPLOY / "compose.yaml", "config", "--format", "json"]
    stack = json.loads(subprocess.check_output(command, env=os.environ | {"DRIFTARM_TOKEN": "x"}))
    services = stack["services"]
    assert {"kafka", "worker-1", "worker-2", "prometheus", "grafana", "traffic"} == set(services)
    assert services["kafka"]["healthcheck"]["test"]
    for worker in ("worker-1", "worker-2"):
        assert services[worker]["depends_on"]["kafka"]["condition"] == "service_healthy"
    [secret] = (secret["source"] for secret in services["prometheus"]["secrets"])
    assert stack["secrets"][secret]["environment"] == "DRIFTARM_TOKEN"
    assert f"/run/secrets/{secret}\n" in (DEPLOY / "prometheus/prometheus.yml").read_text()


def test_prometheus_scrapes_every_query_has_data_and_the_change_rule_fires(services, tmp_path):
    token = {"DRIFTARM_TOKEN": "s3cret"}
    program, port, server = tool("prometheus"), free_port(), services.start(env=token).ready()
    server.http.headers["Authorization"] = "Bearer s3cret"
    (tmp_path / "driftarm-token").write_text("s3cret")
    config = (DEPLOY / "prometheus/prometheus.yml").read_text().replace("10s", "1s")
    config = re.sub(r"targets: .*", f'targets: ["127.0.0.1:{server.port}"]', config)
    (tmp_path / "prometheus.yml").write_text(config.replace("/run/secrets", str(tmp_path)))
    shutil.copy(DEPLOY / "prometheus/rules.yml", tmp_path)
    process = subprocess.Popen(
        [
            program,
            "--config.file=prometheus.yml",
            "--storage.tsdb.path=data",
            f"--web.listen-address=127.0.0.1:{port}",
        ],
        cwd=tmp_path,
    )
    services.callback(process.wait)
    services.callback(process.kill)

    def query(expression):
        expression = expression.replace("$experiment", ".*").replace("$__rate_interval", "1m")
        try:
            reply = httpx.get(f"http://127.0.0.1:{port}/api/v1/query", params={"query": expression})
        except httpx.TransportError:
            return []
        return reply.is_success and reply.json()["data"]["result"]

    until(lambda: query("up == 1"))
    assert "clicks won" in driftarm("demo", "--url", server.url, env=os.environ | token).stdout
    until(lambda: query('ALERTS{alertname="DriftarmChangeConfirmed", alertstate="firing"}'), 30)
    dashboard = json.loads((DEPLOY / "grafana/dashboards/driftarm.json").read_text())
    targets = [target for panel in dashboard["panels"] for target in panel["targets"]]
    assert [
        t["expr"] for t in targets + dashboard["annotations"]["list"] if not query(t["expr"])
    ] == []
    text = server.http.get("/metrics").text
    subprocess.run([tool("promtool"), "check", "metrics"], input=text, text=True, check=True)
    documented = (ROOT / "docs/metrics.md").read_text()
    assert [
        name for name in re.findall(r"# TYPE driftarm_(\w+)", text) if f"`{name}`" not in documented
    ] == []


def test_the_live_page_shows_html_names_as_text(services, tmp_path):
    experiment = "a/b <i>"
    browser, server = (
        tool("chromium", "chromium-browser", "google-chrome"),
        services.start().ready(),
    )
    server.send({"type": "configure", "experiment": experiment, "arms": [HTML, "__proto__"]})
    counts = {"experiment": experiment, "trials": 1000}
    for minute in range(60):
        rewards = {HTML: 60 if minute < 40 else 10, "__proto__": 30}
        server.send(
            *(
                counts | {"arm": a, "reward": r, "ts": 1.7e9 + 60 * minute}
                for a, r in rewards.items()
            )
        )
    quiet = "disable-gpu disable-quic no-first-run disable-sync"
    quiet += " disable-background-networking disable-component-update"
    flags = [f"--{flag}" for flag in quiet.split()] + ["--no-sandbox"] * (os.geteuid() == 0)
    command = [browser, "--headless", *flags, f"--user-data-dir={tmp_path}/profile", "--dump-dom"]
    page = subprocess.check_output(
        [*command, "--virtual-time-budget=1500", server.url], text=True, timeout=90
    )
    assert "<img" not in page
    assert "<i>" not in page
    assert "<title>driftarm</title>" in page
    assert page.count("&lt;img src=x") >= 2  # among the arms, and in the alert
    assert (page.count("<polyline"), page.count('class="change"')) == (4, 2)
    assert "confirmed" in page
    assert "default-src 'self'" in server.http.get("/").headers["content-security-policy"]
