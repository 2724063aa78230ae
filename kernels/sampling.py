"""Random numbers from one saved word (SplitMix64), so that a restored policy carries on alike."""

import math
from typing import Annotated

import numpy as np

from .jit import inlined, kernel
from .tables import Record

_GOLDEN = np.uint64(0x9E3779B97F4A7C15)
_MIX_1 = np.uint64(0xBF58476D1CE4E5B9)
_MIX_2 = np.uint64(0x94D049BB133111EB)


class Generator(Record):
    word: Annotated[int, "<u8"]


@inlined
def uniform(generator: Generator) -> float:
    """A draw from (0, 1)."""
    z = np.uint64(generator.word) + _GOLDEN
    generator.word = z  # pyright: ignore[reportAttributeAccessIssue]
    z = (z ^ (z >> np.uint64(30))) * _MIX_1
    z = (z ^ (z >> np.uint64(27))) * _MIX_2
    z ^= z >> np.uint64(31)
    return (float(z >> np.uint64(12)) + 0.5) / 2.0**52


@kernel
def beta(generator: Generator, a: float, b: float) -> float:
    """A draw from Beta(a, b), for a, b ≥ 1."""
    x = _gamma(generator, a)
    return x / (x + _gamma(generator, b))


@kernel
def _gamma(generator: Generator, shape: float) -> float:
    """Marsaglia and Tsang's method."""
    d = shape - 1 / 3
    while True:
        x = normal(generator)
        v = (1 + x / math.sqrt(9 * d)) ** 3
        u = uniform(generator)
        if v > 0 and (u < 1 - 0.0331 * x**4 or math.log(u) < x * x / 2 + d * (1 - v + math.log(v))):
            return d * v


@inlined
def normal(generator: Generator) -> float:
    """A standard normal draw, by the polar method."""
    while True:
        x, y = 2 * uniform(generator) - 1, 2 * uniform(generator) - 1
        square = x * x + y * y
        if square < 1:
            return x * math.sqrt(-2 * math.log(square) / square)
