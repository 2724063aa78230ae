"""Generated series with known changes. Each maker takes a generator, and gives a `Case`."""

from typing import Any, NamedTuple

import numpy as np

from driftarm.lab.segmentation.fitting import fit

START, HOUR, DAY = 1.7e9, 3600, 86400


class Case(NamedTuple):
    values: Any
    trials: Any = None
    times: Any = None
    changes: tuple = ()
    margin: int = 5  # rows within which a change counts as found

    def found(self):
        columns = (None if each is None else np.asarray(each, float) for each in self[:3])
        return [each.row for each in fit(*columns, is_dated=self.times is not None).changes]

    def score(self):
        """The share of its changes that are found, and how many others are."""
        found = self.found()
        hits = sum(any(abs(row - true) <= self.margin for row in found) for true in self.changes)
        return hits / len(self.changes), len(found) - hits


def length(coin, low=60, high=2000):
    return int(np.exp(coin.uniform(np.log(low), np.log(high))))


def wander(coin, n, memory):
    """AR(1), with a variance of 1."""
    values = coin.normal(size=n)
    for t in range(1, n):
        values[t] = memory * values[t - 1] + np.sqrt(1 - memory**2) * values[t]
    return values


def wave(coin, n, period):
    phase = 2 * np.pi * (np.arange(n) / period + coin.random())
    return np.sin(phase) + coin.uniform(0, 0.5) * np.sin(2 * phase + coin.uniform(0, 6))


def dates(n, step):
    return START + step * np.arange(n)


def autocorrelated(memory, low=60):
    return lambda coin: Case(50 + wander(coin, length(coin, low), memory))


def trend(coin):
    n = length(coin)
    return Case(coin.uniform(-50, 50) * np.arange(n) / n + wander(coin, n, coin.uniform(0, 0.6)))


def weak_trend(coin):
    n = length(coin)
    return Case(coin.uniform(5, 30) / n**1.5 * np.arange(n) + coin.normal(size=n))


def growth(coin):
    n = length(coin)
    noise = coin.normal(0, coin.choice([0.002, 0.02, 0.1]), n)
    return Case(100 * np.exp(coin.uniform(0.5, 5) * np.arange(n) / n + noise))


def undated_cycle(coin):
    period = coin.choice([7, 12, 24, 52, 96, 288])
    n = int(period * coin.uniform(5, 25))
    cycle = np.exp(coin.uniform(-1.5, 3)) * wave(coin, n, period)
    return Case(100 + cycle + coin.uniform(0, 20) * np.arange(n) / n + coin.normal(size=n))


def weeks(coin, step=0.0):
    """Hourly clicks, with a daily cycle, quiet weekends and some overdispersion."""
    n = 24 * coin.integers(14, 60)
    at, times = int(n * coin.uniform(0.3, 0.7)), dates(n, HOUR)
    rate = 0.02 * (1 + 0.3 * wave(coin, n, 24)) * np.where(times // DAY % 7 < 2, 0.8, 1)
    rate *= np.exp(coin.normal(0, 0.05, n)) * (1 + step * (np.arange(n) >= at))
    trials = coin.poisson(8000 * (1.6 + wave(coin, n, 24))) + 1
    return Case(coin.binomial(trials, rate), trials, times, (at,) if step else (), 12)


def few_days(coin):
    n = int(288 * coin.uniform(2, 12))
    level = 200 * (1 + 0.4 * wave(coin, n, 288))
    return Case(level * (1 + 0.03 * wander(coin, n, 0.5)), None, dates(n, 300))


def campaign(coin, step=0.0):
    """Daily counts that vary far more than coins would."""
    n = coin.integers(28, 120)
    at, trials = n // 2, coin.integers(20_000, 150_000, n)
    rate = 0.05 * coin.lognormal(0, coin.uniform(0.05, 0.3), n) * (1 + step * (np.arange(n) >= at))
    return Case(coin.binomial(trials, rate), trials, dates(n, DAY), (at,) if step else ())


def slow_wander(coin):
    n = length(coin, 500, 5000)
    return Case(coin.normal(size=n) + coin.uniform(0.3, 1) * wander(coin, n, 0.95))


def spikes(coin):
    values = 20 + coin.normal(size=(n := length(coin)))
    for at in coin.integers(5, n - 8, 1 + n // 150):
        values[at : at + coin.integers(1, 4)] += coin.uniform(8, 100)
    return Case(values)


def balance(coin):
    """Deposits at irregular times, which are spent in a few large and many small steps."""
    values, level = np.empty(length(coin, 300)), 0.0
    for t in range(len(values)):
        level = level + coin.uniform(3, 6) if coin.random() < 0.04 else level
        level = values[t] = level * (1 - 0.5 * coin.random() ** 4)
    return Case(10 + values)


def heavy_tails(coin):
    values = coin.standard_t(3, length(coin, 100))
    for t in range(1, len(values)):
        values[t] += 0.7 * values[t - 1]
    return Case(values)


def skewed(coin):
    return Case(coin.lognormal(0, 1, length(coin)))


def rare_counts(coin):
    return Case(coin.negative_binomial(2, coin.uniform(0.3, 0.9), length(coin)))


def sparse_counts(coin):
    return Case(
        coin.poisson(coin.uniform(0.05, 0.5), n := length(coin, 60, 500)), None, dates(n, DAY)
    )


def sparse_revenue(coin):
    return Case(coin.lognormal(3, 1, 365) * (coin.random(365) < 0.15), None, dates(365, DAY))


def shop(coin, step=0.0):
    """Hourly counts, which are 0 at night."""
    hours = np.arange(n := 24 * coin.integers(14, 30))
    at = 24 * (n // 48) + 12
    means = 200 * (abs(hours % 24 - 13) < 5) * (1 + step * (hours >= at))
    return Case(coin.poisson(means), None, dates(n, HOUR), (at,) if step else (), 1)


def years(coin):
    """Two or three of them, by the month or the day."""
    rows = coin.choice([12, 365])
    n = rows * coin.integers(2, 4)
    values = 100 + 20 * wave(coin, n, rows) + coin.normal(0, 2, n)
    return Case(values, None, dates(n, 365.25 * DAY / rows))


def launch(coin):
    return Case(
        np.where(np.arange(200) >= 150, coin.normal(50, 5, 200), 0), changes=(150,), margin=0
    )


def clicks(coin):
    return Case(coin.random(length(coin, 300, 200_000)) < 0.02)


def step(size, n=200, memory=0.0, slope=0.0):
    def make(coin):
        at, rows = int(n * coin.uniform(0.3, 0.7)), np.arange(n)
        return Case(
            wander(coin, n, memory) + size * (rows >= at) + slope * rows,
            changes=(at,),
            margin=n // 10,
        )

    return make


def small_beside_large(coin):
    rows = np.arange(600)
    return Case(
        coin.normal(size=600) + 100 * (rows >= 200) + 1.5 * (rows >= 400), changes=(200, 400)
    )


def kink(coin):
    at, rows = coin.integers(100, 200), np.arange(300)
    return Case(coin.normal(size=300) + 0.1 * np.maximum(0, rows - at), changes=(at,), margin=20)


def turns(coin):
    """As economic series are: smooth, with a drift that itself wanders."""
    n = length(coin, 30, 400)
    edges = tuple(int(n * coin.uniform(at - 0.1, at + 0.1)) for at in (0.35, 0.7))
    slopes = np.array([1, -1, 1])[np.searchsorted(edges, np.arange(n))] * coin.uniform(0.7, 1.3)
    course = (slopes + 0.3 * wander(coin, n, 0.8)).cumsum() / n
    return Case(1 + course + 0.005 * coin.normal(size=n), changes=edges, margin=max(5, n // 30))


def saturation(coin):
    n = length(coin, 100, 1000)
    rows, noise = np.arange(n) / n, coin.normal(0, coin.choice([0.0005, 0.005]), n)
    values = 1 / (1 + np.exp(-coin.uniform(15, 30) * (rows - 0.5))) + noise
    return Case(values, changes=(int(0.4 * n), int(0.6 * n)), margin=n // 12)


def staircase(coin):
    edges = np.arange(100, 2000, 100) + coin.integers(-30, 30, 19)
    jumps = np.zeros(2000)
    jumps[edges] = coin.choice([-1, 1], 19) * coin.uniform(3, 6, 19)
    return Case(jumps.cumsum() + coin.normal(size=2000), changes=tuple(edges))


def on_and_off(coin):
    rate = np.where(np.arange(100_000) // 10_000 % 2, 0.04, 0.02)
    return Case(
        coin.random(100_000) < rate, changes=tuple(range(10_000, 10**5, 10_000)), margin=1500
    )


def small_shift(coin):
    rate = np.where(np.arange(2_000_000) < 1_200_000, 0.02, 0.0215)
    return Case(coin.random(len(rate)) < rate, changes=(1_200_000,), margin=100_000)


STEADY = {
    "White noise": autocorrelated(0),
    "AR(1) of 0.5": autocorrelated(0.5),
    "AR(1) of 0.8": autocorrelated(0.8),
    "AR(1) of 0.9": autocorrelated(0.9, 100),
    "AR(1) of 0.95": autocorrelated(0.95, 200),
    "Slow wander under white noise": slow_wander,
    "A trend": trend,
    "A trend that is barely visible": weak_trend,
    "Exponential growth": growth,
    "A cycle, with no dates": undated_cycle,
    "A few days of a daily cycle": few_days,
    "Hourly clicks with daily and weekly cycles": weeks,
    "Overdispersed daily counts": campaign,
    "Spikes": spikes,
    "AR(1) of 0.7 with heavy tails": heavy_tails,
    "Log-normal values": skewed,
    "Small overdispersed counts": rare_counts,
    "Counts that are mostly 0": sparse_counts,
    "Revenue that is mostly 0": sparse_revenue,
    "Hourly counts that are 0 at night": shop,
    "Two or three years of a yearly cycle": years,
    "Single clicks": clicks,
}
CHANGING = {
    "A step of 1 deviation in 200 rows": step(1),
    "A step of 3 deviations in 30 rows": step(3, 30),
    "A step of 3 deviations on a steep trend": step(3, slope=0.5),
    "A step of 4 deviations in AR(1) of 0.8": step(4, 300, 0.8),
    "A step of 1.5 deviations beside one of 100": small_beside_large,
    "A start from 0": launch,
    "Counts that are 0 at night, down by 40%": lambda coin: shop(coin, -0.4),
    "A change of slope": kink,
    "Two turns in a drifting series": turns,
    "The two bends of an S-curve": saturation,
    "19 steps": staircase,
    "Clicks that switch between 2% and 4%": on_and_off,
    "Hourly clicks with cycles, down by 10%": lambda coin: weeks(coin, -0.1),
    "Overdispersed daily counts, halved": lambda coin: campaign(coin, -0.5),
    "2% to 2.15% in 2 million clicks": small_shift,
}
AMBIGUOUS = {"A balance, with deposits and spending": balance}
