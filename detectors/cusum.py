"""CUSUM and Page-Hinkley, as in CUSUM-UCB (Liu, Lee and Shroff), for values in [0, 1].

They must be told the size of a change, and promise no rate of false alarms.
"""

import math

from ..kernels.jit import inlined, kernel
from ..kernels.tables import Table
from .bernoulli import BERNOULLI
from .detector import Detector
from .interface import (
    Algorithm,
    Detection,
    Observation,
    Settings,
    Split,
    State,
    detection,
    means_around,
)
from .spec import number, whole_number

_THRESHOLD = math.log(100_000)  # ln(T/Υ), for a change in every 100,000 samples


class CusumSettings(Settings):
    warm_up: float  # trials whose mean is the reference; with 0, the running mean is
    epsilon: float
    limit: float


class CusumState(State):
    reference: float
    rise: float  # the two cumulative sums
    fall: float


@kernel
def _observe(
    settings: CusumSettings, state: CusumState, splits: Table[Split], seen: Observation
) -> Detection | None:
    """Splits 0 and 1 are where the rise and the fall last stood at 0."""
    total, trials = seen.total, seen.trials
    if state.rise == 0:
        splits[0].n, splits[0].total, splits[0].ts = state.n, state.total, seen.ts
    if state.fall == 0:
        splits[1].n, splits[1].total, splits[1].ts = state.n, state.total, seen.ts
    warming_up = state.n < settings.warm_up
    state.n += trials
    state.total += total
    if warming_up or settings.warm_up == 0:
        state.reference = state.total / state.n
    if warming_up or state.n == trials:
        return None
    excess = total - trials * state.reference
    state.rise = max(0.0, state.rise + excess - trials * settings.epsilon)
    state.fall = max(0.0, state.fall - excess - trials * settings.epsilon)
    statistic = _statistic(settings, state, splits)
    if statistic <= settings.limit:
        return None
    split = splits[0 if state.rise > state.fall else 1]
    return detection(state, split, split.n, means_around(state, split), statistic, settings.limit)


@inlined
def _statistic(settings: CusumSettings, state: CusumState, splits: Table[Split]) -> float:
    return max(state.rise, state.fall)


def _settings(epsilon: float, h: float) -> dict[str, float]:
    return {"epsilon": number("epsilon", epsilon, 0, 1), "limit": number("h", h, 0, ends="()")}


class Cusum(Detector):
    """Sums how far values stray, beyond `epsilon`, from the mean of the first `m`."""

    name = "cusum"
    algorithm = Algorithm(
        CusumSettings, CusumState, BERNOULLI, _observe, _statistic, scores_likelihood=False
    )
    seasonal = False

    def __init__(self, m: int = 150, epsilon: float = 0.1, h: float = _THRESHOLD) -> None:
        super().__init__(2, warm_up=whole_number("m", m, 1, 10**9), **_settings(epsilon, h))


class PageHinkley(Detector):
    """Sums how far values stray, beyond `epsilon`, from the running mean."""

    name = "page-hinkley"
    algorithm = Cusum.algorithm
    seasonal = False

    def __init__(self, epsilon: float = 0.1, h: float = _THRESHOLD) -> None:
        super().__init__(2, **_settings(epsilon, h))
