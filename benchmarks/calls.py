"""One call at a time from Python, at rates near 2%."""

import random
import time

from benchmarks.measure import peer, show
from driftarm.detectors import BGLR
from driftarm.policies import make_policy


def update(steps):
    detector, values = BGLR(), [1.0 * (random.random() < 0.02) for _ in range(steps)]
    began = time.process_time()
    for value in values:
        detector.update(value)
    return (time.process_time() - began) / steps * 1e6


def choose_and_update(steps, count):
    policy, began = make_policy("auto", count), time.process_time()
    for _ in range(steps):
        arm = policy.choose()
        policy.update(arm, 1.0 * (random.random() < 0.01 + 0.02 * arm / count))
    return (time.process_time() - began) / steps * 1e6


def main():
    update(1), choose_and_update(1, 2)  # loads the kernels
    theirs = peer("call_speed")
    cases = {"update, against focus-cpt": (update(100_000), theirs["focus"])}
    for count in (5, 100):
        ours = choose_and_update(50_000, count)
        cases[f"choose and update, {count} arms, against River's UCB"] = (ours, theirs[str(count)])
    for label, (ours, other) in cases.items():
        show(label, f"{ours:.2f} µs against {other:.2f}: {other / ours:.1f} times")
