"""Traffic with known rates. Each scene is a list of events, which need only their experiment."""

import time

import numpy as np

MINUTE, HOUR, DAY = 60, 3600, 86400
END = time.time() // MINUTE * MINUTE
HTML = '<img src=x onerror="document.title=1">'


def define(**keys):
    return {"type": "configure", **keys}


def counts(rates, minutes, trials=5000, step=1, end=END, seed=0):
    """`rates(minutes before the end)` gives each arm's rate."""
    coin = np.random.default_rng(seed)
    return [
        {"arm": arm, "trials": trials, "reward": int(coin.binomial(trials, rate)), "ts": ts}
        for ago in range(minutes - step, -1, -step)
        for ts in [end - ago * MINUTE]
        for arm, rate in rates(ago).items()
    ]


def many_streams():
    def rates(ago):
        return {f"host-{n}": 0.06 if n == 138 and ago < 15 else 0.02 for n in range(1, 201)}

    return [define(mode="monitor"), *counts(rates, 60)]


def late_leader():
    rates = {f"ad-{n}": 0.05 if n == 18 else 0.02 for n in range(1, 21)}
    return [define(arms=list(rates)), *counts(lambda _: rates, 40, 1000)]


def rotation():
    """Four creatives at a time, for an hour each."""
    events = []
    for turn in range(5):
        rates = {f"creative-{4 * turn + n}": 0.02 for n in range(4)}
        end = END - (4 - turn) * HOUR
        events.append(define(arms=list(rates), ts=end - HOUR))
        events += counts(lambda _, rates=rates: rates, 60, 500, end=end, seed=turn)
    return events


def daily(ago):
    return 0.02 * (1 + 0.3 * np.sin(2 * np.pi * (END - ago * MINUTE) / DAY))


def recent_drop():
    def rates(ago):
        return {"checkout": daily(ago) * (0.4 if ago < 40 else 1)}

    return [define(mode="monitor"), *counts(rates, 10 * 24 * 60)]


def even_split():
    """The arms report in turn, and one count is five hours late."""
    events = counts(lambda _: {"a": 0.02}, 6 * 60, 1000)
    events += counts(lambda _: {"b": 0.02}, 6 * 60, 1000, end=END - 30, seed=1)
    events.sort(key=lambda event: event["ts"])
    late = events.pop(120)
    return [define(arms=["a", "b"], split={"a": 0.5, "b": 0.5}), *events, late]


def one_change(arm="a"):
    rates = counts(lambda ago: {arm: 0.01 if ago < 20 else 0.03, "b": 0.02}, 60)
    return [define(arms=[arm, "b"]), *rates]


def noise(streams):
    """Each of them jumps."""
    jumps = (
        {"arm": f"s{n}", "reward": r, "trials": 1000} for n in range(streams) for r in (10, 500)
    )
    return [define(mode="monitor", detector="bglr"), *jumps]


def refuted():
    """A brief dip that fresh trials do not bear out."""
    rewards = [100] * 60 + [55, 50] + [100] * 60
    return [
        define(mode="monitor", detector="bglr"),
        *(
            {"arm": "a", "trials": 5000, "reward": reward, "ts": END + MINUTE * ago}
            for ago, reward in enumerate(rewards, 1 - len(rewards))
        ),
    ]


def holdout():
    rates = counts(lambda _: {"old": 0.01, "new": 0.05}, 60)
    return [define(arms=["old", "new"], holdout=0.1), *rates]


def values(low, high):
    """A week of them, and then a rise."""
    rows = np.random.default_rng(0).uniform(low, high, 7 * 24)
    return [
        define(mode="monitor"),
        *(
            {"arm": "v", "reward": value + (high - low) * 3 * (ago > -5), "ts": END + HOUR * ago}
            for ago, value in enumerate(rows.tolist(), 1 - len(rows))
        ),
    ]


def ab_test():
    """`bold` wins on clicks, and its pages fail more often."""
    arms, coin = {"control": 0.1, "bold": 0.2, "plain": 0.1}, np.random.default_rng(0)
    errors = {"errors": {"better": "lower", "guardrail": True}}
    split = dict.fromkeys(arms, 1 / 3)
    events = [define(arms=list(arms), split=split, reward_window=60, metrics=errors)]
    for n in range(6000):
        arm, ts = list(arms)[n % 3], END - 7000 + n
        events.append({"type": "exposure", "id": n, "arm": arm, "ts": ts})
        if coin.random() < arms[arm]:
            events.append({"choice": n, "reward": 1, "ts": ts})
        if coin.random() < (0.15 if arm == "bold" else 0.03):
            events.append({"choice": n, "metric": "errors", "reward": 1, "ts": ts})
    return events
