"""ADWIN's median delay for each shift, after 20,000 steady samples."""

import json
import sys

import numpy as np
from river.drift import ADWIN

task, random = json.loads(sys.argv[1]), np.random.default_rng(1)


def delay(before, after):
    detector = ADWIN()
    for value in (1.0 * (random.random(20_000) < before)).tolist():
        detector.update(value)
    for seen, value in enumerate((1.0 * (random.random(task["limit"]) < after)).tolist(), 1):
        detector.update(value)
        if detector.drift_detected:
            return seen
    return task["limit"]


print([float(np.median([delay(*shift) for _ in range(task["runs"])])) for shift in task["shifts"]])
