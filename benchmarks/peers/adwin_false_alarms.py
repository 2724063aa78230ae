"""The share of steady streams at rate 0.5 on which ADWIN ever alarms."""

import sys

import numpy as np
from river.drift import ADWIN

length, streams = map(int, sys.argv[1:])


def alarms(seed):
    detector = ADWIN()
    for value in (1.0 * (np.random.default_rng(seed).random(length) < 0.5)).tolist():
        detector.update(value)
        if detector.drift_detected:
            return True
    return False


print(sum(map(alarms, range(streams))) / streams)
