"""Random scenarios like ad serving: rates near 2%, 14 days of 100,000 trials, batches of 500."""

from collections.abc import Callable

import numpy as np

from .scenario import Scenario

_DAY = 100_000
_HORIZON = 14 * _DAY

Segments = tuple[list[int], list[np.ndarray]]


def _rates(random: np.random.Generator, arms: int) -> np.ndarray:
    return random.uniform(0.012, 0.03) * random.uniform(0.6, 1.3, arms)


def _steady(random: np.random.Generator, arms: int) -> Segments:
    return [0], [_rates(random, arms)]


def _swaps(random: np.random.Generator, arms: int) -> Segments:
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


def _fatigue(random: np.random.Generator, arms: int) -> Segments:
    """Every arm wears out at its own pace."""
    starts = list(range(0, _HORIZON, _DAY // 2))
    rates, pace = _rates(random, arms), random.uniform(0.01, 0.17, arms)
    return starts, [rates * np.exp(-pace * start / _DAY) for start in starts]


#: Each kind has its segments, its number of arms, and the size of its daily cycle.
KINDS: dict[str, tuple[Callable[[np.random.Generator, int], Segments], int, float]] = {
    "clicks-steady": (_steady, 5, 0),
    "clicks-steady-cycle": (_steady, 5, 0.35),
    "clicks-swaps": (_swaps, 5, 0),
    "clicks-swaps-cycle": (_swaps, 5, 0.35),
    "clicks-fatigue": (_fatigue, 5, 0),
    "clicks-many-arms": (_swaps, 20, 0),
}


def click_problem(kind: str, seed: int, arms: int | None = None) -> Scenario:
    segments, usual_arms, cycle = KINDS[kind]
    random = np.random.default_rng([seed, list(KINDS).index(kind)])
    starts, means = segments(random, arms or usual_arms)
    return Scenario(
        name=kind,
        horizon=_HORIZON,
        batch=500,
        starts=[int(start) for start in starts],
        means=np.round(means, 5).tolist(),
        steps_per_day=_DAY,
        cycle=cycle,
    )
