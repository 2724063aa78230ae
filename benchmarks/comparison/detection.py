import json
import math
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np

from benchmarks.measure import peer
from driftarm.detectors import BGLR, make_detector
from driftarm.detectors.thresholds import RULES, threshold

STEADY = 20_000


def coins(random, rate, length):
    return (random.random(length) < rate).astype(float)


def false_alarms(streams=300, length=100_000):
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


SHIFTS = [
    (0.5, 0.9),
    (0.5, 0.6),
    (0.5, 0.53),
    (0.02, 0.03),
    (0.02, 0.01),
    (0.002, 0.004),
    (0.001, 0.05),
]


def delay_against_adwin(runs=500, limit=80_000):
    adwin = peer("adwin_delay", json.dumps({"shifts": SHIFTS, "runs": runs, "limit": limit}))
    yield ["Shift", "`multiscale`", "`practical`", "ADWIN", "÷ `practical`", "÷ ADWIN"]
    ratios = []
    for (before, after), theirs in zip(SHIFTS, adwin, strict=True):
        ours, practical = (
            np.median(list(delays(f"bglr:threshold={rule}", before, after, runs, limit)))
            for rule in ("multiscale", "practical")
        )
        ratios.append((ours / practical, ours / theirs))
        medians = (f"{median:,.0f}" for median in (ours, practical, theirs))
        yield [f"{before} → {after}", *medians, *(f"{ratio:.2f}" for ratio in ratios[-1])]
    yield ["geometric mean", "", "", "", *(f"{x:.2f}" for x in np.exp(np.log(ratios).mean(axis=0)))]


def long_streams():
    def alarms(rate, length, seed):
        detector, random = BGLR(), np.random.default_rng(seed)
        return any(detector.scan(random.random(10**5) < rate) for _ in range(length // 10**5))

    rates = (0.001, 0.02, 0.5)
    yield ["Samples (streams)", *(f"rate {rate}" for rate in rates), "ADWIN, rate 0.5"]
    for length, streams, adwin_streams in ((10**5, 2000, 200), (10**6, 400, 50), (10**7, 120, 0)):
        with ThreadPoolExecutor() as pool:
            shares = [
                np.mean(list(pool.map(partial(alarms, rate, length), range(streams))))
                for rate in rates
            ]
        theirs = (
            f"{peer('adwin_false_alarms', length, adwin_streams):.0%} of {adwin_streams}"
            if adwin_streams
            else "not run"
        )
        yield [f"{length:,} ({streams:,})", *(f"{share:.2%}" for share in shares), theirs]
