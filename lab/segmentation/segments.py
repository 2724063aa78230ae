"""The shapes that a series may have between two changes."""

from typing import Any, NamedTuple

import numpy as np

from .points import Points

FLAT, LINE, CURVE = range(3)  # each is also the number of parameters beside the level


class Segment(NamedTuple):
    start: int
    end: int
    shape: int
    fitted: Any
    squares: float  # of what it leaves, weighted


def fit_shapes(points: Points, start: int, end: int, may_curve: bool = False) -> list[Segment]:
    """By least squares, and by shape. A curve is a parabola, or growth by a constant factor."""
    x, y, weights = (each[start:end] for each in (points.x, points.y, points.weights))
    shares = weights / weights.sum()

    def along(basis: Any, values: Any) -> Any:
        basis = basis - shares @ basis
        return basis * (shares @ (basis * values) / (shares @ basis**2 or 1.0))

    x, flat = x - shares @ x, np.full(len(x), shares @ y)
    fits = [(FLAT, flat), (LINE, line := flat + along(x, y - flat))]
    if may_curve:
        fits.append((CURVE, line + along(x**2 - along(x, x**2), y - line)))
    if may_curve and y.min() > 0:
        trust = shares * (y / y.max()) ** 2 + 1e-300  # of the logarithms
        centred = x - trust @ x / trust.sum()
        rate = trust @ (centred * np.log(y)) / (trust @ centred**2 or 1.0)
        fits.append((CURVE, flat + along(np.exp((rate * x).clip(-100, 100)), y - flat)))
    return [Segment(start, end, shape, fit, weights @ (y - fit) ** 2) for shape, fit in fits]
