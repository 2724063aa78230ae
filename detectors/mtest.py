"""The test of M-UCB (Cao and others), for values in [0, 1]. It promises no rate of false alarms."""

import math

from ..kernels.jit import inlined, kernel
from ..kernels.tables import Table
from .bernoulli import BERNOULLI
from .detector import Detector
from .interface import Algorithm, Detection, Observation, Settings, Split, State, detection
from .spec import number, whole_number


class MTestSettings(Settings):
    limit: float


@kernel
def _observe(
    settings: MTestSettings, state: State, ring: Table[Split], seen: Observation
) -> Detection | None:
    """`ring` holds the last w + 1 running sums. A sum of trials counts as as many equal values."""
    total, trials = seen.total, seen.trials
    n, sum_before, w = int(state.n), state.total, len(ring) - 1
    state.n += trials
    state.total += total
    _at(ring, n).n, _at(ring, n).total = n, sum_before
    step = 0
    while step < trials:
        # After w equal values nothing more can alarm, and only the last w need to be kept.
        step = step + 1 if step != w else max(w + 1, int(trials) - w)
        _at(ring, n + step - 1).ts = seen.ts
        end = _at(ring, n + step)
        end.n, end.total = n + step, sum_before + total * step / trials
        if step <= w and _difference(ring, n + step) > settings.limit:
            first, middle = _at(ring, n + step - w), _at(ring, n + step - w // 2)
            means = (middle.total - first.total) / (w // 2), (end.total - middle.total) / (w // 2)
            statistic = _difference(ring, n + step)
            return detection(state, middle, middle.n, means, statistic, settings.limit)
    return None


@kernel
def _statistic(settings: MTestSettings, state: State, ring: Table[Split]) -> float:
    return _difference(ring, int(state.n))


@inlined
def _difference(ring: Table[Split], n: int) -> float:
    w = len(ring) - 1
    if n < w:
        return 0.0
    return abs(_at(ring, n).total - 2 * _at(ring, n - w // 2).total + _at(ring, n - w).total)


@inlined
def _at(ring: Table[Split], n: int) -> Split:
    return ring[n % len(ring)]


def m_test_limit(w: float, arms: int, horizon: float) -> float:
    return math.sqrt(w / 2 * math.log(2 * arms * horizon**2))


class MTest(Detector):
    """Alarms when the sums of the two halves of the last `w` values differ by more than `b`."""

    name = "m-test"
    algorithm = Algorithm(
        MTestSettings, State, BERNOULLI, _observe, _statistic, scores_likelihood=False
    )
    seasonal = False

    def __init__(self, w: int = 150, b: float | None = None) -> None:
        if (w := whole_number("w", w, 2, 10_000)) % 2:
            raise ValueError(f"w must be even, not {w}")
        limit = m_test_limit(w, 1, 1e6) if b is None else number("b", b, 0, ends="()")
        super().__init__(w + 1, limit=limit)

    def splits_within(self, budget: int) -> int:
        return self.splits
