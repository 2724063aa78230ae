"""The published policies' side of the policy interface."""

import math

from ...kernels.jit import inlined, kernel
from .. import pulls, weights
from ..state import PolicyTables
from . import exp3, memory
from .exploration import forced_arm
from .indexes import best_arm, index, pulls_to_reach
from .state import EQUAL, EXP3, GLOBAL_RESTART, LOCAL_RESTART, THOMPSON

_THOMPSON_DRAWS = 64

refill_memory = memory.refill


@inlined
def choose(policy: PolicyTables) -> int:
    arm = forced_arm(policy)
    if arm >= 0:
        return arm
    return exp3.draw(policy) if policy.settings[0].tuning.index == EXP3 else best_arm(policy)


@inlined
def learn(policy: PolicyTables, arm: int, total: float, trials: float) -> None:
    memory.remember(policy, arm, total, trials)
    if policy.settings[0].tuning.index == EXP3:
        exp3.reinforce(policy, arm, total, trials)


@inlined
def correct(policy: PolicyTables, arm: int, gain: float, age: float) -> None:
    memory.correct(policy, arm, gain, age)
    if policy.settings[0].tuning.index == EXP3:
        exp3.reinforce(policy, arm, gain, 0.0)


@inlined
def note_alarm(policy: PolicyTables, arm: int) -> None:
    restart = policy.settings[0].tuning.memory
    if restart == LOCAL_RESTART:
        pulls.forget(policy, arm)
    elif restart == GLOBAL_RESTART:
        for other in range(len(policy.arms)):
            pulls.forget(policy, other)


@kernel
def plan(policy: PolicyTables) -> None:
    tuning = policy.settings[0].tuning
    next_pulls = weights.begin(policy, policy.shared[0].remembered)
    if tuning.index == EXP3:
        for row in policy.arms:
            row.planned = row.preference
        planned = exp3.preference_sum(policy)
    elif tuning.index == EQUAL:
        for row in policy.arms:
            row.planned = 1.0
        planned = float(policy.shared[0].live)
    elif tuning.index == THOMPSON:
        for _ in range(_THOMPSON_DRAWS):
            policy.arms[best_arm(policy)].planned += 1
        planned = float(_THOMPSON_DRAWS)
    else:
        planned = _level_indexes(policy, next_pulls)
    weights.finish(policy, planned, tuning.explore)


@inlined
def has_index(policy: PolicyTables) -> bool:
    return policy.settings[0].tuning.index not in (EXP3, EQUAL)


@kernel
def index_of(policy: PolicyTables, arm: int) -> float:
    row = policy.arms[arm]
    return index(policy.settings[0].tuning, policy.shared[0], row, row.pending, -math.inf)


@kernel
def _level_indexes(policy: PolicyTables, next_pulls: float) -> float:
    """Pulls lower an arm's index, so they go to the arms above some level until all are down to
    it. Finds that level by bisection, and returns the sum of the planned pulls."""
    tuning, shared = policy.settings[0].tuning, policy.shared[0]
    low = high = -math.inf
    for row in policy.arms:
        if row.live:
            low = max(low, index(tuning, shared, row, row.pending + next_pulls, low))
            even = row.pending + next_pulls / shared.live
            high = max(high, index(tuning, shared, row, even, high))
    for row in policy.arms:
        row.planned = 1.0 if row.live else 0.0
    planned = _fill(policy, low, next_pulls, True)
    if not planned >= next_pulls / 2:  # the indexes are too flat to invert
        return _share_among_leaders(policy, low, next_pulls)
    for _ in range(40):
        if planned < 1.01 * next_pulls or high - low < 1e-13:
            break
        middle = (low + high) / 2
        if _fill(policy, middle, next_pulls, False) >= next_pulls:
            low, planned = middle, _fill(policy, middle, next_pulls, True)
        else:
            high = middle
    return planned


@kernel
def _share_among_leaders(policy: PolicyTables, highest: float, next_pulls: float) -> float:
    """Plan one pull for each arm whose index would still be the highest after all the pulls."""
    tuning, shared, planned = policy.settings[0].tuning, policy.shared[0], 0.0
    for row in policy.arms:
        value = index(tuning, shared, row, row.pending + next_pulls, -math.inf)
        row.planned = 1.0 if row.live and value >= highest else 0.0
        planned += row.planned
    return planned


@kernel
def _fill(policy: PolicyTables, level: float, most: float, keep: bool) -> float:
    """The pulls that bring all indexes down to `level`. Levels that are kept only rise, so an
    arm that needed none before needs none now."""
    tuning, shared, planned = policy.settings[0].tuning, policy.shared[0], 0.0
    for row in policy.arms:
        if row.planned > 0:
            needed = min(most, pulls_to_reach(tuning, shared, row, level))
            planned += needed
            if keep:
                row.planned = needed
    return planned
