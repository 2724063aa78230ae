"""The kernel that turns a policy's weights into the shares that are published."""

from ...detectors.jit import Table, kernel
from ...policies.state import Bandit
from ...policies.weights import plan
from .tally import Books, hears_only_clicks


@kernel
def allocate(books: Table[Books], bandit: Bandit) -> int:
    """Plan the weights, none below the floor. Returns the arm that looks best."""
    book, live = books[0], bandit.core[0].live
    plan(bandit)
    floor = 1 / live if hears_only_clicks(book, 2) else book.floor
    _welcome_newcomers(bandit)
    spare = 0.0
    for row in bandit.arms:
        spare += max(0.0, row.weight - floor)
    for row in bandit.arms:
        if row.live:
            above = (row.weight - floor) / spare if row.weight > floor else 0.0
            row.weight = floor + max(0.0, 1 - floor * live) * above
    return _surest(bandit)


@kernel
def _welcome_newcomers(bandit: Bandit) -> None:
    """An arm that nothing is known of gets an even share, no more and no less, until its first
    feedback. That may be a whole window away."""
    even = 1 / bandit.core[0].live
    left, known = 1.0, 0.0
    for row in bandit.arms:
        if row.live and row.n == 0:
            row.weight, left = even, left - even
        else:
            known += row.weight
    if known == 0:
        return
    if known > left:
        for row in bandit.arms:
            row.weight *= left / known if row.n > 0 else 1.0
    else:
        bandit.arms[_surest(bandit)].weight += left - known


@kernel
def _surest(bandit: Bandit) -> int:
    """The live arm whose mean is most surely high."""
    best, surest = -1, -1.0
    for arm in range(len(bandit.arms)):
        row = bandit.arms[arm]
        sure = _at_least(row.total, row.n) if row.n > 0 else -0.5
        if row.live and (
            sure > surest or (sure == surest and row.weight > bandit.arms[best].weight)
        ):
            best, surest = arm, sure
    return best


@kernel
def _at_least(total: float, n: float) -> float:
    """Wilson's lower bound on the mean, at one standard error."""
    spread = (max(0.0, total * (n - total) / n) + 0.25) ** 0.5
    return (total + 0.5 - spread) / (n + 1)
