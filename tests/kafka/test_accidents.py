"""Ordinary accidents of a pipeline cost no click, and leave no confirmed alert."""

import json
import signal
import time
import zlib

from aiokafka.partitioner import murmur2

from tests.harness import until
from tests.kafka.test_lost_input import make_anew

PARTITIONS = 3


def home_of(name):
    return (murmur2(name.encode()) & 0x7FFFFFFF) % PARTITIONS


def config(window, *names):
    keys = 'arms = ["a", "b"]\n' + f"reward_window = {window}\n" * bool(window)
    return "".join(f"[experiments.{name}]\n{keys}" for name in names or ["ads"])


def traffic(ids, ts=lambda id: time.time(), name="ads"):
    """Exposures, and the clicks of one in five."""
    times = {id: {"experiment": name, "ts": ts(id)} for id in ids}
    exposures = [times[id] | {"type": "exposure", "id": id, "arm": "ab"[id % 2]} for id in ids]
    return exposures, [times[id] | {"choice": id, "reward": 1} for id in ids if id % 10 < 2]


def send_to(kafka, partition, events):
    producer = kafka.producer()
    for event in events:
        producer.produce(kafka["events"], json.dumps(event), partition=partition)
    assert producer.flush(60) == 0


def give_a_past(kafka, worker, ts=lambda id: time.time(), name="ads"):
    """So that missing clicks would raise an alert."""
    exposures, clicks = traffic(range(-2000, 0), ts, name)
    kafka.send(sorted(exposures + clicks, key=lambda event: event["ts"]))
    until(lambda: worker.trials(name) >= 1000)


def assert_exact(kafka, worker, trials, name="ads"):
    each = {"trials": trials // 2, "reward": trials // 10}
    until(lambda: worker.trials(name) == trials)
    until(lambda: worker.totals(name) == {"a": each, "b": each}, 20)
    assert (kafka.records("rejects"), kafka.records("alerts")) == ([], [])


def test_clicks_behind_another_producers_open_transaction(kafka):
    worker = kafka.worker(config(8)).ready()
    give_a_past(kafka, worker)
    exposures, clicks = traffic(range(2000))
    kafka.send(exposures)
    other = kafka.producer(**{"transactional.id": f"{kafka.prefix}-other"})
    other.init_transactions(60)
    other.begin_transaction()
    kafka.send([{"type": "reset", "experiment": "ads"}], producer=other)
    kafka.send(clicks)
    time.sleep(22)
    progress = min(worker.series("driftarm_last_progress_timestamp_seconds"))
    assert (worker.metric("driftarm_lag_records"), worker.trials("ads")) == (401, 2000)
    assert time.time() - progress > 20
    other.abort_transaction(60)
    assert_exact(kafka, worker, 4000)
    assert worker.metric("driftarm_lag_records") == 0


def test_clicks_whose_forwarder_is_killed(kafka):
    kafka.timeout = 12  # so that its partition has no owner for longer than the window
    names = [f"ads-{n}" for n in range(30)]
    workers = [kafka.worker(config(6, *names)) for _ in range(2)]

    def partitions(worker):
        lags = worker.http.get("/metrics").text.split('driftarm_lag_records{partition="')[1:]
        return {int(text[0]) for text in lags}

    until(lambda: all(w.is_ready() for w in workers) and all(map(partitions, workers)))
    survivor, forwarder = workers
    name = next(
        name
        for name in names
        if home_of(name) in partitions(survivor)
        and zlib.crc32(name.encode()) % PARTITIONS in partitions(forwarder)
    )
    give_a_past(kafka, survivor, name=name)
    exposures, clicks = traffic(range(2000), name=name)
    kafka.send(exposures)
    until(lambda: survivor.http.get(f"/v1/experiments/{name}").json()["waiting"] == 2000)
    forwarder.process.send_signal(signal.SIGKILL)
    kafka.send(clicks)
    assert_exact(kafka, survivor, 4000, name)
    assert survivor.metric("driftarm_corrected_trials_total") == 0


def test_exposures_that_come_before_their_clicks_after_an_outage(kafka):
    worker, outage = kafka.worker(config(30)).ready(), time.time() - 1240
    give_a_past(kafka, worker, lambda id: outage + id / 5)
    exposures, clicks = traffic(range(6000), lambda id: outage + id / 5)
    kafka.send(exposures)
    time.sleep(2)
    kafka.send(clicks, partitioner="murmur2")
    assert len(clicks) == 1200
    assert_exact(kafka, worker, 8000)


def test_old_exposures_and_a_new_partition_that_is_far_behind(kafka):
    worker, began = kafka.worker(config(10)).ready(), time.time()
    exposures, clicks = traffic(range(1000))
    kafka.send(exposures, partitioner="murmur2")
    old, _ = traffic(range(1002, 1006), lambda id: began - 3 * 86400 + 50 * (id - 1000))
    kafka.send(old + exposures, partitioner="murmur2")
    until(lambda: worker.metric("driftarm_repeated_events_total") == 1000)
    assert worker.trials("ads") == 0 or time.time() > began + 10
    until(lambda: worker.trials("ads") == 1004)
    send_to(kafka, (home_of("ads") + 1) % PARTITIONS, clicks)
    each = {"trials": 502, "reward": 100}
    until(lambda: worker.totals("ads") == {"a": each, "b": each})
    assert (kafka.records("rejects"), kafka.records("alerts")) == ([], [])


def test_old_record_timestamps_cost_no_click_after_a_restart(kafka):
    """Stream processors and mirrors give a record the time of its event."""

    def send(events):
        producer = kafka.producer()
        for event in events:
            stamp = int(1000 * event["ts"])
            producer.produce(kafka["events"], json.dumps(event), "ads", timestamp=stamp)
        assert producer.flush(60) == 0

    worker, old = kafka.worker(config(2)).ready(), time.time() - 3 * 3600
    exposures, clicks = traffic(range(100), lambda id: old)
    time.sleep(3)
    worker.stop()
    send(exposures)
    worker = kafka.worker(config(2)).ready()
    until(lambda: worker.trials("ads") == 100)
    send(clicks)
    assert_exact(kafka, worker, 100)


def test_windows_still_close_after_the_input_topic_is_made_anew(kafka):
    worker = kafka.worker(config(2), partitions=1).ready()
    give_a_past(kafka, worker)
    make_anew(kafka, "events")
    kafka.send(traffic(range(10))[0])
    until(lambda: worker.trials("ads") == 2010)
    assert {reject["cause"] for reject in kafka.records("rejects")} == {"lost"}


def test_ids_are_forgotten_though_one_came_through_a_second_partition(kafka):
    def rewards(ids, minute=None):
        for id in ids:
            ts = 1.7e9 + 60 * (id if minute is None else minute)
            yield {"experiment": "ads", "arm": "a", "reward": 0, "id": id, "ts": ts}

    worker = kafka.worker(config(None)).ready()
    send_to(kafka, (home_of("ads") + 1) % PARTITIONS, rewards([0]))
    until(lambda: worker.trials("ads") == 1)
    kafka.send(rewards(range(1, 180)), partitioner="murmur2")
    until(lambda: worker.trials("ads") == 180)
    time.sleep(8)
    kafka.send(rewards([179, 125, 110, 0], 179), partitioner="murmur2")
    until(lambda: worker.metric("driftarm_repeated_events_total") == 2)
    until(lambda: worker.trials("ads") == 182, 10)
