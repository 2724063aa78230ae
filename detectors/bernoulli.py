"""The Bernoulli family: clicks, and any other values from 0 to 1."""

import math

from ..kernels.jit import inlined
from .interface import Family


@inlined
def kl(p: float, q: float) -> float:
    """p ln(p/q) + (1−p) ln((1−p)/(1−q)), for 0 < q < 1."""
    ones = p * math.log(p / q) if p > 0 else 0.0
    zeros = (1 - p) * math.log((1 - p) / (1 - q)) if p < 1 else 0.0
    return ones + zeros


@inlined
def kl_ceiling(p: float, q: float) -> float:
    """An upper bound on `kl` that takes no logarithm, and is tight where p is near q."""
    return (p - q) ** 2 / max(variance(q), 2 * min(variance(q), variance(p)))


@inlined
def variance(mean: float) -> float:
    return mean * (1 - mean)


@inlined
def _log_ratio(total: float, n: float, p: float, q: float) -> float:
    return total * math.log(p / q) + (n - total) * math.log((1 - p) / (1 - q))


BERNOULLI = Family("bernoulli", 0.0, 1.0, variance, kl, _log_ratio)
