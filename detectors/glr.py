"""The generalised likelihood ratio tests."""

from .detector import Detector
from .spec import number, one_of
from .state import BERNOULLI_GLR, GAUSSIAN_GLR
from .thresholds import RULES

HULL_POINTS = 1024


class BGLR(Detector):
    """The Bernoulli GLR test, for values in [0, 1] (Besson and Kaufmann, arXiv 1902.01575).

    It tries every split of the stream after every sample, in constant time and memory.
    `delta` is the chance of any false alarm on one steady stream. A change smaller than
    `min_shift` raises none.

    >>> [alarm] = BGLR(delta=0.01, threshold="practical").scan([0] * 1000 + [1] * 1000)
    >>> alarm.at, alarm.change, alarm.before, alarm.after
    (1003, 1000, 0.0, 1.0)
    """

    def __init__(
        self, delta: float = 0.01, threshold: str = "multiscale", min_shift: float = 0
    ) -> None:
        super().__init__(
            HULL_POINTS,
            kind=BERNOULLI_GLR,
            rule=RULES[one_of("threshold", threshold, RULES)],
            delta=number("delta", delta, 0, 1, "()"),
            min_shift=number("min_shift", min_shift, 0, 1),
        )


class GaussianGLR(Detector):
    """A GLR test for a change in the mean of unbounded values, such as latency or revenue.

    It estimates the spread by itself, and takes no single spike for a change.

    >>> [alarm] = GaussianGLR().scan([100, 104] * 50 + [9000] + [100, 104] * 50 + [130, 134] * 50)
    >>> alarm.change, round(alarm.after)
    (201, 131)
    """

    low, high = -1e100, 1e100  # their squares must not overflow

    def __init__(self, delta: float = 0.01) -> None:
        super().__init__(HULL_POINTS, kind=GAUSSIAN_GLR, delta=number("delta", delta, 0, 1, "()"))
