"""Exposures and clicks in real time, from two senders that know nothing of driftarm's homes."""

import random
import time
from itertools import count

NAMES = [f"live-{n}" for n in range(6)]
WINDOW = 4
CONFIG = "".join(
    f'[experiments.{name}]\narms = ["a", "b"]\nreward_window = {WINDOW}\ndelta = 1e-4\n'
    "outcomes = true\n"
    for name in NAMES
)


class LiveTraffic:
    def __init__(self, kafka, seed):
        self.totals = {name: {arm: {"trials": 0, "reward": 0} for arm in "ab"} for name in NAMES}
        self.sent = 0
        self._kafka, self._coin = kafka, random.Random(seed)

    def send(self, over):
        """Exposures go by librdkafka's own partitioner, and clicks go with no key. Some clicks are
        sent long after their window has closed, and some events are sent twice."""
        kafka, coin, ids = self._kafka, self._coin, count()
        servers, trackers, on_their_way = kafka.producer(), kafka.producer(), []
        while on_their_way or not over.is_set():
            now, exposures = time.time(), []
            for _ in range(0 if over.is_set() else 60):
                name, arm, id = coin.choice(NAMES), coin.choice("ab"), next(ids)
                event = {"experiment": name, "ts": now}
                exposures += [event | {"type": "exposure", "id": id, "arm": arm}] * self._copies()
                self.totals[name][arm]["trials"] += 1
                if coin.random() < 0.2:
                    self.totals[name][arm]["reward"] += 1
                    ts = now + coin.uniform(0, WINDOW - 0.1)
                    click = event | {"choice": id, "reward": 1, "ts": ts}
                    for _ in range(self._copies()):
                        on_their_way.append((ts + 3 * WINDOW * (coin.random() < 0.05), click))
            clicks = [click for due, click in on_their_way if due <= now]
            on_their_way = [(due, click) for due, click in on_their_way if due > now]
            kafka.send(exposures, producer=servers)
            kafka.send(clicks, keyed=False, producer=trackers)
            self.sent += len(exposures) + len(clicks)
            time.sleep(0.2)

    def _copies(self):
        return 1 + (self._coin.random() < 0.03)

    def alerts_that_stand(self):
        """The rates never change, so a confirmed alert would be false."""
        records = [r for r in self._kafka.records("alerts") if r["experiment"] in NAMES]
        last = {r["alert"]: r["verdict"] for r in records if r["type"] == "verdict"}
        return [alert for alert, verdict in last.items() if verdict == "confirmed"]
