"""`auto`'s side of the policy interface."""

import math

from ...kernels import sampling
from ...kernels.jit import inlined, kernel
from .. import weights
from ..state import PolicyTables
from . import beliefs, exploration, ranking

correct, index = beliefs.correct, ranking.index


@inlined
def choose(policy: PolicyTables) -> int:
    """A draw by the weights. The leader goes first, since it takes most of them."""
    leader = policy.shared[0].leader
    left = sampling.uniform(policy.shared[0].random) - policy.arms[leader].weight
    for arm in range(len(policy.arms) if left > 0 else 0):
        left -= policy.arms[arm].weight if arm != leader else 0.0
        if left <= 0:
            return arm
    return leader


@inlined
def learn(policy: PolicyTables, arm: int, total: float, exposure: float) -> None:
    """Trials wait for the next plan, which comes at once if they are a surprise."""
    belief = policy.beliefs[arm]
    policy.shared[0].t += exposure
    belief.new_n += exposure
    belief.new_total += total
    expected, surprise = belief.new_n * belief.rate, policy.settings[0].constants.surprise
    if (belief.new_total - expected) ** 2 > surprise * expected * (1 - belief.rate) + 1:
        weights.make_stale(policy)


@kernel
def plan(policy: PolicyTables) -> None:
    beliefs.update(policy)
    pulls = weights.begin(policy, math.inf)
    weights.finish(policy, exploration.plan(policy, pulls), 0.0)


@inlined
def request_pulls(
    policy: PolicyTables, arm: int, to_alarm: float, to_verdict: float, as_reference: float
) -> None:
    belief = policy.beliefs[arm]
    belief.to_alarm, belief.to_verdict, belief.as_reference = to_alarm, to_verdict, as_reference


@inlined
def renew_allowance(policy: PolicyTables) -> None:
    policy.shared[0].auto.spent = 0.0


@inlined
def note_new_baseline(policy: PolicyTables) -> None:
    """What looked like changes was the time of day, and the arms' means are only roughly right."""
    renew_allowance(policy)
    policy.shared[0].auto.changes = 0.0
    for belief in policy.beliefs:
        beliefs.weaken(belief)


@inlined
def start_from_memory(policy: PolicyTables, arm: int) -> None:
    beliefs.start_from(policy.beliefs[arm], policy.arms[arm].total, policy.arms[arm].n)


@inlined
def start(policy: PolicyTables) -> None:
    """Take over from another policy, whose means are in the arms' rows."""
    for arm in range(len(policy.arms)):
        start_from_memory(policy, arm)
    policy.shared[0].auto.updated_at = policy.shared[0].t


@inlined
def mean(policy: PolicyTables, arm: int) -> float:
    row, belief = policy.arms[arm], policy.beliefs[arm]
    if row.early_n:
        return row.early_total / row.early_n
    return (row.total + belief.new_total) / (row.n + belief.new_n)
