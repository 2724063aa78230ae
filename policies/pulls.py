"""What every policy does with its arms: count pulls that await feedback, and forget an arm."""

from ..kernels.jit import inlined, kernel
from ..kernels.tables import Table
from .state import Arm, PolicyTables

_AUDIT = 1024  # pulls between two looks for lost feedback


@inlined
def serve(policy: PolicyTables, arm: int) -> None:
    """Count a pull that awaits its feedback."""
    shared, row = policy.shared[0], policy.arms[arm]
    shared.chosen += 1
    shared.pulls_left -= 1
    row.pending += 1
    row.recent += 1
    if shared.chosen % _AUDIT == 0:
        _write_off_lost_feedback(policy.arms)


@inlined
def settle(policy: PolicyTables, arm: int, trials: float) -> None:
    """These pulls await their feedback no longer."""
    policy.arms[arm].pending = max(0.0, policy.arms[arm].pending - trials)


@kernel
def _write_off_lost_feedback(arms: Table[Arm]) -> None:
    """Pulls that wait for ever would keep their arm from being explored. Feedback comes roughly
    in order, so once the recent pulls outnumber all that wait, older ones will get none."""
    recent, pending = 0.0, 0.0
    for row in arms:
        recent, pending = recent + row.recent, pending + row.pending
    if recent > 1.25 * pending:
        for row in arms:
            row.pending, row.recent = min(row.pending, row.recent), 0


@kernel
def forget(policy: PolicyTables, arm: int) -> None:
    shared, row = policy.shared[0], policy.arms[arm]
    shared.remembered = max(0.0, shared.remembered - row.n)
    row.n = row.total = row.early_n = 0.0
    row.since = shared.t
    row.preference = 1 / max(1, shared.live)
    for entry in policy.window:
        if entry.arm == arm:
            entry.arm = -1
