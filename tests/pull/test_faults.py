"""Servers that are away or answer oddly, signals, and credentials."""

import json
import re
import signal
import subprocess
from base64 import b64encode

import pytest

from driftarm.service.errors import UserError
from driftarm.service.pull import monitor, run
from tests.harness import DRIFTARM, free_port, until


def answering(**fields):
    """Changes Prometheus' answers to range queries."""

    def spoil(path, status, body):
        return status, json.dumps(json.loads(body) | fields).encode() if "range" in path else body

    return spoil


def test_it_follows_the_present_through_outages_and_stops_on_sigterm(prometheus, service, proxy):
    source, target = proxy(prometheus.url), proxy(service.url)
    command = [*DRIFTARM, "pull", "--prometheus", source.url, "--url", target.url]
    command += ["--query", "ticking + 0", "--experiment", "live"]
    command += ["--step", "1s", "--delay", "0", "--history", "3s"]

    def fail(server, times, status):
        """The request is carried out, and only its answer is lost."""
        failures = [(status, b"<h1>Bad Gateway</h1>")] * times
        server.spoil = lambda _, *answer: failures.pop() if failures else answer
        until(lambda: not failures)

    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            until(lambda: service.trials("live"))
            fail(source, 4, 502)
            fail(target, 3, None)
            before = service.trials("live")
            until(lambda: service.trials("live") > before)
        finally:
            process.send_signal(signal.SIGTERM)
        said = process.communicate(timeout=30)[1]
    assert process.returncode == 0, said
    assert f"Trying again, since Prometheus at {source.url} answers 502 Bad Gateway" in said
    assert f"Trying again, since driftarm at {target.url} does not answer" in said
    # Each value is its own time, so a lost or repeated step would change the sum.
    view = service.http.get("/v1/experiments/live").json()
    last, total = int(view["sampled_at"]["value"]), view["arms"]["value"]
    assert total["reward"] == sum(range(last - int(total["trials"]) + 1, last + 1))


def test_a_lost_answer_to_samples_counts_nothing_twice(pull, service, proxy):
    target, lost = proxy(service.url), [(503, b"")] * 2
    service.send({"type": "configure", "experiment": pull.name, "mode": "monitor"})
    target.spoil = lambda path, *answer: lost.pop() if lost and "events" in path else answer
    pull("2", url=target.url)
    assert (lost, service.trials(pull.name)) == ([], 13)


def test_a_monitor_that_is_deleted_stops_the_pull(pull, service, proxy):
    target = proxy(service.url)

    def delete(path, *answer):
        if "events" in path:
            service.send({"type": "delete", "experiment": pull.name})
        return answer

    target.spoil = delete
    with pytest.raises(UserError, match="has been deleted"):
        pull("2", url=target.url)


def test_samples_that_are_stored_but_never_run_are_told(pull, service, proxy, monkeypatch):
    monkeypatch.setattr(monitor, "_STUCK_SECONDS", 0)
    target = proxy(service.url)
    target.spoil = lambda _, status, body: (status, re.sub(rb'(?<="sampled_at":{)[^}]*', b"", body))
    with pytest.raises(UserError, match="not every sample has counted"):
        pull("2", url=target.url)


def test_a_wrong_address_is_an_error_at_the_start(pull, prometheus, service, monkeypatch):
    monkeypatch.setattr(run, "_PATIENCE_AT_START", 0)
    nobody = f"127.0.0.1:{free_port()}"
    for options, words in (
        ({"prometheus": f"me:s3cret@{nobody}"}, f"Prometheus at http://{nobody} does not answer"),
        ({"url": nobody}, f"driftarm at http://{nobody} does not answer"),
        ({"prometheus": service.url}, "answers 404.*check --prometheus"),
        ({"url": prometheus.url}, "answers 404.*check --url"),
    ):
        with pytest.raises(UserError, match=words):
            pull("1", **options)


def test_each_server_gets_only_its_own_credentials(pull, prometheus, service, proxy):
    source, target = proxy(prometheus.url), proxy(service.url)
    options = {"url": target.url, "token": "ours", "prometheus_header": ["X-Scope-OrgID: s3cret"]}
    said = pull("1", prometheus=source.url, prometheus_token="s3cret\n", **options)
    assert all("Bearer s3cret\n" in seen and "orgid: s3cret\n" in seen for seen in source.seen)
    said += pull("1", prometheus=source.url.replace("//", "//me:s3cret@"), **options)
    basic = b64encode(b"me:s3cret").decode()
    assert f"Basic {basic}" in source.seen[-1]
    assert all("Bearer ours" in seen for seen in target.seen)
    assert "ours" not in "".join(source.seen)
    assert [each for each in ("s3cret", basic) if each in said + "".join(target.seen)] == []


def test_no_error_shows_a_credential(pull, prometheus, proxy):
    source = proxy(prometheus.url)
    source.spoil = lambda *_: (401, b"s3cret is wrong")
    with_password = source.url.replace("//", "//me:s3cret@")
    for options, words in (
        ({"prometheus": with_password}, "401 Unauthorized; check its token or password"),
        ({"prometheus": f"{source.url}?key=s3cret"}, "401 Unauthorized"),
        ({"prometheus": with_password, "prometheus_token": "s3cret"}, "not both"),
        ({"prometheus": with_password.replace("@", "/x@")}, "percent-encode"),
        ({"prometheus_token": "s3cret\nmore"}, "one line of ASCII"),
        ({"prometheus_header": ["s3cret"]}, "'Name: value'"),
    ):
        with pytest.raises(UserError, match=words) as error:
            pull("1", **options)
        assert "s3cret" not in str(error.value)


def test_prometheus_warnings_are_shown_once(pull, prometheus, proxy):
    source = proxy(prometheus.url)
    source.spoil = answering(warnings=["a store is away"], infos=["it may be no counter"])
    said = pull("1", prometheus=source.url)
    assert said.count("Prometheus says of --query: a store is away") == 1
    assert "it may be no counter" in said


def test_a_native_histogram_is_refused(pull, prometheus, proxy):
    source, series = proxy(prometheus.url), {"metric": {}, "histograms": [[1, {"count": "1"}]]}
    source.spoil = answering(data={"resultType": "matrix", "result": [series]})
    with pytest.raises(UserError, match=r"native histogram.*histogram_quantile"):
        pull("1", prometheus=source.url)


def test_a_query_that_times_out_is_asked_for_fewer_steps(pull, prometheus, service, proxy):
    source, timeout = proxy(prometheus.url), b'{"status":"error","errorType":"timeout"}'
    source.spoil = lambda _, status, body: (503, timeout) if len(body) > 300 else (status, body)
    pull("1", prometheus=source.url, history="3h")
    assert service.trials(pull.name) == 37
