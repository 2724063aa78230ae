"""The tests of CUSUM-UCB (Liu, Lee and Shroff) and M-UCB (Cao and others), for values in [0, 1].

They must be told the size of a change, and promise no rate of false alarms.
"""

import math

from .detector import Detector
from .spec import number, whole_number
from .state import CUSUM, M_TEST, PAGE_HINKLEY

_THRESHOLD = math.log(100_000)  # ln(T/Υ), for a change in every 100,000 samples


class Cusum(Detector):
    """Sums how far values stray, beyond `epsilon`, from the mean of the first `m`."""

    def __init__(self, m: int = 150, epsilon: float = 0.1, h: float = _THRESHOLD) -> None:
        length = whole_number("m", m, 1, 10**9)
        super().__init__(2, kind=CUSUM, length=length, **_settings(epsilon, h))


class PageHinkley(Detector):
    """Sums how far values stray, beyond `epsilon`, from the running mean."""

    def __init__(self, epsilon: float = 0.1, h: float = _THRESHOLD) -> None:
        super().__init__(2, kind=PAGE_HINKLEY, **_settings(epsilon, h))


def _settings(epsilon: float, h: float) -> dict[str, float]:
    return {"epsilon": number("epsilon", epsilon, 0, 1), "limit": number("h", h, 0, ends="()")}


def m_test_limit(w: float, arms: int, horizon: float) -> float:
    return math.sqrt(w / 2 * math.log(2 * arms * horizon**2))


class MTest(Detector):
    """Alarms when the sums of the two halves of the last `w` values differ by more than `b`."""

    def __init__(self, w: int = 150, b: float | None = None) -> None:
        if (w := whole_number("w", w, 2, 10_000)) % 2:
            raise ValueError(f"w must be even, not {w}")
        limit = m_test_limit(w, 1, 1e6) if b is None else number("b", b, 0, ends="()")
        super().__init__(w + 1, kind=M_TEST, length=w, limit=limit)

    def points_within(self, budget: int) -> int:
        return len(self.points)
