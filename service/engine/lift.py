"""What the policy wins over the holdout's even split."""

import math
from typing import Any

from .status import Lift

_Z = 1.959964


def measure_lift(book: Any) -> Lift | None:
    """Agresti and Caffo's interval. A coin has the most variance that a bounded reward can
    have, so the interval is on the safe side for other rewards."""
    groups = [
        (float(book["other_trials"]), float(book["other_reward"])),
        (float(book["holdout_trials"]), float(book["holdout_reward"])),
    ]
    if not all(trials for trials, _ in groups):
        return None
    low, span = float(book["low"]), float(book["span"])
    rate, holdout_rate = (low + span * reward / trials for trials, reward in groups)
    adjusted = [((reward + 1) / (trials + 2), trials + 2) for trials, reward in groups]
    centre = span * (adjusted[0][0] - adjusted[1][0])
    margin = span * _Z * math.sqrt(sum(p * (1 - p) / n for p, n in adjusted))
    return Lift(
        trials=int(groups[0][0]),
        holdout_trials=int(groups[1][0]),
        rate=rate,
        holdout_rate=holdout_rate,
        difference=rate - holdout_rate,
        interval=(centre - margin, centre + margin),
        relative=rate / holdout_rate - 1 if holdout_rate > 0 else None,
    )
