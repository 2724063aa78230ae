"""Two tests with returning users and orders. One breaks a guardrail, and one loses exposures."""

NAMES = ["ab-errors", "ab-lost"]
CONFIG = "".join(
    f"""[experiments.{name}]
arms = ["old", "new"]
split = {{old = 0.5, new = 0.5}}
reward_window = "90m"
outcomes = true
metrics.revenue = {{}}
metrics.errors = {{better = "lower", guardrail = true}}
"""
    for name in NAMES
)


def one_round(coin, number):
    """Some orders come before their users' exposures, and some are sent twice."""
    for n in range(200):
        name, id, unit = NAMES[n % 2], f"{number}-{n}", coin.randrange(60 * (number + 1))
        event, is_new = {"experiment": name, "ts": 1e9 + 3600 * number}, unit % 2
        if name == "ab-lost" and is_new and coin.random() < 0.5:
            continue
        visit = [{"type": "exposure", "id": id, "unit": unit, "arm": ("old", "new")[is_new]}]
        if coin.random() < 0.1:
            order = {"unit": unit, "metric": "revenue", "id": id, "reward": coin.expovariate(0.02)}
            visit += [order] * coin.randint(1, 2) + [{"choice": id, "reward": 1}]
        if name == "ab-errors" and coin.random() < (0.1, 0.3)[is_new]:
            visit.append({"choice": id, "metric": "errors", "reward": 1})
        yield from (event | each for each in coin.sample(visit, len(visit)))
