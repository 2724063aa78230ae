"""How well noise explains what a fit leaves. It may be white, or wander with a short memory."""

import math
from typing import Any

from ...kernels.jit import kernel

# Wander is the state of an ARMA(1, 1) filter. At each point it takes a share of the surprise, its
# gain, and then keeps a share of itself. A gain of 1 is AR(1); less is AR(1) under white noise.
_KEPT = (0.25, 0.5, 0.65, 0.8, 0.88, 0.93, 0.97, 0.99)
_GAINS = (1.0, 0.6, 0.3, 0.15)
# What lasts for longer than this share of the series is no noise.
_LONGEST_MEMORY, _LONGEST_UNDER_WHITE = 1 / 20, 1 / 40
_ALWAYS_KEPT = 0.35  # however short the series is
_MEMORY_PRICE, _GAIN_PRICE = 5.0, 6.0  # in deviance


@kernel
def fit_noise(residuals: Any, freedom: float, least: float) -> tuple[float, float]:
    """The best model's deviance with its price, and its long-run variance, which is that of a long
    mean times its length. The variance of a surprise is at `least` this."""
    deviance, long_run = _judge(residuals, freedom, least, 0.0, 1.0)
    for gain in _GAINS:
        memory = len(residuals) * (_LONGEST_MEMORY if gain == 1 else _LONGEST_UNDER_WHITE)
        most, price = max(_ALWAYS_KEPT, 1 - 1 / memory), _MEMORY_PRICE + _GAIN_PRICE * (gain < 1)
        for kept in _KEPT:
            own, variance = _judge(residuals, freedom, least, min(kept, most), gain)
            if own + price < deviance:
                deviance, long_run = own + price, variance
            if kept >= most:
                break
    return deviance, long_run


@kernel
def _judge(
    residuals: Any, freedom: float, least: float, kept: float, gain: float
) -> tuple[float, float]:
    first = 1 + (kept * gain) ** 2 / (1 - kept * kept)  # the variance with no past to go by
    squares, state = residuals[0] ** 2 / first, kept * gain * residuals[0]
    for index in range(1, len(residuals)):
        surprise = residuals[index] - state
        squares += surprise * surprise
        state = kept * (state + gain * surprise)
    variance = max(squares / freedom, least)
    deviance = freedom * math.log(variance) + squares / variance + math.log(first)
    return deviance, variance * (1 + kept * gain / (1 - kept)) ** 2
