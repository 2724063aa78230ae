"""What the tests' Prometheus holds. Step 0 is at `began`, and a step is five minutes."""

import numpy as np

DAY = 288
OLD_INCIDENT, BREAK = range(-2 * DAY, -2 * DAY + 12), range(-5, 1)


def open_metrics(began):
    lines = [
        f"{series} {value} {began + 300 * step}\n"
        for series, points in _by_step().items()
        for step, value in points.items()
    ]
    # Two hours of seconds, mostly ahead, so that a pull can follow them as if they were scraped.
    return lines + [f"ticking {ts} {ts}\n" for ts in range(began, began + 7200)]


def _by_step():
    random, steps, series = np.random.default_rng(0), np.arange(-5 * DAY, 1), {}
    for region, broken in (("eu", OLD_INCIDENT), ("us", BREAK), ("asia", ())):
        requests = random.poisson(20_000 * (1 + 0.6 * np.sin(2 * np.pi * steps / DAY)))
        rates = 0.01 * (1 + 0.3 * np.cos(2 * np.pi * steps / DAY))
        errors = random.binomial(requests, np.where(np.isin(steps, broken), 4 * rates, rates))
        for name, counts in (("requests_total", requests), ("errors_total", errors)):
            labels = f'{{service="api",region="{region}"}}'
            series[name + labels] = dict(zip(steps.tolist(), counts.cumsum(), strict=True))
    return series | {
        'odd{kind="nan"}': {-3: 1, -2: "NaN", -1: "+Inf", 0: -2.5},
        'odd{kind="gap"}': {-10: 1, 0: 2},
        'odd{kind="late"}': {0: 7},
        'twin{kind="late"}': {0: 7},
        'failed{shop="a"}': {-1: 1.5, 0: 3},
        'failed{shop="closed"}': {-1: 2},
        'failed{shop="stray"}': {0: 1},
        'orders{shop="a"}': {-2: 10, -1: 10.5, 0: 10},
        'orders{shop="closed"}': {-1: 0},
        'orders{shop="flawless"}': {-1: 5, 0: 5},
    }
