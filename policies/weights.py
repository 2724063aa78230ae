"""Weights: how a policy would spread its next pulls, with no feedback in between.

A policy plans them in three steps: `begin`, setting each arm's `planned`, and `finish`.
"""

import math

from ..kernels.jit import inlined, kernel
from .state import PolicyTables

_MOST_PULLS = 1000  # that one set of weights is planned for, with up to 100 arms
_LEAST_SHARE = 1e-4  # spread evenly, so that every live arm's propensity is above 0


@kernel
def begin(policy: PolicyTables, oldest: float) -> float:
    """Returns the pulls to plan for: enough for a few rewards, or a hundredth of the evidence.
    Evidence counts up to an age of `oldest` trials."""
    shared = policy.shared[0]
    n, total, age = 0.0, 0.0, oldest
    for row in policy.arms:
        row.planned = 0.0
        if row.live:
            n, total, age = n + row.n, total + row.total, min(age, shared.t - row.since)
    pulls = max((n + 2) / (total + 1) * max(2.0, shared.live / 3), age / 100)
    pulls = float(math.ceil(min(pulls, _MOST_PULLS * max(1.0, shared.live / 100))))
    shared.trials_left = shared.pulls_left = pulls
    return pulls


@kernel
def finish(policy: PolicyTables, planned: float, explore: float) -> None:
    """`planned` is the sum over the arms. The share `explore` is spread evenly."""
    even, live = max(explore, _LEAST_SHARE), policy.shared[0].live
    for row in policy.arms:
        row.weight = (1 - even) * row.planned / planned + even / live if row.live else 0.0


@inlined
def are_stale(policy: PolicyTables) -> bool:
    return policy.shared[0].trials_left <= 0 or policy.shared[0].pulls_left <= 0


@inlined
def make_stale(policy: PolicyTables) -> None:
    policy.shared[0].trials_left = 0.0
