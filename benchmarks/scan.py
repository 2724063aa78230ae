"""BGLR.scan against River's ADWIN, per sample of a steady stream."""

import resource
from statistics import geometric_mean

import numpy as np

from benchmarks.comparison.detection import coins
from benchmarks.measure import best_seconds, peer, show
from driftarm.detectors import BGLR
from driftarm.detectors.thresholds import RULES

MILLION = 10**6


def scan(rule, values):
    BGLR(threshold=rule).scan(values)


def main():
    random, rates = np.random.default_rng(0), (0.5, 0.02)
    adwin = [peer("adwin_speed", rate, MILLION) for rate in rates]
    show("ADWIN at rates 0.5 and 0.02", f"{adwin[0]:.0f} and {adwin[1]:.0f} ns")
    for rule in RULES:
        ours = [best_seconds(scan, rule, coins(random, rate, MILLION)) * 1e3 for rate in rates]
        ratio = geometric_mean(adwin) / geometric_mean(ours)
        show(rule, f"{ours[0]:.1f} and {ours[1]:.1f} ns: {ratio:.1f} times as fast")
    for rate in rates:
        detector, seen = BGLR(delta=1e-4), 0
        for length in (10**5, 10**6, 10**7, 10**8):
            pieces = (coins(random, rate, 10**5) for _ in range((length - seen) // 10**5))
            seconds = sum(best_seconds(detector.scan, piece, repeats=1) for piece in pieces)
            peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
            cost, seen = seconds / (length - seen) * 1e9, length
            show(
                f"one stream at {rate}, up to {length:.0e} samples",
                f"{cost:.1f} ns, peak {peak} MB",
            )
