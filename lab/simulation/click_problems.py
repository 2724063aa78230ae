"""Random scenarios like ad serving: rates near 2%, 14 days of 100,000 trials, batches of 500."""

from collections.abc import Callable

import numpy as np

from .scenario import Scenario

_DAY = 100_000
_HORIZON = 14 * _DAY

Segments = tuple[list[int], list[np.ndarray]]


def _rates(random: np.random.Generator, arms: int) -> np.ndarray:
    return random.uniform(0.012, 0.03) * random.uniform(0.6, 1.3, arms)


def _steady(random: np.random.Generator) -> Segments:
    return [0], [_rates(random, 5)]


def _swaps(random: np.random.Generator, arms: int = 5) -> Segments:
    """Four times, the best arm falls, or another overtakes it."""
    means = [_rates(random, arms)]
    for _ in range(4):
        rates = means[-1].copy()
        if random.random() < 0.5:
            rates[rates.argmax()] *= random.uniform(0.4, 0.7)
        else:
            rates[random.choice(np.argsort(rates)[:-1])] = rates.max() * random.uniform(1.15, 1.5)
        means.append(rates)
    return [0, *sorted(random.choice(_HORIZON - 2 * _DAY, 4, replace=False) + _DAY)], means


def _fatigue(random: np.random.Generator) -> Segments:
    """Every arm wears out at its own pace."""
    starts = list(range(0, _HORIZON, _DAY // 2))
    rates, pace = _rates(random, 5), random.uniform(0.01, 0.17, 5)
    return starts, [rates * np.exp(-pace * start / _DAY) for start in starts]


KINDS: dict[str, tuple[Callable[[np.random.Generator], Segments], float]] = {
    "clicks-steady": (_steady, 0),
    "clicks-steady-cycle": (_steady, 0.35),
    "clicks-swaps": (_swaps, 0),
    "clicks-swaps-cycle": (_swaps, 0.35),
    "clicks-fatigue": (_fatigue, 0),
    "clicks-many-arms": (lambda random: _swaps(random, 20), 0),
}


def click_problem(kind: str, seed: int) -> Scenario:
    segments, cycle = KINDS[kind]
    starts, means = segments(np.random.default_rng([seed, list(KINDS).index(kind)]))
    return Scenario(
        name=kind,
        horizon=_HORIZON,
        batch=500,
        starts=[int(start) for start in starts],
        means=np.round(means, 5).tolist(),
        steps_per_day=_DAY,
        cycle=cycle,
    )
