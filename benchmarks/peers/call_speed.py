"""Microseconds for a call: focus-cpt's update with its statistic, and River's UCB."""

import json
import random
import time

from focus_cpt import Detector
from river import bandit


def focus(steps=100_000):
    detector, values = (
        Detector(type="univariate"),
        [1.0 * (random.random() < 0.02) for _ in range(steps)],
    )
    began = time.process_time()
    for value in values:
        detector.update(value)
        detector.get_statistics(family="bernoulli")
    return (time.process_time() - began) / steps * 1e6


def ucb(count, steps=50_000):
    policy, arms = bandit.UCB(delta=1), list(range(count))
    began = time.process_time()
    for _ in range(steps):
        arm = policy.pull(arms)
        policy.update(arm, 1.0 * (random.random() < 0.01 + 0.02 * arm / count))
    return (time.process_time() - began) / steps * 1e6


print(json.dumps({"focus": focus(), "5": ucb(5), "100": ucb(100)}))
