import json

import pytest

from driftarm.client import Client
from tests.harness import until

ADS = '[experiments.ads]\narms = ["a", "b", "c"]\nreward_window = "{}"\nholdout = 0.2\n'


def test_the_client_http_and_kafka_give_the_same_arm(kafka):
    worker = kafka.worker(ADS.format("1h") + 'policy = "uniform"').ready()
    until(lambda: worker.totals("ads"))
    asks = [{"id": f"r{n}"} for n in range(30)] + [{"id": n, "unit": f"u{n}"} for n in range(30)]
    asks += [{"id": f"e{n}", "eligible": ["c", "a"]} for n in range(30)]
    kafka.send({"type": "choose", "experiment": "ads"} | ask for ask in asks)
    by_kafka = until(lambda: len(found := kafka.records("choices")) == len(asks) and found)
    by_http = [worker.http.post("/v1/experiments/ads/choose", json=ask).json() for ask in asks]
    with Client(worker.url) as client:
        by_client = [client.choose("ads", **ask) for ask in asks]
    expected = [(choice.arm, choice.propensity, choice.holdout) for choice in by_client]
    for choices in (by_kafka, by_http):
        assert [(c["arm"], c["propensity"], c["holdout"]) for c in choices] == expected
    assert len(set(expected)) > 6


def test_an_idle_worker_closes_windows_also_after_a_crash(kafka):
    worker = kafka.worker(ADS.format("4s")).ready()
    kafka.send({"type": "exposure", "experiment": "ads", "id": n, "arm": "a"} for n in range(10))
    kafka.send([{"experiment": "ads", "choice": 3, "reward": 1}], partitioner="murmur2")
    until(kafka.is_read_to_the_end)
    worker.kill()
    worker = kafka.worker(ADS.format("4s")).ready()
    until(lambda: worker.totals("ads")["a"] == {"trials": 10, "reward": 1})


@pytest.mark.parametrize("defined_by", ["file", "event"])
def test_a_first_backlog_with_choices_and_rewards_apart_loses_no_reward(kafka, defined_by):
    kafka.create("events", 3)
    producer = kafka.producer()

    def send(partition, **event):
        producer.produce(
            kafka["events"], json.dumps({"experiment": "ads"} | event), partition=partition
        )

    if defined_by == "event":
        for partition in range(3):
            send(partition, type="configure", arms=["a"], reward_window="2s")
    for n in range(20_000):
        send(0, type="exposure", id=n, arm="a", ts=1.7e9 + n / 10)
        if n % 10 == 0:
            send(1 + n % 20 // 10, choice=n, reward=1, ts=1.7e9 + n / 10 + 1)
    producer.flush()
    worker = kafka.worker(ADS.format("2s") if defined_by == "file" else None).ready()
    until(lambda: worker.trials("ads") == 20_000)
    assert (worker.totals("ads")["a"]["reward"], kafka.records("rejects")) == (2000, [])


@pytest.mark.soak
def test_five_million_waiting_choices(kafka):
    def send(start, count):
        """Returns the mean seconds of a commit."""
        before = [worker.metric(f"driftarm_commit_duration_seconds_{x}") for x in ("sum", "count")]
        ids = (f"{n:036}" for n in range(start, start + count))
        events = ({"type": "exposure", "experiment": "ads", "id": id, "arm": "a"} for id in ids)
        kafka.send(events, partitioner="murmur2", **{"compression.type": "lz4"})
        until(lambda: waiting(worker) == start + count, 600)
        after = [worker.metric(f"driftarm_commit_duration_seconds_{x}") for x in ("sum", "count")]
        return (after[0] - before[0]) / (after[1] - before[1])

    def waiting(worker):
        return worker.http.get("/v1/experiments/ads").json().get("waiting")

    config = ADS.format("1d")
    worker = kafka.worker(config, partitions=2).ready()
    commits = [send(start, 10**6) for start in range(0, 5 * 10**6, 10**6)]
    peaks = [worker.memory_bytes("VmHWM")]
    worker.kill()
    pair = [kafka.worker(config).ready(), kafka.worker(config).ready()]
    peaks += [each.memory_bytes("VmHWM") for each in pair]
    pair.pop(0).stop()
    worker = pair[0]
    kafka.send([{"experiment": "ads", "choice": f"{n:036}", "reward": 1} for n in (0, 4_999_999)])
    kafka.send([{"type": "configure", "experiment": "ads", "reward_window": None}])
    until(lambda: worker.totals("ads")["a"] == {"trials": 5_000_000, "reward": 2}, 300)
    print("ms a commit, by million:", [round(1000 * seconds, 1) for seconds in commits])
    print("peak MB:", [peak // 10**6 for peak in peaks])
    assert max(peaks) < 10**9
