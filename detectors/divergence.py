"""The Kullback-Leibler divergence between two coins."""

import math

from .jit import inlined


@inlined
def kl(p: float, q: float) -> float:
    """p ln(p/q) + (1−p) ln((1−p)/(1−q)), for 0 < q < 1."""
    ones = p * math.log(p / q) if p > 0 else 0.0
    zeros = (1 - p) * math.log((1 - p) / (1 - q)) if p < 1 else 0.0
    return ones + zeros


@inlined
def kl_ceiling(p: float, q: float) -> float:
    """An upper bound on `kl` that takes no logarithm, and is tight where p is near q."""
    variance = q * (1 - q)
    return (p - q) ** 2 / max(variance, 2 * min(variance, p * (1 - p)))
