"""Traffic through three workers while things break.

Past-dated traffic must give the records that the same log gives when read undisturbed. Live traffic
must give the totals that were sent.
"""

import random
import signal
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from threading import Event

import duckdb
import msgspec

from driftarm.service.config import read_config
from driftarm.service.engine.engine import Engine
from driftarm.service.engine.records import Batch, is_alert
from tests.harness import DRIFTARM, driftarm, until
from tests.kafka import ab_traffic, live_traffic

PLAIN = [f"plain-{n}" for n in range(6)]
JOINED = [f"joined-{n}" for n in range(6)]
CONFIG = "".join(f'[experiments.{name}]\narms = ["a", "b", "c"]\n' for name in PLAIN) + "".join(
    f'[experiments.{name}]\narms = ["a", "b", "c"]\nreward_window = "90m"\n' for name in JOINED
)
CONFIG += live_traffic.CONFIG + ab_traffic.CONFIG
ROUND = 1200  # events, and an hour of event time: no pause of the test can close a window


def one_round(coin, number):
    for n in range(ROUND // 3):
        id, arm, ts = f"{number}-{n}", coin.choice("abc"), 1e9 + 3600 * number
        clicked = coin.random() < (0.1, 0.8)[(number // 12 + ord(arm)) % 2]
        plain = {"experiment": coin.choice(PLAIN), "ts": ts}
        joined = {"experiment": JOINED[n % len(JOINED)], "ts": ts}
        yield plain | {"arm": arm, "reward": int(clicked)}
        if n % 4 == 0:
            yield joined | {"type": "choose", "id": id}
        else:
            yield joined | {"type": "exposure", "id": id, "arm": arm}
        if clicked:
            yield joined | {"choice": coin.choice([id, id, id, f"{number - 1}-{n}"]), "reward": 1}
        else:
            yield plain | ({"type": "choose", "id": id} if n % 50 else {"arm": "z", "reward": 0})


@dataclass
class Outcome:
    totals: dict
    results: dict
    choices: dict
    alerts: dict
    rejects: list


class Drill:
    def __init__(self, kafka, cluster, seed, command=DRIFTARM):
        self.kafka, self.cluster, self.command = kafka, cluster, command
        self.coin, self.seed, self.sent = random.Random(seed), seed, 0
        self.live = live_traffic.LiveTraffic(kafka, seed)
        self.workers = [self.new_worker() for _ in range(3)]

    def new_worker(self):
        return self.kafka.worker(CONFIG, partitions=6, command=self.command)

    def settle(self):
        for worker in self.workers:
            worker.ready()

    def run(self, faults, events):
        """Traffic flows until the faults are over, and at least `events` are sent."""
        self.settle()
        over = Event()
        with ThreadPoolExecutor() as pool:
            senders = [pool.submit(self._send, events, over), pool.submit(self.live.send, over)]
            try:
                for fault in faults:
                    time.sleep(self.coin.uniform(0.2, 1.5))
                    fault(self)
            finally:
                over.set()
            for sender in senders:
                sender.result()
        self.settle()

    def _send(self, events, over):
        coin, producer = random.Random(self.seed), self.kafka.producer(partitioner="murmur2")
        for number in range(20_000):
            if over.is_set() and self.sent >= events:
                break
            self.kafka.send(one_round(coin, number), producer=producer)
            self.kafka.send(ab_traffic.one_round(coin, number), producer=producer)
            self.sent += ROUND
            over.wait(0.25)
        closing = {"type": "configure", "reward_window": None, "ts": 1e9 + 3600 * number}
        self.kafka.send(
            [closing | {"experiment": name} for name in JOINED + ab_traffic.NAMES],
            producer=producer,
        )

    def pick(self):
        return self.workers.pop(self.coin.randrange(len(self.workers)))

    def kill(self):
        """Sometimes while the others are still restoring."""
        self.pick().kill()
        self.workers.append(self.new_worker())
        if self.coin.random() < 0.7:
            self.settle()

    def freeze(self):
        self.settle()
        frozen = self.pick()
        frozen.process.send_signal(signal.SIGSTOP)
        until(lambda: sum(map(_partitions_running, self.workers)) == 6)
        time.sleep(1)
        frozen.process.send_signal(signal.SIGCONT)
        self.workers.append(frozen)

    def join_and_leave(self):
        self.workers.append(self.new_worker())
        self.settle()
        self.pick().stop()

    def restart_broker(self, node=0, away=0):
        self.cluster.kill(node)
        time.sleep(away)
        self.cluster.start(node)

    def lose_leader(self):
        topic = self.kafka.admin.list_topics(timeout=30).topics[self.kafka["state"]]
        self.restart_broker(topic.partitions[0].leader, away=20)

    def expected(self):
        engine = Engine()
        outputs = engine.apply_file(read_config(self.kafka.services.folder / "config-0.toml"), 0)[0]
        for m in self.kafka.messages("events"):
            if b'"live-' in m.value():
                continue
            origin = {"partition": m.partition()}
            batch = Batch([m.value()], [m.timestamp()[1] / 1000], [m.offset()], "offset", origin)
            outputs += engine.process(batch)
        records = msgspec.to_builtins(outputs)
        return _outcome(
            {name: engine.status(name).totals() for name in PLAIN + JOINED},
            {name: _plain(engine.status(name).results()) for name in ab_traffic.NAMES},
            [record for record in records if record["type"] == "choice"],
            msgspec.to_builtins(list(filter(is_alert, outputs))),
            [record for record in records if record["type"] == "reject"],
        )

    def actual(self):
        until(lambda: self.kafka.is_read_to_the_end(), 180)
        time.sleep(2)  # statuses follow within a second
        totals = {name: self.workers[0].totals(name) for name in PLAIN + JOINED}
        choices, alerts, rejects = map(self.kafka.records, ("choices", "alerts", "rejects"))
        alerts = [alert for alert in alerts if alert["experiment"] not in live_traffic.NAMES]
        views = {
            name: self.workers[0].http.get(f"/v1/experiments/{name}") for name in ab_traffic.NAMES
        }
        results = {name: view.json()["results"] for name, view in views.items()}
        return _outcome(totals, results, choices, alerts, rejects)

    def outcome_sequences(self):
        sequences = defaultdict(list)
        for record in self.kafka.records("outcomes"):
            sequences[record["experiment"]].append(record["sequence"])
        return sequences

    def exported_totals(self, name):
        file = self.kafka.services.folder / f"{name}.parquet"
        assert driftarm("export", name, file, "--url", self.workers[0].url).returncode == 0
        query = "SELECT arm, sum(trials), sum(reward) FROM read_parquet($1) GROUP BY arm"
        rows = duckdb.execute(query, [str(file)]).fetchall()
        return {arm: {"trials": trials, "reward": reward} for arm, trials, reward in rows}

    def live_totals(self):
        """Once every window has closed."""
        worker, names = self.workers[0], live_traffic.NAMES
        views = [f"/v1/experiments/{name}" for name in names]
        until(lambda: not any(worker.http.get(view).json()["waiting"] for view in views))
        return {name: worker.totals(name) for name in names}


def _partitions_running(worker):
    return worker.http.get("/metrics").text.count("driftarm_lag_records{")


def _plain(value):
    return msgspec.json.decode(msgspec.json.encode(value))


def _outcome(totals, results, choices, alerts, rejects):
    def by_experiment(records):
        groups = defaultdict(list)
        for record in records:
            groups[record["experiment"]].append(record)
        return groups

    for choice in choices:
        # In a long pause the clock shows the monitor some open trials earlier, which moves the
        # next weights by about 10⁻⁴. The undisturbed reading has no clock.
        if choice["experiment"] in JOINED:
            del choice["propensity"]
    places = sorted((r["source"]["partition"], r["source"]["offset"], r["reason"]) for r in rejects)
    return Outcome(totals, results, by_experiment(choices), by_experiment(alerts), places)
