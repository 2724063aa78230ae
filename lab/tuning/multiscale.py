"""Fitting the `multiscale` threshold.

A stream's excess is the most by which any split's score ever exceeds its scale penalty. A
threshold has a false-alarm rate of δ where it equals the excess that a share δ of steady streams
reach. A good penalty makes that quantile alike for all rates and lengths.
"""

import math
from collections.abc import Iterator
from copy import deepcopy
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ...detectors import BGLR, bank
from ...detectors.thresholds import BASE, PER_LOG_DELTA, RARITY_RELIEF

_RATES, _LENGTHS = (0.02, 0.1, 0.5), (10**3, 10**5)
_DELTAS = (0.1, 0.03, 0.01, 0.003, 1e-3, 1e-4)
_MOST_STREAMS, _PILOT = 300_000, 200
_PIECE = 2000  # samples
_FEWEST_BEYOND = 20  # streams above a quantile, for it to count as measured
_LOWEST = BASE + 0.1  # a δ below 1 cannot ask for a lower threshold


class Quantile(NamedTuple):
    rate: float
    length: int
    delta: float
    excess: float


def highest_excess(values: np.ndarray, floor: float = _LOWEST) -> float:
    """Found with the detector itself. Its threshold starts at `floor`, and is raised over each
    piece of the stream until that piece raises no alarm."""
    excess, detector = floor, _silent_up_to(floor)
    for start in range(0, len(values), _PIECE):
        while alarms := (attempt := deepcopy(detector)).scan(values[start : start + _PIECE]):
            excess += alarms[0].statistic - alarms[0].threshold + 1e-9
            raised: Any = bank.carry_over(detector.bank, _silent_up_to(excess).bank)
            detector.bank = raised
        detector = attempt
    return excess


def _silent_up_to(excess: float) -> BGLR:
    return BGLR(delta=math.exp((BASE - excess - 1e-9) / PER_LOG_DELTA))


def measure(samples: float, seed: int) -> Iterator[Quantile]:
    random = np.random.default_rng(seed)
    for rate, length in product(_RATES, _LENGTHS):
        streams = min(_MOST_STREAMS, int(samples / length))
        excesses, floor = [], _LOWEST
        for stream in range(streams):
            if stream == _PILOT:  # only the highest matter, and a floor spares most their rescans
                floor = float(np.quantile(excesses, 0.75))
            excesses.append(highest_excess(1.0 * (random.random(length) < rate), floor))
        for delta in _DELTAS:
            if streams * delta >= _FEWEST_BEYOND:
                yield Quantile(rate, length, delta, float(np.quantile(excesses, 1 - delta)))


def fit(quantiles: list[Quantile]) -> dict[str, float]:
    """Least squares give the weights, and a term for each length takes up what the penalty
    leaves. `BASE` is then the lowest that covers every quantile."""
    rate, length, delta, excess = np.array(quantiles).T
    terms = np.c_[-np.log(delta), -((1 - 2 * rate) ** 4)]
    by_length = length[:, None] == np.unique(length)
    weights = np.linalg.lstsq(np.c_[terms, by_length], excess)[0][:2]
    return {
        "BASE": float((excess - terms @ weights).max()),
        "PER_LOG_DELTA": float(weights[0]),
        "RARITY_RELIEF": RARITY_RELIEF + float(weights[1]),
    }
