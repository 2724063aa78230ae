"""An ad server that follows the engine's allocations, and reports clicks when they happen."""

import heapq
import math

import numpy as np

from driftarm.service.engine.records import Batch
from tests.engine.rig import T0, Rig, of_type

MINUTE, HOUR, DAY = 60, 3600, 86400


def log_normal(median, sigma=1.5):
    """`median` is one for all arms, or one for each."""
    return lambda arm, random: np.take(median, arm, mode="clip") * random.lognormal(0, sigma)


def within_a_minute(arm, random):
    return random.uniform(1, 60)


class AdServer(Rig):
    """The arms are named by their numbers. Change the attributes between calls of `run`."""

    def __init__(self, rates, delay, per_day=100_000, seed=0, **definition):
        arms = list(range(len(rates)))
        super().__init__(**{"arms": arms, "reward_window": "24h", "seed": seed} | definition)
        self.rates, self.delay, self.per_day = np.array(rates, float), delay, per_day
        self.read_at = lambda happened: happened  # when the pipeline delivers a click
        self.has_timestamps, self.cycle = True, 0.0
        self.random, self.now, self.served, self.regret = np.random.default_rng(seed), 0, 0, 0.0
        self.shares = np.full(len(arms), 1 / len(arms))
        self._clicks = []

    @property
    def leader(self):
        return int(self.shares.argmax())

    def run(self, seconds):
        """A minute at a time. Returns each arm's share of the traffic."""
        served = np.zeros(len(self.rates))
        for _ in range(math.ceil(seconds / MINUTE)):
            served += self._serve_a_minute()
        return served / max(1, served.sum())

    def minutes_until(self, holds, most):
        for minute in range(most):
            if holds():
                return minute
            self.run(MINUTE)
        return math.inf

    def _serve_a_minute(self):
        random, count, events = self.random, self.random.poisson(self.per_day / 1440), []
        arms = random.choice(len(self.rates), count, p=self.shares)
        times = T0 + self.now + MINUTE * np.sort(random.random(count))
        level = 1 + self.cycle * math.sin(2 * math.pi * self.now / DAY)
        clicked = random.random(count) < self.rates[arms] * level
        for arm, ts, click in zip(arms.tolist(), times.tolist(), clicked.tolist(), strict=True):
            while self._clicks and self._clicks[0][0] <= ts:
                _, happened, id = heapq.heappop(self._clicks)
                when = b',"ts":%f' % happened if self.has_timestamps else b""
                events.append(b'{"experiment":"e","choice":%d,"reward":1%s}' % (id, when))
            self.served += 1
            exposure = b'{"type":"exposure","experiment":"e","id":%d,"arm":%d,"ts":%f}'
            events.append(exposure % (self.served, arm, ts))
            if click:
                happened = ts + self.delay(arm, random)
                heapq.heappush(self._clicks, (self.read_at(happened), happened, self.served))
        self.now += MINUTE
        self.regret += (self.rates.max() - self.rates[arms]).sum()
        records = self._keep(self.engine.process(Batch(events, None, list(range(len(events))))))
        for allocation in of_type(records, "allocation")[-1:]:
            self.shares = np.array(list(allocation["weights"].values()))
        return np.bincount(arms, minlength=len(self.rates))
