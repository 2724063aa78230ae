"""How far a statistic may stray if it is read again and again."""

import math

from ...kernels.jit import kernel

# The boundary is narrowest at eight times this many trials. From 10⁴ to 10⁶ it is nearly flat.
_TUNED_TRIALS = 6000.0


@kernel
def critical_value(trials: float, alpha: float, freedom: float) -> float:
    """The standard errors that an estimate ever strays, with a chance of at most `alpha`.

    This is Robbins' normal mixture. Wallace's approximation turns it into Student's t, for a
    variance that is estimated with these degrees of `freedom`.
    """
    time = trials / _TUNED_TRIALS
    square = (1 + 1 / time) * (math.log1p(time) - 2 * math.log(alpha))
    if square >= 100 * (freedom - 1):
        return math.inf
    return math.sqrt(freedom * math.expm1(square / (freedom - 1)))


@kernel
def growth_needed(score: float, trials: float, alpha: float, freedom: float) -> float:
    """The factor on the trials at which a difference of `score` standard errors would pass."""
    low, high = 1.0, 1e12
    for _ in range(14):  # to within 0.2%
        middle = math.sqrt(low * high)
        if score * math.sqrt(middle) > critical_value(trials * middle, alpha, freedom * middle):
            high = middle
        else:
            low = middle
    return high
