"""The worker's main job, on a real broker."""

import asyncio
import csv
import json
import random
import sys
import time
from collections import Counter
from pathlib import Path

import pytest
from aiokafka.errors import KafkaConnectionError

from driftarm.service.kafka.follower import Follower
from driftarm.service.kafka.worker import KafkaWorker
from driftarm.service.settings import Settings
from tests.harness import assert_clear_failure, driftarm, free_port, json_lines, public_file, until

HOME = '[experiments.home]\narms = ["a", "b", "c"]\n'
CLICK = {"experiment": "home", "arm": "a", "reward": 1}


def test_a_closed_loop_follows_the_best_arm_and_alerts(kafka):
    """Besson and Kaufmann's first problem: one arm changes after every 1,000 steps."""
    means = [(0.3, 0.5, 0.9), (0.3, 0.2, 0.9), (0.3, 0.2, 0.1), (0.7, 0.2, 0.1), (0.7, 0.5, 0.1)]
    kafka.worker(HOME, partitions=1).ready()
    producer, choices = kafka.producer(**{"linger.ms": 0}), kafka.consumer("choices")
    coin, played = random.Random(1), []

    def next_arm():
        message = until(lambda: (m := choices.poll(1)) is not None and not m.error() and [m])[0]
        return json.loads(message.value())["arm"]

    rewards = []
    for start in range(0, 5000, 20):
        asks = [{"type": "choose", "experiment": "home", "id": start + n} for n in range(20)]
        kafka.send(rewards + asks, producer=producer)
        arms = [next_arm() for _ in asks]
        rates = dict(zip("abc", means[start // 1000], strict=True))
        rewards = [CLICK | {"arm": arm, "reward": coin.random() < rates[arm]} for arm in arms]
        played += arms

    for segment, best in enumerate("ccaaa"):
        last = Counter(played[segment * 1000 + 700 : segment * 1000 + 1000])
        assert last.most_common(1)[0][0] == best

    def alerts():
        return {(a["arm"], a["direction"]) for a in kafka.records("alerts") if a["type"] == "alert"}

    # An alert whose scope is still open comes once the traffic has paused.
    until(lambda: alerts() >= {("c", "down"), ("a", "up")}, 40)
    assert kafka.records("allocations")[-1]["recommended"] == "a"


def test_public_data_gives_the_files_totals_and_replays_alerts_across_a_restart(kafka, tmp_path):
    with public_file("open-bandit-men.csv").open() as file:
        shop = [
            {"experiment": "shop", "arm": int(row["item_id"]), "reward": int(row["click"])}
            | {"ts": row["timestamp"]}
            for row in csv.DictReader(file)
        ]
    flags = public_file("elec2-price-up.csv").read_text().split()[1:]
    prices = [
        {"experiment": "price", "arm": "up", "reward": int(flag), "ts": 831427200 + 1800 * n}
        for n, flag in enumerate(flags)
    ]
    config = f'[experiments.shop]\narms = {list(range(34))}\n[experiments.price]\nmode = "monitor"'
    expected = {}
    for event in shop + prices:
        arms = expected.setdefault(event["experiment"], {})
        totals = arms.setdefault(str(event["arm"]), {"trials": 0, "reward": 0})
        totals["trials"] += 1
        totals["reward"] += event["reward"]

    worker = kafka.worker(config).ready()
    kafka.send(shop[:5000] + prices[:22000])
    until(lambda: worker.trials("price") == 22000)
    worker.stop()
    kafka.send(shop[5000:] + prices[22000:])
    worker = kafka.worker(config).ready()
    until(lambda: {name: worker.totals(name) for name in expected} == expected)

    (tmp_path / "events.jsonl").write_text("\n".join(map(json.dumps, shop + prices)))
    output = driftarm("replay", tmp_path / "events.jsonl", "--config", tmp_path / "config-0.toml")
    replayed = [
        r for r in json_lines(output.stdout) if r["type"] in ("alert", "verdict", "resolved")
    ]
    alerts = [record for record in replayed if record["type"] == "alert"]
    assert len(alerts) > 10
    assert kafka.records("alerts") == replayed
    assert worker.metric("driftarm_alerts_total") == len(alerts)
    delays = sum(alert["delay_samples"] for alert in alerts)
    assert worker.metric("driftarm_estimated_detection_delay_samples_sum") == delays
    assert worker.metric("driftarm_arm_trials_total", experiment="shop") == 10_000
    assert worker.metric("driftarm_arm_reward", experiment="price") == 19_237


def test_bad_records_become_rejects_and_stall_nothing(kafka):
    worker = kafka.worker(HOME).ready()
    just_fits = random.Random(0).randbytes(1_048_000)
    bad = [b"{", b"", None, b'{"experiment":"home","arm":"a","reward":NaN}', just_fits]
    bad += [CLICK | {"reward": 2}, CLICK | {"arm": "z"}, CLICK | {"experiment": "nope"}]
    kafka.send([e for record in bad for e in (record, CLICK)], **{"message.max.bytes": 2_000_000})

    until(lambda: worker.trials("home") == len(bad))
    rejects = until(lambda: len(found := kafka.records("rejects")) == len(bad) and found)
    reasons = " ".join(reject["reason"] for reject in rejects)
    for cause in ("valid JSON", "empty", "NaN", "too large", "range", "unknown arm", "experiment"):
        assert cause in reasons
    assert {tuple(reject["source"]) for reject in rejects} == {("partition", "offset")}
    assert worker.metric("driftarm_rejects_total") == len(bad)


def test_a_start_outlasts_a_broker_that_fails_meanwhile(kafka, monkeypatch):
    failures, catch_up = [KafkaConnectionError("gone")], Follower.catch_up

    async def flaky(follower):
        await catch_up(follower)
        if failures:
            raise failures.pop()

    async def start():
        worker = KafkaWorker({}, Settings(kafka=kafka.address, prefix=kafka.prefix, partitions=1))
        await worker.start()
        await worker.close()

    monkeypatch.setattr(Follower, "catch_up", flaky)
    asyncio.run(start())
    assert (failures, [m.key() for m in kafka.messages("status")]) == ([], [b"homes"])


def test_a_restart_does_not_undo_a_later_change(kafka):
    worker = kafka.worker(HOME).ready()
    worker.send({"type": "configure", "experiment": "home", "arms": ["a", "d"]})
    until(lambda: "d" in (worker.totals("home") or {}))
    worker.stop()
    worker = kafka.worker(HOME).ready()
    assert worker.http.get("/v1/allocations/home").json()["weights"].keys() == {"a", "d"}
    assert "driftarm apply" in worker.log.read_text()


def test_a_deleted_experiment_leaves_no_allocation_and_no_series(kafka):
    worker = kafka.worker(HOME).ready()
    until(lambda: worker.totals("home"))
    worker.send({"type": "delete", "experiment": "home"})
    until(lambda: worker.http.get("/v1/experiments/home").status_code == 404)
    assert kafka.messages("allocations")[-1].value() is None
    assert worker.metric("driftarm_alerts_total") is None


def test_the_demo_runs_through_kafka(kafka):
    result = driftarm("demo", "--kafka", kafka.address, "--prefix", kafka.prefix)
    assert "blue went down" in result.stdout
    assert "clicks won" in result.stdout


@pytest.mark.parametrize("command", ["serve", "demo"])
def test_an_unreachable_broker_gives_one_message(command):
    began = time.monotonic()
    result = driftarm(command, "--kafka", f"127.0.0.1:{free_port()}", "--port", 0)
    assert_clear_failure(result, "cannot reach Kafka")
    assert len(result.stderr.splitlines()) == 1
    assert time.monotonic() - began < 60


def test_outcomes_wait_for_their_topic_and_an_operation_behind_them_is_pending(kafka):
    command = [sys.executable, Path(__file__).with_name("without_the_right_to_create.py")]
    worker = kafka.worker(HOME, partitions=1, command=command).ready()
    home = {"experiment": "home"}
    assert "pending" not in worker.send(home | {"type": "configure", "outcomes": True}).json()
    reply = worker.send(home | {"arm": "a", "reward": 1}, home | {"type": "pause", "arm": "a"})
    assert reply.json() == {"accepted": 2, "rejected": [], "pending": [1]}
    assert "`outcomes = true` needs it" in worker.log.read_text()
    kafka.create("outcomes", 1)
    until(lambda: worker.http.get("/v1/experiments/home").json()["paused"] == ["a"])
    assert [outcome["reward"] for outcome in kafka.records("outcomes")] == [1]
