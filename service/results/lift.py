"""What the policy wins over the holdout's even split."""

import math
from typing import Any

from msgspec import Struct

from ...kernels.jit import inlined
from ...kernels.tables import Record

_Z = 1.959964


class Group(Record):
    trials: float
    reward: float  # scaled to [0, 1]


class Groups(Record):
    """The trials since the holdout was set."""

    policy: Group
    holdout: Group


class Lift(Struct, gc=False):
    """The policy's mean reward against the holdout's, with a 95% interval."""

    trials: int
    holdout_trials: int
    rate: float
    holdout_rate: float
    difference: float
    interval: tuple[float, float]
    relative: float | None


@inlined
def add(groups: Groups, held_out: bool, reward: float, trials: float) -> None:
    group = groups.holdout if held_out else groups.policy
    group.trials += trials
    group.reward += reward


def measure(sums: Any, low: float, high: float) -> Lift | None:
    """Agresti and Caffo's interval, from a `Groups` row. A coin has the most variance that a
    bounded reward can have, so the interval is on the safe side for other rewards. There is none
    for a monitor's values that lie outside the bounds."""
    groups, span = [sums["policy"].item(), sums["holdout"].item()], high - low
    if not all(trials and 0 <= reward <= trials for trials, reward in groups):
        return None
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
