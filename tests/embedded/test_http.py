import base64
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from driftarm.service import limits
from driftarm.service.web.body import split_events
from tests.harness import Services

CONFIG = """
[experiments.home]
arms = ["a", "b"]
[experiments."shop/cart"]
arms = ["a", "b", "c"]
[experiments.errors]
mode = "monitor"
"""
CLICK = {"experiment": "home", "arm": "a", "reward": 1}
LINE = json.dumps(CLICK)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with Services(tmp_path_factory.mktemp("server")) as services:
        server = services.start(config=CONFIG).ready()
        yield server
        server.stop()


@pytest.mark.parametrize(
    ("body", "accepted", "rejected"),
    [
        (LINE, 1, []),
        (json.dumps(CLICK, indent=2), 1, []),
        (f"[{LINE},{LINE}]", 2, []),
        ("[]", 0, []),
        (f"\ufeff{LINE}\r\n\r\n{LINE}\r\n", 2, []),
        (f"{LINE}\n{{oops\n{LINE}", 2, [1]),
        (f"[1]\n{LINE}", 1, [0]),
        (json.dumps([CLICK, CLICK | {"reward": float("nan")}, CLICK | {"x": '],"'}]), 2, [1]),
        (f"[{'[' * 100_000}{']' * 100_000},{LINE}]", 1, [0]),
        (json.dumps([CLICK | {"arm": "z"}, 7]), 0, [0, 1]),
        ("", 0, [0]),
        ('{\n  "experiment": "home",\n}', 0, [0]),
    ],
    ids=range(12),
)
def test_bodies(server, body, accepted, rejected):
    before = server.trials("home")
    reply = server.http.post("/v1/events", content=body)
    assert reply.status_code == (422 if rejected and not accepted else 202)
    assert reply.json()["accepted"] == accepted
    assert [reject["index"] for reject in reply.json()["rejected"]] == rejected
    assert server.trials("home") == before + accepted


def test_two_objects_on_one_line_are_not_two_events():
    assert len(split_events(f"{LINE},{LINE}".encode())) == 1


def test_choose(server):
    def choose(name="shop/cart", **body):
        return server.http.post(f"/v1/experiments/{name}/choose", json=body)

    first = choose(id="r1").json()
    assert first["propensity"] == pytest.approx(1 / 3)
    assert choose(id="r1").json()["arm"] == first["arm"]
    assert choose(eligible=["c"], unit=7).json().items() >= {("arm", "c"), ("unit", "7")}
    assert server.http.post("/v1/experiments/home/choose").json()["type"] == "choice"
    assert choose(eligible=[]).status_code == 422
    assert choose(id=[]).status_code == 422
    assert choose("errors").status_code == 409
    assert "[experiments.nope]" in choose("nope").json()["detail"]


@pytest.mark.parametrize(
    ("method", "path", "status", "advice"),
    [
        ("GET", "/v1/experiments/home/choose", 405, "POST"),
        ("GET", "/v1/events", 405, "POST"),
        ("POST", "/v1/experiments/home/choose?unit=u1", 422, "JSON body"),
        ("GET", "/v1/alerts?limit=x", 422, "`limit`"),
    ],
)
def test_a_slip_gets_advice(server, method, path, status, advice):
    reply = server.http.request(method, path)
    assert reply.status_code == status
    assert advice in reply.json()["detail"]


def test_an_alert_shows_in_the_api_and_the_metrics(server):
    assert server.metric("driftarm_alerts_total", experiment="errors") == 0
    arm = 'a"\\<b>'
    counts = {"experiment": "errors", "arm": arm, "trials": 1000}
    server.send(*(counts | {"reward": reward} for reward in [20] * 20 + [200]))
    server.send(counts | {"reward": 200})
    alert, verdict = server.http.get("/v1/alerts?experiment=errors").json()
    assert (verdict["alert"], verdict["verdict"]) == (alert["id"], "confirmed")
    assert (alert["arm"], alert["direction"]) == (arm, "up")
    assert server.metric("driftarm_alerts_total", direction="up", experiment="errors") == 1
    assert server.metric("driftarm_arm_trials_total", arm=arm) == 22_000
    listed = {view["experiment"]: view for view in server.http.get("/v1/experiments").json()}
    assert listed["errors"]["arms"] == {arm: {"trials": 22_000, "reward": 800}}


@pytest.mark.parametrize(
    "headers",
    [{"Origin": "https://elsewhere.example"}, {"Origin": "null"}, {"Host": "rebound.example"}],
)
def test_a_page_from_another_origin_cannot_write(server, headers):
    before = server.trials("home")
    assert server.http.post("/v1/events", content=LINE, headers=headers).status_code == 403
    assert server.trials("home") == before
    assert server.http.post("/v1/events", content=LINE, headers={"Origin": server.url}).is_success


def test_bodies_past_the_limits_are_refused(server):
    chunks = iter([b" " * (1 << 20)] * 17)
    for body in (b" " * (limits.BODY_BYTES + 1), chunks, b"1\n" * (limits.BODY_EVENTS + 1)):
        assert server.http.post("/v1/events", content=body).status_code == 413


def test_overload_is_refused_and_only_what_was_acknowledged_counts(server):
    body = (json.dumps(CLICK | {"padding": "x" * 100}) + "\n").encode() * 90_000
    before = server.trials("home")
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda _: server.http.post("/v1/events", content=body), range(12)))
    codes = [reply.status_code for reply in replies]
    assert set(codes) == {202, 503}
    assert server.trials("home") == before + 90_000 * codes.count(202)


@pytest.mark.parametrize("token", ["s3cret", ""])
def test_off_loopback_all_but_the_probes_need_the_token(services, token):
    server = services.start(
        "--host", "0.0.0.0", config=CONFIG, env={"DRIFTARM_TOKEN": token}
    ).ready()
    basic = "Basic " + base64.b64encode(f"anyone:{token}".encode()).decode()

    def status(path, authorization=None):
        headers = {"Authorization": authorization} if authorization else {}
        return server.http.get(path, headers=headers).status_code

    assert {status(path) for path in ("/healthz", "/readyz")} == {200}
    assert status("/metrics") == (401 if token else 200)
    assert status("/metrics", "Bearer s3cret") == 200
    assert {status(path) for path in ("/", "/v1/alerts", "/v1/experiments")} == {401}
    assert server.send(CLICK).status_code == status("/v1/alerts", "Bearer wrong") == 401
    for authorization in ("Bearer s3cret", basic):
        assert status("/v1/alerts", authorization) == (200 if token else 401)
    assert "s3cret" not in server.log.read_text()
