"""The practitioner's baseline: Thompson sampling on the counts so far, discounted over time.

A pull counts as a failure from the moment when it is served until its reward comes.
"""

from typing import Any

from ...kernels.jit import inlined, kernel
from ...kernels.sampling import Generator, beta
from ...kernels.tables import Record, Table


class Counts(Record):
    pulls: float
    rewards: float


@kernel
def choose(counts: Table[Counts], random: Generator, eligible: Any, discount: float) -> int:
    """All counts fade by `discount` at each step."""
    best, highest = 0, -1.0
    for arm in range(len(counts)):
        row = counts[arm]
        row.pulls, row.rewards = row.pulls * discount, row.rewards * discount
        if eligible[arm]:
            rate = beta(random, 1 + row.rewards, 1 + max(0.0, row.pulls - row.rewards))
            best, highest = (arm, rate) if rate > highest else (best, highest)
    counts[best].pulls += 1
    return best


@inlined
def reward(counts: Table[Counts], arm: int, age: int, discount: float) -> None:
    """For a pull that was served `age` steps ago."""
    counts[arm].rewards += discount**age
