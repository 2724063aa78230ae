import math

import numpy as np

from driftarm.detectors import make_detector
from driftarm.detectors.thresholds import RULES, threshold

STEADY = 20_000


def coins(random, rate, length):
    return (random.random(length) < rate).astype(float)


def false_alarms(streams=1000, length=100_000):
    sources = {f"rate {p}": lambda r, p=p: coins(r, p, length) for p in (0.001, 0.02, 0.1, 0.5)}
    sources["uniform"] = lambda random: random.random(length)
    sources["Beta(0.1, 0.4)"] = lambda random: random.beta(0.1, 0.4, length)
    specs = [f"bglr:threshold={rule},delta={delta}" for rule in RULES for delta in (0.1, 0.01)]
    specs += ["gaussian-glr", "cusum", "page-hinkley", "m-test"]
    alarming = np.zeros((len(specs), len(sources)))
    random = np.random.default_rng(0)
    for column, source in enumerate(sources.values()):
        for values in (source(random) for _ in range(streams)):
            alarming[:, column] += [bool(make_detector(spec).scan(values)) for spec in specs]
    yield ["Detector", *sources]
    for spec, counts in zip(specs, alarming, strict=True):
        yield [f"`{spec}`", *(f"{count / streams:.1%}" for count in counts)]


def delays(spec, before, after, runs, limit):
    """Samples from the change to the first alarm after it; a miss counts as `limit`."""
    random = np.random.default_rng(1)
    for _ in range(runs):
        values = np.concatenate([coins(random, before, STEADY), coins(random, after, limit)])
        alarms = make_detector(spec).scan(values)
        yield next((alarm.at - STEADY for alarm in alarms if alarm.at > STEADY), limit)


def bound_on_delay(rule, shift, chance, limit):
    """The least u for which the paper bounds P(delay ≥ u) by `chance`."""
    for u in range(1, limit):
        size = 2 * STEADY * u / (STEADY + u)
        margin = shift - math.sqrt(threshold(RULES[rule], float(STEADY + u), 0.01) / size)
        if margin > 0 and math.exp(-size * margin**2) <= chance:
            return f"{u:,}"
    return "none"


def delay_bound(runs=500, limit=80_000):
    rules = ("proved", "practical")
    yield ["Shift", *(f"`{rule}`: {what}" for rule in rules for what in ("measured", "bound"))]
    for before, after in ((0.5, 0.9), (0.5, 0.7), (0.5, 0.6), (0.02, 0.1), (0.02, 0.04)):
        row = [f"{before} → {after}"]
        for rule in rules:
            found = list(delays(f"bglr:threshold={rule}", before, after, runs, limit))
            row += [
                f"{np.quantile(found, 0.95):,.0f}",
                bound_on_delay(rule, after - before, 0.05, limit),
            ]
        yield row
