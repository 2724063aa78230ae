"""Medians of a few stored values. A median lets no single bad day into a stream's shape."""

import math
from typing import Annotated, Any

from ...kernels.jit import inlined, kernel
from ...kernels.tables import Record

_STEPS, _LARGEST = 8000.0, 16.0  # codes span the ratios from e⁻¹⁶ to e¹⁶
_ZERO = -32002  # the code of the ratio 0


class Votes(Record):
    count: int
    values: Annotated[Any, ("<f8", 7)]  # in order


class Scratch(Record):
    """Room for the medians that are taken at one time, since kernels allocate nothing."""

    days: Votes
    hours: Votes
    broad: Votes
    sharp: Votes


class RunningQuantile(Record):
    value: float
    seen: float


@inlined
def encode(ratio: float) -> int:
    """A ratio in 16 bits, most exact near 1. The order is kept, and 0 stands for no value."""
    if not ratio > 0:
        return _ZERO
    size = math.log(ratio)
    return int(math.copysign(1 + _STEPS * math.sqrt(min(abs(size), _LARGEST)), size))


@inlined
def decode(code: float) -> float:
    if code <= _ZERO:
        return 0.0
    return math.exp(math.copysign(((abs(code) - 0.5) / _STEPS) ** 2, code))


@kernel
def cast(votes: Votes, value: float) -> None:
    place = votes.count
    while place > 0 and votes.values[place - 1] > value:
        votes.values[place] = votes.values[place - 1]
        place -= 1
    votes.values[place] = value
    votes.count += 1


@kernel
def cast_codes(votes: Votes, codes: Any) -> None:
    for code in codes:
        if code:
            cast(votes, float(code))


@kernel
def middle(votes: Votes, prior: float) -> tuple[float, float]:
    """Empty the votes. Returns the two middle ones, the nearer to `prior` first. With an odd
    number they are the same."""
    size, votes.count = votes.count, 0
    if size == 0:
        return prior, prior
    low, high = votes.values[(size - 1) // 2], votes.values[size // 2]
    return (low, high) if abs(low - prior) <= abs(high - prior) else (high, low)


@inlined
def difference(a: float, b: float) -> float:
    """A relative difference that allows for zeros. It lies from 0 to 1."""
    return abs(a - b) / (a + b) if a + b > 0 else 0.0


@kernel
def track_difference(quantile: RunningQuantile, a: float, b: float, share: float) -> None:
    """Step towards their difference, so that this share of the differences stays below."""
    if a + b <= 0:
        return
    quantile.seen += 1
    value, step = difference(a, b), max(0.08, 4 / (quantile.seen + 1))
    if quantile.value == 0:
        quantile.value = value
    elif value > quantile.value:
        quantile.value = min(value, quantile.value * (1 + step * share))
    else:
        quantile.value = max(value, quantile.value / (1 + step * (1 - share)), 1e-9)
