"""The events behind the recorded states. Recordings are never made again, so only add to this."""

import math
import random

START, HOUR, DAY = 1_700_000_000, 3600, 86400
NOW = START + 4 * DAY

CONFIG = """
[experiments.home]
arms = ["a", "b", "c", "retired"]
floor = 0.05

[experiments.ads]
arms = ["a", "b"]
reward_window = "1d"
holdout = 0.2
"""
MONITORS = {
    "bglr": {"detector": "bglr:threshold=practical"},
    "gaussian": {"detector": "gaussian-glr"},
    "cusum": {"detector": "cusum:epsilon=0.05,h=200"},
    "page-hinkley": {"detector": "page-hinkley:epsilon=0.05,h=200"},
    "m-test": {"detector": "m-test:w=40,b=4"},
}
POLICIES = ["sw-klucb:tau=5000", "d-ucb", "exp3s", "glr-klucb:restart=local"]
WAITING = {"a": 120, "b": 60}


def event(experiment, ts, **fields):
    return {"experiment": experiment, "ts": ts, **fields}


def counts(coin, experiment, ts, rates, trials=1000):
    for arm, rate in rates.items():
        reward = round(coin.gauss(trials * rate, math.sqrt(trials * rate * (1 - rate))))
        yield event(experiment, ts, arm=arm, trials=trials, reward=reward)


def before_the_snapshot():
    coin = random.Random(0)
    for name, keys in MONITORS.items():
        yield event(name, START, type="configure", mode="monitor", **keys)
    for policy in POLICIES:
        yield event(policy, START, type="configure", arms=["a", "b"], policy=policy, range=[0, 2])
    for name in ("seasonal", "deleted"):
        yield event(name, START, type="configure", mode="monitor", detector="bglr")
    for hour in range(96):
        ts, factor = START + hour * HOUR, 1 + 0.4 * math.sin(hour * math.pi / 12)
        yield from counts(coin, "seasonal", ts, {"a": 0.1 * factor, "b": 0.05 * factor}, 5000)
        if hour == 60:
            yield event("home", ts, type="truth", arm="a")
        rates = {"a": 0.3 if hour < 60 else 0.1, "b": 1 / 6, "c": 0.05, "retired": 0.02}
        yield from counts(coin, "home", ts, rates)
        yield from counts(coin, "deleted", ts, {"a": rates["a"]})
        for name in [*MONITORS, *POLICIES]:
            yield from counts(coin, name, ts, {"a": 0.2, "b": 0.4})
    yield event("deleted", NOW, type="delete")
    yield event("home", NOW, type="configure", arms=["a", "b", "c"])
    yield event("home", NOW, arm="b", reward=1, id="in-the-snapshot")
    for n in range(300):
        ts = NOW - 2 * DAY + n
        yield event("ads", ts, type="exposure", id=f"closed-{n}", arm="ab"[n % 2], holdout=n < 50)
        if n % 5 == 0:
            yield event("ads", ts, choice=f"closed-{n}", reward=1)
    for n in range(WAITING["a"]):
        yield event("ads", NOW - 200 + n, type="exposure", id=f"a-{n}", arm="a")
    yield event("ads", NOW, choice="a-0", reward=1)
    yield event("ads", NOW, choice="before-its-exposure", reward=1)


def after_the_snapshot():
    yield event("home", NOW, arm="b", reward=1, id="in-the-journal")
    yield event("bglr", NOW, arm="new", reward=1)
    for n in range(WAITING["b"]):
        yield event("ads", NOW, type="exposure", id=f"b-{n}", arm="b")
    yield event("ads", NOW, choice="b-0", reward=1)
