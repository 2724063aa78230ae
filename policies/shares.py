"""Turns a policy's weights into the shares of traffic that the service publishes."""

from ..kernels.jit import kernel
from .state import PolicyTables


@kernel
def adjust(policy: PolicyTables, floor: float, even: bool) -> int:
    """Raise the planned weights to `floor`, or make them `even`. Returns the best arm, or -1
    if that has had no reward."""
    live = policy.shared[0].live
    floor = 1 / live if even else floor
    _give_new_arms_even_shares(policy)
    spare = 0.0
    for row in policy.arms:
        spare += max(0.0, row.weight - floor)
    for row in policy.arms:
        if row.live:
            above = (row.weight - floor) / spare if row.weight > floor else 0.0
            row.weight = floor + max(0.0, 1 - floor * live) * above
    best = _best_arm(policy)
    return best if policy.arms[best].total > 0 else -1


@kernel
def _give_new_arms_even_shares(policy: PolicyTables) -> None:
    """An arm is new until its first feedback, which may be a whole reward window away."""
    even = 1 / policy.shared[0].live
    left, known = 1.0, 0.0
    for row in policy.arms:
        if row.live and row.n == 0:
            row.weight, left = even, left - even
        else:
            known += row.weight
    if known == 0:
        return
    if known > left:
        for row in policy.arms:
            row.weight *= left / known if row.n > 0 else 1.0
    else:
        policy.arms[_best_arm(policy)].weight += left - known


@kernel
def _best_arm(policy: PolicyTables) -> int:
    """The live arm whose mean has the highest lower bound."""
    best, highest = -1, -1.0
    for arm in range(len(policy.arms)):
        row = policy.arms[arm]
        bound = _lower_bound(row.total, row.n) if row.n > 0 else -0.5
        if row.live and (
            bound > highest or (bound == highest and row.weight > policy.arms[best].weight)
        ):
            best, highest = arm, bound
    return best


@kernel
def _lower_bound(total: float, n: float) -> float:
    """Wilson's lower bound on the mean, at one standard error."""
    spread = (max(0.0, total * (n - total) / n) + 0.25) ** 0.5
    return (total + 0.5 - spread) / (n + 1)
