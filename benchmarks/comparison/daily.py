"""Five arms under a daily cycle that they share, through the kernels that the engine runs."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np

from driftarm.monitoring.attribution import ALL_STREAMS
from driftarm.policies import bandit as kernels
from driftarm.policies.catalog import make_config
from driftarm.policies.config import BanditProblem

MINUTES = 1440
DAYS = 14


def random_profile(random):
    """A smooth shape of up to four harmonics, or an evening peak, scaled to ±35%."""
    angle = 2 * np.pi * np.arange(MINUTES) / MINUTES
    if random.random() < 0.25:
        shape = np.exp(random.uniform(1, 5) * np.cos(angle + random.uniform(0, 7)))
    else:
        waves = range(1, random.integers(2, 6))
        shape = sum(
            random.uniform(0.3, 1) * np.sin(k * angle + random.uniform(0, 7)) for k in waves
        )
    return 0.65 + 0.7 * (shape - shape.min()) / np.ptp(shape)


@numba.njit(nogil=True)
def play(bandit, rates, first, end, per_day, start, chooses, random):
    """`rates` is by minute and arm; `first` and `end` are days.
    Returns (day, arm or -1 for all) of each alert."""
    alerts = []
    for trial in range(int(first * per_day), int(end * per_day)):
        day = trial / per_day
        arm = kernels.choose(bandit) if chooses else trial % 5
        reward = random.random() < rates[int(day * MINUTES), arm]
        scope = kernels.learn(bandit, arm, 1.0 * reward, 1.0, start + day * 86400).scope
        if scope == ALL_STREAMS:
            alerts.append((day, -1))
        elif scope:
            streams = bandit.monitor.streams
            alerts.extend([(day, a) for a in range(5) if streams[a].evidence.alarmed])
        for stream in bandit.monitor.streams if scope else bandit.monitor.streams[:0]:
            stream.evidence.alarmed = False
    return alerts


def one_run(mode, per_day, seed):
    """Whether each expectation was met."""
    random = np.random.default_rng(seed)
    means = random.uniform(0.014, 0.028, 5)
    steady = np.tile(random_profile(random), DAYS + 4)[:, None] * means
    days = np.arange(len(steady)) / MINUTES
    halves, stops = DAYS + random.random(), DAYS + 2 + random.random()
    start = random.uniform(1e9, 2e9)

    def new_bandit():
        monitor, policy = kernels.start(make_config("auto", BanditProblem(5)), 5, seed)
        return kernels.tables_of(monitor, policy if mode == "bandit" else None)

    def alerts(bandit, rates, first, end):
        return play(bandit, rates, first, end, per_day, start, mode == "bandit", random)

    found = alerts(bandit := new_bandit(), steady, 0, halves)
    leader = bandit.policy.shared[0].leader if mode == "bandit" else means.argmax()
    faults = steady * (days < stops)[:, None]
    faults[:, leader] /= 2
    found += alerts(bandit, faults, halves, DAYS + 4)
    weekends = steady * np.where((days + random.integers(7)) % 7 >= 5, 0.8, 1)[:, None]
    return {
        "at most one alert in days 3 to 14": sum(2 <= day < DAYS for day, _ in found) <= 1,
        "the halved leader is named": [arm for day, arm in found if day > halves][:1] == [leader],
        "one alert when all clicks stop": [arm for day, arm in found if day > stops] == [-1],
        "weekends name no arm": all(
            arm < 0 for day, arm in alerts(new_bandit(), weekends, 0, DAYS) if day >= 2
        ),
    }


def time_of_day(runs=50, per_day=100_000):
    for number, mode in enumerate(("monitor", "bandit")):
        met = Counter()
        with ThreadPoolExecutor(2) as pool:
            for outcome in pool.map(one_run, [mode] * runs, [per_day] * runs, range(runs)):
                met.update(outcome)
        if not number:
            yield ["Traffic", *met]
        yield [f"{mode}, {per_day:,} a day", *map(str, met.values())]
