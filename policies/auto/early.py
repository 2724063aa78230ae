"""Planning on early figures: trials whose rewards are not all in yet.

Those figures change with every reward, and with what is known of the delays. So `auto` learns only
final trials for good. For each plan, a copy of it goes on through the early ones, period by period.
"""

from ...kernels.jit import inlined, kernel
from ..state import PolicyTables
from . import beliefs


@kernel
def begin(policy: PolicyTables, ahead: PolicyTables) -> None:
    """Make `ahead` a copy of the policy, with no pulls pending."""
    beliefs.update(policy)
    ahead.shared[0] = policy.shared[0]  # pyright: ignore[reportIndexIssue]
    for arm in range(len(policy.arms)):
        ahead.arms[arm] = policy.arms[arm]  # pyright: ignore[reportIndexIssue]
        ahead.beliefs[arm] = policy.beliefs[arm]  # pyright: ignore[reportIndexIssue]
        ahead.arms[arm].pending = 0.0


@inlined
def learn(ahead: PolicyTables, arm: int, total: float, matured: float, exposure: float) -> None:
    """Of a period's `exposure`, only the `matured` part has had the chance to bring `total`."""
    ahead.shared[0].t += exposure
    # The last stragglers of an old period will say little of the arm as it is now.
    ahead.arms[arm].pending += max(0.0, exposure - matured) ** 2 / exposure
    ahead.beliefs[arm].new_n += matured
    ahead.beliefs[arm].new_total += total


end_period = beliefs.update


@kernel
def adopt_plan(policy: PolicyTables, ahead: PolicyTables) -> None:
    shared, planned = policy.shared[0], ahead.shared[0]
    shared.trials_left, shared.pulls_left = planned.trials_left, planned.pulls_left
    shared.leader, shared.auto.spent = planned.leader, planned.auto.spent
    for arm in range(len(policy.arms)):
        row, early = policy.arms[arm], ahead.arms[arm]
        row.weight, row.index = early.weight, early.index
        row.early_n, row.early_total = early.n, early.total


@kernel
def end(policy: PolicyTables) -> None:
    """No early figures are left."""
    for row in policy.arms:
        row.early_n = 0.0
