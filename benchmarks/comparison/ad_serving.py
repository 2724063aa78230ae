"""What happens in ad serving with a long window: outages, slow arms and surges."""

from concurrent.futures import ProcessPoolExecutor

import numpy as np

from tests.engine.ad_server import DAY, HOUR, MINUTE, AdServer, log_normal, within_a_minute


def outage(seed, window):
    """Whether each expectation was met, or None if the best creative did not lead before."""
    others = np.random.default_rng(seed).uniform(0.012, 0.0235, 49)
    server = AdServer([0.026, *others], within_a_minute, 200_000, seed, reward_window=window)
    server.run(DAY * (1 + seed % 3) + HOUR * (seed % 24))
    if server.run(HOUR)[0] < 0.5:
        return None
    server.rates[0], earlier = 0, len(server.all("alert"))
    server.run(30 * MINUTE)
    is_left = server.run(30 * MINUTE)[0] < 0.1
    is_named = "0" in [alert["arm"] for alert in server.all("alert")[earlier:]]
    server.rates[0] = 0.026
    return is_left, is_named, any(server.run(HOUR)[0] > 0.5 for _ in range(6))


def slow_arm_leads(seed):
    delay = log_normal([5 * HOUR, 30 * MINUTE])
    server = AdServer([0.024, 0.02, 0.02], delay, seed=seed, reward_window="7d")
    server.run(6 * DAY)
    return server.run(DAY).argmax() == 0


def alerts_in_a_surge(seed):
    rates = np.random.default_rng(seed).uniform(0.015, 0.025, 5)
    server = AdServer(rates, log_normal(30 * MINUTE), seed=seed)
    server.run(DAY)
    server.per_day *= 3
    server.run(9 * HOUR)
    return len(server.all("alert"))


def ad_serving(runs=100):
    yield ["Case", "Expectation", "Met in"]
    expectations = ("under 10% after 30 minutes", "named within an hour", "leads within 6 hours")
    with ProcessPoolExecutor() as pool:
        for window in ("24h", "7d"):
            met = list(filter(None, pool.map(outage, range(40), [window] * runs)))
            for expectation, count in zip(expectations, np.sum(met, axis=0), strict=True):
                yield [f"Outage, window {window}", expectation, f"{count} of {len(met)}"]
        leads = sum(pool.map(slow_arm_leads, range(runs)))
        yield ["Slow arm", "leads on day 7", f"{leads} of {runs}"]
        alerts = sum(pool.map(alerts_in_a_surge, range(runs)))
        yield ["Surge", "an arm raises no alert", f"{5 * runs - alerts} of {5 * runs}"]
