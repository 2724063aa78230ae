"""Neither a failing experiment, nor costly events, nor idle ones wear a service down."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.harness import until

CONFIG = '[experiments.bad]\narms = ["a"]\n[experiments.good]\narms = ["a"]\n'


@pytest.fixture(params=["embedded", "kafka"])
def start(request, services):
    if request.param == "embedded":
        return lambda config, **options: services.start(config=config, **options).ready()
    kafka = request.getfixturevalue("kafka")
    return lambda config, **options: kafka.worker(config, partitions=1, **options).ready()


def test_an_error_in_one_experiment_leaves_the_others_running(start):
    def reward(name, arm="a"):
        return {"experiment": name, "arm": arm, "reward": 1}

    server = start(CONFIG, command=[sys.executable, Path(__file__).with_name("with_a_bug.py")])
    server.send(reward("bad"), reward("bad", "trigger"), reward("bad"), reward("good"))
    until(lambda: server.trials("good") == 1)
    assert "ZeroDivisionError" in server.log.read_text()
    server.kill()
    server = start(CONFIG)
    assert server.metric("driftarm_experiment_failed", experiment="bad") == 1
    assert "ZeroDivisionError" in server.http.get("/v1/experiments/bad").json()["failure"]
    assert [reject["cause"] for reject in server.http.get("/v1/rejects").json()] == ["failed"] * 2
    server.send({"type": "reset", "experiment": "bad"}, reward("bad"))
    until(lambda: server.trials("bad") == 2)
    assert server.metric("driftarm_experiment_failed") == 0


def test_costly_events_keep_a_service_from_neither_its_probes_nor_its_group(start):
    server = start(f"[experiments.wide]\narms = {list(range(1000))}\nreward_window = 3600\n")
    asks = [{"type": "choose", "experiment": "wide", "id": n, "unit": n} for n in range(3000)]
    slowest = 0.0

    def is_done():
        nonlocal slowest
        began = time.monotonic()
        server.http.get("/healthz")
        slowest = max(slowest, time.monotonic() - began)
        return (
            sending.done() and server.http.get("/v1/experiments/wide").json().get("waiting") == 3000
        )

    with ThreadPoolExecutor() as pool:
        sending = pool.submit(server.send, *asks)
        until(is_done)
    assert slowest < 1
    assert server.log.read_text().count('"assigned"') <= 1


@pytest.mark.soak
def test_an_idle_worker_with_many_open_windows_does_next_to_nothing(kafka):
    kafka.timeout = 10  # the default, which sets the pace of heartbeats
    worker, names = kafka.worker(partitions=12).ready(), [f"e{n}" for n in range(10_000)]
    events = [{"type": "configure", "arms": ["a"], "reward_window": "1d"}]
    events.append({"type": "exposure", "id": 1, "arm": "a"})
    kafka.send(({"experiment": name} | e for name in names for e in events), partitioner="murmur2")
    until(lambda: worker.metric("driftarm_events_total", type="exposure") == len(names))
    time.sleep(10)

    def written():
        roles = ("state", "status", "allocations")
        return sum(len(m.value() or b"") for role in roles for m in kafka.messages(role))

    before, cpu, began = written(), worker.cpu_seconds(), time.monotonic()
    time.sleep(60)  # each partition stores its clock once a minute
    share = (worker.cpu_seconds() - cpu) / (time.monotonic() - began)
    rate = (written() - before) / 60
    print(f"idle: {share:.1%} of a core, {rate:.0f} bytes a second")
    assert (rate < 10_000, share < 0.02) == (True, True)


@pytest.mark.soak
def test_a_trickle_of_events_to_a_large_monitor_costs_little(kafka):
    """Each status walks all streams, so a worker must space them though it has time to spare."""
    worker = kafka.worker('[experiments.wide]\nmode = "monitor"\n', partitions=1).ready()
    events = [{"experiment": "wide", "arm": n, "reward": 0} for n in range(100_000)]
    kafka.send(events)
    until(lambda: worker.trials("wide") == len(events))
    producer, cpu, began = kafka.producer(), worker.cpu_seconds(), time.monotonic()
    for event in events[:30]:
        kafka.send([event], producer=producer)
        time.sleep(1)
    share = (worker.cpu_seconds() - cpu) / (time.monotonic() - began)
    print(f"one event a second: {share:.1%} of a core")
    until(lambda: worker.trials("wide") == len(events) + 30)
    assert share < 0.09
