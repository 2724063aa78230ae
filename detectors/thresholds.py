"""The thresholds β(n, δ) of the GLR tests."""

import math

from ..kernels.jit import inlined, kernel
from .interface import Settings, Split, State, means_around

PRACTICAL, PROVED, MULTISCALE = range(3)
RULES = {"multiscale": MULTISCALE, "practical": PRACTICAL, "proved": PROVED}

# The constants of `multiscale`. `python -m driftarm.lab.tuning multiscale` fits all but the third.
BASE, PER_LOG_DELTA = 3.9, 1.15
PER_LOG_SCALE, RARITY_RELIEF = 1.25, 0.8

_MARGIN = 1.5  # standard errors by which a shift must exceed `min_shift`


@kernel
def threshold(rule: int, n: float, delta: float) -> float:
    """`practical` and `proved` are from Besson and Kaufmann (arXiv 1902.01575), and grow with n.
    `multiscale` adds each split's `scale_penalty` to a constant that was fitted by simulation."""
    if rule == MULTISCALE:
        return multiscale_base(delta)
    practical = math.log(3) + 1.5 * math.log(n) - math.log(delta)
    if rule == PRACTICAL:
        return practical
    return 2 * mixture_bound(practical / 2) + 6 * math.log(1 + math.log(n))


@inlined
def multiscale_base(delta: float) -> float:
    return BASE - PER_LOG_DELTA * math.log(delta)


@inlined
def scale_penalty(n: float, tail: float, shorter: float, mean: float) -> float:
    """For a split with `tail` samples after it, and `shorter` on its shorter side. A stream has
    many short windows to go wrong in and few long ones, and rare rewards give it fewer chances."""
    scale = PER_LOG_SCALE * math.log(max(1.0, n / tail)) + math.log(1 + math.log(max(1.0, shorter)))
    return scale - RARITY_RELIEF * (1 - 2 * mean) ** 4


@inlined
def exceeds_min_shift(settings: Settings, state: State, split: Split, score: float) -> bool:
    before, after = means_around(state, split)
    least = least_shift(settings, before)
    return least == 0 or sure_shift(before, after, score) >= least


@inlined
def least_shift(settings: Settings, before: float) -> float:
    return settings.min_shift + settings.relative_shift * abs(before - settings.zero)


@inlined
def sure_shift(before: float, after: float, score: float) -> float:
    """An alarm picks the moment when a shift looks largest, so a margin is taken off."""
    return abs(before - after) * (1 - _MARGIN / math.sqrt(2 * score))


@kernel
def mixture_bound(x: float) -> float:
    """The paper's 𝒯(x)."""
    y = (_h_inverse(1 + x) + math.log(math.pi**2 / 3)) / 2
    knee = 1 / math.log(1.5)
    if y < knee - math.log(knee):
        return 3 * (y - math.log(math.log(1.5)))
    u = _h_inverse(y)
    return 2 * math.exp(1 / u) * u


@kernel
def _h_inverse(y: float) -> float:
    """The u ≥ 1 with u − ln u = y, by Newton's method."""
    u = y + math.log(y + math.sqrt(2 * (y - 1)))
    for _ in range(4):
        u -= (u - math.log(u) - y) / (1 - 1 / u)
    return u
