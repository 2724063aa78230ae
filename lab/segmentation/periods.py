"""The period of a cycle that no calendar gives, such as 12 rows in a table of months."""

import math
from typing import Any

import numpy as np

from .series import ordinary, quantile

_FEWEST_CYCLES = 3.8
_PADDING = 8  # so that a peak's frequency is read finely
_PROMINENCE = 7.0  # noise has such a peak once in e⁷ series
_BANDS, _BAND_CYCLES = 13, 8  # in which the usual power is measured, and their least reach


def likeliest_period(values: Any) -> float:
    """That of the slowest peak in the spectrum, in entries; or 0 if there is none."""
    steps = ordinary(np.diff(values))
    count, size = len(steps), _PADDING << (len(steps) - 1).bit_length()
    if count < 4 * _FEWEST_CYCLES:
        return 0.0
    cycles = np.arange(1, size // 2 + 1) * count / size  # in the whole series
    power = np.abs(np.fft.rfft(steps * np.hanning(count), size)[1:]) ** 2
    middles = np.geomspace(1.2, count / 2.4, _BANDS)
    lows, highs = (
        np.minimum(middles / 2, middles - _BAND_CYCLES),
        np.maximum(middles * 2, middles + _BAND_CYCLES),
    )
    bands = np.searchsorted(cycles, [lows, highs]).T
    usual = np.interp(cycles, middles, [quantile(power[low:high:4]) for low, high in bands])
    is_peak = power > usual * (math.log(count) + _PROMINENCE) / math.log(2)
    if not (is_peak := is_peak & (cycles >= _FEWEST_CYCLES)).any():
        return 0.0
    first = is_peak.argmax()
    period = count / float(cycles[first + power[first : first + 3 * size // count].argmax()])
    drift = abs(round(period) - period) * count / period**2  # in cycles, over the whole series
    return float(round(period)) if drift < 0.25 else period
