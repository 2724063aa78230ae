"""An operator's work, on the embedded server and on Kafka workers."""

import time
from concurrent.futures import ThreadPoolExecutor
from threading import Event

import pytest

from driftarm.client import Client
from tests.harness import assert_clear_failure, driftarm, json_lines, until

CONFIG = '[experiments.ads]\narms = ["c0", "c1", "c2"]\noutcomes = true\n'


@pytest.fixture(params=["embedded", "kafka"])
def start(request, services):
    if request.param == "embedded":
        return lambda config: services.start(config=config).ready()
    kafka = request.getfixturevalue("kafka")
    return lambda config: kafka.worker(config, partitions=2).ready()


def operate(server, **event):
    return server.send({"experiment": "ads", "type": "configure"} | event)


def view(server):
    return server.http.get("/v1/experiments/ads").json()


def served(server):
    return set(server.http.get("/v1/allocations/ads").json().get("weights", ()))


def test_edits_answers_and_history(start, services):
    server = start(CONFIG)
    assert (
        operate(server, arms=["c1", "c2", "c50"], by="ada", note="c0 is stale").status_code == 202
    )
    assert view(server)["definition"]["arms"] == ["c1", "c2", "c50"]
    reply = operate(server, floor=0.9)
    assert (reply.status_code, reply.json()["accepted"]) == (422, 0)
    assert "`floor`" in reply.json()["rejected"][0]["reason"]
    server.stop()

    server = start(CONFIG + "min_shift = 0.01\n")
    until(lambda: view(server)["definition"]["min_shift"] == 0.01)
    assert served(server) == {"c1", "c2", "c50"}
    assert '"changes":{"min_shift":{"from":0.0,"to":0.01}}' in server.log.read_text()
    operate(server, type="pause", arm="c1")
    operate(server, arms=["c0", "c1"])  # a stale list
    until(lambda: served(server) == {"c0"})
    server.kill()

    server = start(CONFIG)
    until(lambda: view(server)["definition"]["min_shift"] == 0)
    assert (served(server), view(server)["paused"]) == ({"c0"}, ["c1"])
    operate(server, type="delete")
    history = server.http.get("/v1/history/ads").json()
    assert [(each["type"], each["source"]) for each in history] == [
        *[("configure", "config file"), ("configure", "http"), ("configure", "config file")],
        *[
            ("pause", "http"),
            ("configure", "http"),
            ("configure", "config file"),
            ("delete", "http"),
        ],
    ]
    assert (history[1]["by"], history[1]["note"]) == ("ada", "c0 is stale")
    assert history[1]["changes"]["arms"] == {"added": ["c50"], "removed": ["c0"]}
    assert time.time() - 300 < history[0]["ts"] < history[-1]["ts"] < time.time()
    assert server.http.get("/v1/history/never").status_code == 404


def test_the_commands(start, services):
    server = start(CONFIG)

    def run(*arguments):
        return driftarm(*arguments, "--url", server.url)

    until(lambda: served(server))
    with Client(server.url) as client:
        for unit in range(300):
            choice = client.choose("ads", unit=unit)
            client.reward(choice, unit % 5 == 0)
    assert_clear_failure(run("split", "ads", "c0=90%", "c9=0.1"), "`split` names 'c9'")
    assert run("add-arms", "ads", "c9", "--by", "ada").returncode == 0
    assert run("remove-arms", "ads", "c2").returncode == 0
    assert run("split", "ads", "c0=90%", "c9=0.1").returncode == 0
    assert run("pause", "ads", "c0", "--note", "broken").returncode == 0
    assert until(lambda: served(server) == {"c9"})
    config = services.folder / "config-0.toml"
    shown = " ".join(run("apply", config, "--dry-run").stdout.split())
    assert (
        'arms added: c2 arms removed: c9 split: {"c0":0.9,"c9":0.1} → null c0 stays paused' in shown
    )
    assert view(server)["definition"]["arms"] == ["c0", "c1", "c9"]
    assert "pause c0 http - broken" in " ".join(run("history", "ads").stdout.split())

    file = services.folder / "ads.csv"
    assert run("export", "ads", file).stdout.startswith("Wrote 300")
    summary, now = json_lines(driftarm("replay", file).stdout)[-1], view(server)
    assert summary["arms"] == {arm: each for arm, each in now["arms"].items() if each["trials"]}
    differences = [each["results"]["reward"]["c1"]["difference"] for each in (summary, now)]
    assert differences[0] == pytest.approx(differences[1])


def test_a_paused_arm_is_gone_within_two_seconds(start, request):
    servers = [start(CONFIG) for _ in range(2 if "kafka" in request.node.name else 1)]
    until(lambda: all(each.is_ready() and served(each) for each in servers))
    over, last_seen = Event(), {}

    def keep_choosing(who, choose):
        while not over.is_set():
            if choose() == "c0":
                last_seen[who] = time.monotonic()

    with Client(servers[-1].url) as client, ThreadPoolExecutor() as pool:
        choosers = {"client": lambda: time.sleep(1e-4) or client.choose("ads").arm}
        for each in servers:
            choosers[each] = lambda s=each: s.http.post("/v1/experiments/ads/choose").json()["arm"]
        busy = [pool.submit(keep_choosing, *each) for each in choosers.items()]
        try:
            until(lambda: len(last_seen) == len(choosers))
            assert operate(
                servers[0], note="once it is answered, no rebalance is under way"
            ).is_success
            paused_at = time.monotonic()
            assert operate(servers[0], type="pause", arm="c0").json() == {
                "accepted": 1,
                "rejected": [],
            }
            time.sleep(3)
        finally:
            over.set()
        assert [each.result() for each in busy] == [None] * len(busy)
    assert max(last_seen.values()) - paused_at < 2
