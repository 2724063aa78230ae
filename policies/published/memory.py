"""What a published policy remembers: everything, a sliding window, or a discounted past."""

from ...kernels.jit import inlined, kernel
from ..state import PolicyTables
from .state import DISCOUNT, WINDOW

_FADED = 1e-100  # a discounted count this small is zero, well before it turns subnormal


@inlined
def remember(policy: PolicyTables, arm: int, total: float, trials: float) -> None:
    shared, row, memory = policy.shared[0], policy.arms[arm], policy.settings[0].tuning.memory
    shared.t += trials
    if memory == DISCOUNT:
        kept = _discount(policy, trials)
    elif memory == WINDOW:
        kept = _slide(policy, arm, total, trials)
    else:
        kept = 1.0
    row.n += kept * trials
    row.total += kept * total
    shared.remembered += kept * trials


@kernel
def correct(policy: PolicyTables, arm: int, gain: float, age: float) -> None:
    """Add to the reward of the arm's trial before its last `age` ones, if that is remembered.
    A discounted past is taken as a window that weighs as much."""
    row, ring, size = policy.arms[arm], policy.shared[0].published, len(policy.window)
    if age >= row.n:
        return
    row.total = min(row.n, max(0.0, row.total + gain))
    for back in range(ring.entries if size else 0):
        entry = policy.window[(ring.oldest + ring.entries - 1 - back) % size]
        age -= entry.n if entry.arm == arm else 0.0
        if age < 0:
            entry.total += gain
            return


@kernel
def refill(policy: PolicyTables) -> None:
    """Start the memory anew from the arms' means, with as many trials as fit."""
    shared = policy.shared[0]
    whole = 1.0
    for row in policy.arms:
        whole += row.n
    fits = min(1.0, len(policy.window) / whole) if len(policy.window) else 1.0
    shared.t = shared.remembered = 0.0
    shared.published.oldest = shared.published.entries = 0
    for arm in range(len(policy.arms)):
        row = policy.arms[arm]
        trials = row.n * fits // 1
        total = row.total / row.n * trials if trials else 0.0
        row.n = row.total = row.since = 0.0
        if trials > 0:
            remember(policy, arm, total, trials)


@kernel
def _discount(policy: PolicyTables, trials: float) -> float:
    """Fade all arms by `trials` steps. Returns the mean weight left to those steps themselves."""
    discount = policy.settings[0].tuning.discount
    fade = discount if trials == 1 else discount**trials
    policy.shared[0].remembered *= fade
    for row in policy.arms:
        factor = fade if row.n > _FADED else 0.0
        row.n *= factor
        row.total *= factor
    return (1 - fade) / (1 - discount) / trials


@kernel
def _slide(policy: PolicyTables, arm: int, total: float, trials: float) -> float:
    """Push out the oldest trials to make room. Returns the share of the new ones that fits."""
    shared, ring, size = policy.shared[0], policy.shared[0].published, len(policy.window)
    fits = min(trials, size)
    excess = min(shared.t - trials, size) + fits - size
    while excess > 0:
        entry = policy.window[ring.oldest]
        gone = min(entry.n, excess)
        reward = entry.total * gone / entry.n
        if entry.arm >= 0:
            row = policy.arms[entry.arm]
            row.n -= gone
            row.total = min(row.n, max(0.0, row.total - reward))
            shared.remembered -= gone
        entry.n -= gone
        entry.total -= reward
        excess -= gone
        if entry.n == 0:
            ring.oldest = (ring.oldest + 1) % size
            ring.entries -= 1
    entry = policy.window[(ring.oldest + ring.entries) % size]
    entry.arm, entry.n, entry.total = arm, fits, total * fits / trials
    ring.entries += 1
    return fits / trials
