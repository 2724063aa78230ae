"""The pager between a board that the test sets, and a real Alertmanager."""

import asyncio
import json
import logging
from types import SimpleNamespace
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from msgspec.structs import replace

from driftarm.service.paging.alertmanager import Refused
from driftarm.service.paging.notification import Sender
from driftarm.service.paging.pager import Pager
from driftarm.service.status.board import Board
from driftarm.service.status.metrics import Metrics
from driftarm.service.status.open_incidents import OpenIncident, OpenIncidents
from tests.engine.rig import T0
from tests.harness import until
from tests.paging.servers import Alertmanager, serve_http


def incident(number=1, arm="eu", **fields):
    plain = OpenIncident(number, "level", arm, "up", 0.01, 0.1, T0 + 60, T0, None, "warning", None)
    return replace(plain, **fields)


class Worker:
    """Each experiment is a partition of its own."""

    def __init__(self, runner, url, owned, deployment):
        self.board, self.owned, self._runner = Board(), set(owned), runner
        self.metrics = Metrics(self.board, list, self.owned.__contains__)
        backend = SimpleNamespace(
            **vars(self), owns=self.owned.__contains__, owned_partitions=self.owned.copy
        )
        self.pager = Pager(backend, httpx.URL(url), Sender(deployment, "https://example.org/d"))

    def sync(self, now=0, **incidents):
        """These are then all that are open."""
        self.board.incidents = {name: OpenIncidents(each, 0) for name, each in incidents.items()}
        self._runner.run(self.pager.sync(now))


@pytest.fixture
def worker():
    with asyncio.Runner() as runner:
        yield lambda url, owned=("e",), deployment="prod": Worker(runner, url, owned, deployment)


@pytest.fixture
def alertmanager(services):
    return Alertmanager(services).start()


def ids(alertmanager, **labels):
    return sorted(each["labels"]["incident"] for each in alertmanager.firing(**labels))


def test_an_incident_is_one_alert_with_its_stream_figures_and_link(worker, alertmanager):
    name, arm = 'a&b /"é"', '<b>{{ x }}\\"'
    own = worker(alertmanager.url, [name])
    own.sync(**{name: [incident(7, arm)]})
    [first] = until(lambda: alertmanager.delivered)
    assert first["labels"] == {
        **{"alertname": "DriftarmIncident", "deployment": "prod", "incident": f"{name}-7"},
        **{"experiment": name, "arm": arm, "scope": "arm", "severity": "warning"},
        **{"kind": "level", "direction": "up"},
    }
    assert first["annotations"] == {
        "summary": f"{name}: {arm} rose from 0.01 to 0.1 (10 times as much)",
        "description": "It began at about 2023-11-14 22:13:20 UTC. Its verdict is pending.",
        **{"before": "0.01", "after": "0.1", "verdict": "pending"},
        "since": "2023-11-14 22:13:20 UTC",
    }
    link = urlsplit(first["generatorURL"])
    assert (link.netloc, link.path) == ("example.org", "/d/")
    assert parse_qs(link.query) == {"experiment": [name], "alert": [f"{name}-7"]}
    own.sync(**{name: [incident(7, arm, verdict="confirmed")]})
    [held] = alertmanager.firing()
    assert held["annotations"]["verdict"] == "confirmed"
    assert held["startsAt"][:21] == first["startsAt"][:21]
    own.sync()
    until(lambda: len(alertmanager.delivered) > 1)
    assert alertmanager.story() == [(arm, "firing"), (arm, "resolved")]


def test_it_repeats_each_minute_and_is_quiet_between(worker, services):
    posts = []

    def answer(request, body):
        posts.extend([len(json.loads(body))] if request.command == "POST" else [])
        return 200, "[]"

    own = worker(serve_http(services, answer))
    own.sync(0)
    for now in (1, 2, 59):
        own.sync(now, e=[incident()])
    assert posts == [0, 1]
    own.sync(61, e=[incident()])
    own.sync(62)
    own.sync(122)
    assert posts == [0, 1, 1, 1, 0]


def test_a_start_ends_only_its_own_leftovers(worker, alertmanager):
    both = {"e": [incident(1), incident(2, None), incident(3)], "f": [incident()]}
    worker(alertmanager.url, "ef").sync(**both)
    worker(alertmanager.url, deployment="test").sync(**both)
    starting = worker(alertmanager.url, owned=())
    starting.sync()
    assert ids(alertmanager, deployment="prod") == ["e-1", "e-2", "e-3", "f-1"]
    starting.owned.add("e")
    starting.sync(e=[incident(2, None), incident(3, "us")])  # as after a loss of the state
    assert ids(alertmanager, deployment="prod") == ["e-2", "e-3", "f-1"]
    assert ids(alertmanager, arm="us") == ["e-3"]
    assert ids(alertmanager, deployment="test") == ["e-1", "e-2", "e-3"]


def test_a_partition_that_moves_away_keeps_its_alerts(worker, alertmanager):
    old = worker(alertmanager.url)
    old.sync(e=[incident()])
    before = alertmanager.firing()
    old.owned.clear()
    old.sync(1, e=[incident()])
    old.sync(100)
    assert alertmanager.firing() == before


def test_an_alertmanager_that_was_away_gets_what_it_has_missed(worker, alertmanager):
    own = worker(alertmanager.url)
    own.sync(e=[incident(1, "eu"), incident(2, "us")])
    until(lambda: len(alertmanager.delivered) == 2)
    alertmanager.stop()
    with pytest.raises(httpx.TransportError):
        own.sync(1, e=[incident(2, "us"), incident(3, "asia")])
    alertmanager.start()
    own.sync(2, e=[incident(2, "us"), incident(3, "asia")])
    assert ids(alertmanager) == ["e-2", "e-3"]
    until(lambda: len(alertmanager.delivered) >= 4)
    assert sorted(alertmanager.story()[2:]) == [("asia", "firing"), ("eu", "resolved")]


def test_an_alert_whose_answer_was_lost_is_ended_too(worker, alertmanager, services):
    statuses = [200, 200, 502]

    def proxy(request, body):
        headers = {"Content-Type": "application/json"}
        reply = alertmanager.http.request(
            request.command, request.path, content=body, headers=headers
        )
        return statuses.pop(0) if statuses else 200, reply.text

    own = worker(serve_http(services, proxy))
    own.sync()
    with pytest.raises(Refused, match="POST got 502"):
        own.sync(1, e=[incident()])
    assert ids(alertmanager) == ["e-1"]
    own.sync(2)
    assert ids(alertmanager) == []


def test_thousands_of_incidents_go_in_small_requests(worker, services):
    bodies = []
    own = worker(serve_http(services, lambda _, body: bodies.append(body) or (200, "[]")), "abc")
    own.sync()
    bodies.clear()
    own.sync(1, **{name: [incident(n, "x" * 128) for n in range(1000)] for name in "abc"})
    sent = [alert["labels"]["incident"] for body in bodies for alert in json.loads(body)]
    assert len(sent) == len(set(sent)) == 3000
    assert max(map(len, bodies)) < 500_000


def test_a_refusal_is_retried_and_logged_once_without_the_password(worker, services, caplog):
    seen = []

    def answer(request, _):
        seen.append((request.path.partition("?")[0], request.headers["Authorization"]))
        return (401, "Unauthorized") if len(seen) <= 2 else (200, "[]")

    url = serve_http(services, answer) + "/am"
    own, ups = worker(url.replace("//", "//ada:s%2Fcret@")), []

    async def run():
        task = asyncio.create_task(own.pager.run())
        while not any(ups):
            await asyncio.sleep(0.05)
            sample = own.metrics.registry.get_sample_value
            ups.append(sample("driftarm_alertmanager_up", {"alertmanager": url}))
        task.cancel()

    with caplog.at_level(logging.INFO, "driftarm"):
        asyncio.run(asyncio.wait_for(run(), 30))
    assert (ups[0], ups[-1]) == (0, 1)
    assert set(seen) == {("/am/api/v2/alerts", "Basic YWRhOnMvY3JldA==")}
    failed, recovered = caplog.records
    assert (failed.error, failed.alertmanager) == ("Refused: POST got 401: Unauthorized", url)
    assert recovered.message == "can page again"
