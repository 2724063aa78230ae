"""Nanoseconds that River's ADWIN takes for a sample."""

import random
import sys
import time

from river.drift import ADWIN

rate, length = float(sys.argv[1]), int(sys.argv[2])
values = [float(random.random() < rate) for _ in range(length)]
times = []
for _ in range(3):
    update, began = ADWIN().update, time.perf_counter()
    for value in values:
        update(value)
    times.append(time.perf_counter() - began)
print(min(times) / length * 1e9)
