"""How often a test's results err, and how soon they conclude. Every run goes through the engine."""

import json
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from tempfile import NamedTemporaryFile

import numpy as np

from benchmarks.measure import peer
from driftarm.service.engine.definition import define
from driftarm.service.engine.engine import Engine
from driftarm.service.engine.records import Batch
from tests.results.shop import T0, Shop, ever_missed

RUNS = 1000
DAYS = 30

_COUNTS = b'{"experiment":"e","arm":"%d","trials":%d,"reward":%d,"ts":%f}'


def _runs(run, *arguments):
    with ProcessPoolExecutor() as pool:
        return list(pool.map(partial(run, *arguments), range(RUNS), chunksize=20))


def _share(flags):
    return f"{np.mean(list(flags)):.1%}"


def _small_shop(arms=2, is_split=True, **keys):
    return Shop(arms, (1 / arms,) * arms if is_split else None, daily_visits=600, **keys)


def ab_errors():
    figures = ["Conversions", "Revenue", "Any alert of a check"]
    yield ["Traffic", "Arms", "Visits a user", "True effect", *figures]
    cases = [(*case, 0.0) for case in product((True, False), (2, 10), (1, 10))]
    cases += [(True, 2, 10, 0.02), (True, 10, 1, 0.02), (False, 2, 10, 0.02), (False, 10, 1, 0.02)]
    for is_split, arms, visits, effect in cases:
        runs = _runs(ever_missed, _small_shop(arms, is_split, visits=visits, effect=effect))
        conversions, revenue, _, alerts = zip(*runs, strict=True)
        shares = map(_share, (conversions, revenue, map(bool, alerts)))
        traffic = "even split" if is_split else "`auto`"
        yield [traffic, str(arms), str(visits), "yes" if effect else "none", *shares]


def ab_alerts():
    yield ["Case", "Traffic", "No alert", "One, which names the arm", "Other"]
    cases = {
        "three times the errors": ({"error_rates": (0.02, 0.06)}, "guardrail"),
        "30% of one arm's exposures lost": ({"lost": 0.3}, "imbalance"),
        "healthy; late exposures, and `eligible`": (
            {"arms": 3, "visits": 10, "late_steps": 1, "restricted": 0.3},
            None,
        ),
    }
    for (case, (keys, kind)), is_split in product(cases.items(), (True, False)):
        alerts = [run[3] for run in _runs(ever_missed, _small_shop(is_split=is_split, **keys))]
        none, right = ([found == wanted for found in alerts] for wanted in ([], [(kind, "arm-1")]))
        other = ~np.logical_or(none, right)
        yield [case, "even split" if is_split else "`auto`", *map(_share, (none, right, other))]


def _send_counts(engine, trials, rewards, ts):
    rows = enumerate(zip(trials, rewards, strict=True))
    values = [_COUNTS % (arm, n, reward, ts) for arm, (n, reward) in rows if n]
    engine.process(Batch(values, None, list(range(len(values)))))


def _engine(arms, is_split):
    split = dict.fromkeys(range(arms), 1 / arms) if is_split else None
    engine = Engine()
    engine.apply_file({"e": define({"arms": list(range(arms)), "split": split})}, T0)
    return engine


def _large_run(arms, is_split, effect, seed):
    """Whether any interval ever missed, and whether the last arm ended as better."""
    random, engine, missed = np.random.default_rng(seed), _engine(arms, is_split), False
    effects = effect * (np.arange(arms) == arms - 1)
    for hour in range(24 * DAYS):
        weights = np.array(list(engine.allocations()[0].weights.values()))
        trials = random.multinomial(4000, weights / weights.sum())
        trend = (1 + 0.5 * np.sin(np.pi * hour / 12)) * (1 + (hour >= 24 * (DAYS - 10)))
        _send_counts(
            engine, trials, random.binomial(trials, 0.02 * trend + effects), T0 + 3600 * hour
        )
        if hour % 24 == 23:
            results = engine.status("e").results()["reward"]
            for arm, found in results.items():
                low, high = found.interval or (-1, 1)
                missed |= not low <= effects[int(arm)] <= high
    return missed, results[str(arms - 1)].conclusion == "better"


def ab_errors_at_scale():
    yield ["Traffic", "Arms", "A/A concludes", "True effect missed", "True effect found"]
    for is_split, arms in product((True, False), (2, 10)):
        null, true = (np.array(_runs(_large_run, arms, is_split, each)) for each in (0, 0.002))
        traffic = "even split" if is_split else "`auto`"
        yield [traffic, str(arms), *map(_share, (null[:, 0], true[:, 0], true[:, 1]))]


def _even_run(trials, lift, seed):
    """At the end of each day: both arms' counts, and the interval."""
    random, engine, daily = np.random.default_rng(seed), _engine(2, True), trials // 2 // DAYS
    counts, intervals, totals = [], [], np.zeros(2, int)
    for day in range(DAYS):
        totals += (rewards := random.binomial(daily, [0.02, 0.02 * (1 + lift)]))
        _send_counts(engine, (daily, daily), rewards, T0 + 86400 * day)
        counts.append([(daily * (day + 1), total) for total in totals.tolist()])
        intervals.append(engine.status("e").results()["reward"]["1"].interval or (-1, 1))
    return counts, intervals


def ab_power():
    yield ["Trials", "True lift", "Width", "`gbstats`' width", "Found", "`gbstats` found"]
    for trials, lift in ((10**4, 0.6), (10**5, 0.2), (10**6, 0.05), (10**5, 0)):
        counts, ours = zip(*_runs(_even_run, trials, lift), strict=True)
        with NamedTemporaryFile("w") as file:
            json.dump(counts, file)
            file.flush()
            theirs = peer("gbstats_intervals", file.name, requirements="gbstats")
        n, totals = np.array(counts)[:, -1].transpose(2, 0, 1)
        fixed = 2 * 1.96 * np.sqrt((totals / n * (1 - totals / n) / n).sum(axis=1))
        both = np.array([ours, theirs])
        widths = np.median((both[:, :, -1, 1] - both[:, :, -1, 0]) / fixed, axis=1)
        found = ((both[..., 0] > 0) | ((both[..., 1] < 0) & (lift == 0))).any(axis=2)
        lifted = f"{lift:+.0%}" if lift else "none"
        yield [f"{trials:,}", lifted, *(f"{each:.2f}" for each in widths), *map(_share, found)]
