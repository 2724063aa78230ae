"""What a policy remembers: everything, a window, a discounted past, or all since an alarm."""

from ..detectors.jit import inlined, kernel
from ..detectors.state import restart
from . import beliefs, history
from .state import DISCOUNT, GLOBAL_RESTART, LOCAL_RESTART, WINDOW, Bandit

_FADED = 1e-100  # a discounted count this small is zero, well before it turns subnormal


@inlined
def remember(bandit: Bandit, arm: int, total: float, trials: float) -> None:
    core, row = bandit.core[0], bandit.arms[arm]
    core.t += trials
    if core.memory == DISCOUNT:
        kept = _discount(bandit, trials)
    elif core.memory == WINDOW:
        kept = _slide(bandit, arm, total, trials)
    else:
        kept = 1.0
    row.n += kept * trials
    row.total += kept * total
    core.remembered += kept * trials


@kernel
def react_to_alarm(bandit: Bandit, arm: int) -> None:
    memory = bandit.core[0].memory
    if memory == LOCAL_RESTART:
        forget(bandit, arm)
    elif memory == GLOBAL_RESTART:
        for other in range(len(bandit.arms)):
            forget(bandit, other)


@kernel
def forget(bandit: Bandit, arm: int) -> None:
    core, row = bandit.core[0], bandit.arms[arm]
    core.remembered = max(0.0, core.remembered - row.n)
    row.n = row.total = 0.0
    row.since = core.t
    row.preference = 1 / max(1, core.live)
    restart(row.test)
    for entry in bandit.window:
        if entry.arm == arm:
            entry.arm = -1


@kernel
def reset_arm(bandit: Bandit, arm: int) -> None:
    """As for a new arm. No inquiry may be open."""
    forget(bandit, arm)
    history.start_over(bandit.arms[arm].case)
    bandit.arms[arm].case.turned = False
    beliefs.start_from(bandit.arms[arm], 0.0, 0.0)


@kernel
def change_memory(bandit: Bandit) -> None:
    """Carry the arms' means over into a new kind of memory, as far as they fit."""
    core = bandit.core[0]
    whole = 1.0
    for row in bandit.arms:
        whole += row.n
    fits = min(1.0, len(bandit.window) / whole) if core.memory == WINDOW else 1.0
    core.t = core.remembered = 0.0
    core.oldest = core.entries = 0
    for arm in range(len(bandit.arms)):
        row = bandit.arms[arm]
        trials = row.n * fits // 1
        total = row.total / row.n * trials if trials else 0.0
        row.n = row.total = row.since = 0.0
        beliefs.start_from(row, total, trials)
        if trials > 0:
            remember(bandit, arm, total, trials)
    core.folded = core.t


@kernel
def _discount(bandit: Bandit, trials: float) -> float:
    """Fade all arms by `trials` steps. Returns the mean weight left to those steps themselves."""
    core = bandit.core[0]
    fade = core.discount if trials == 1 else core.discount**trials
    core.remembered *= fade
    for row in bandit.arms:
        factor = fade if row.n > _FADED else 0.0
        row.n *= factor
        row.total *= factor
    return (1 - fade) / (1 - core.discount) / trials


@kernel
def _slide(bandit: Bandit, arm: int, total: float, trials: float) -> float:
    """Push out the oldest trials to make room. Returns the share of the new ones that fits."""
    core, size = bandit.core[0], len(bandit.window)
    fits = min(trials, size)
    excess = min(core.t - trials, size) + fits - size
    while excess > 0:
        entry = bandit.window[core.oldest]
        gone = min(entry.n, excess)
        reward = entry.total * gone / entry.n
        if entry.arm >= 0:
            row = bandit.arms[entry.arm]
            row.n -= gone
            row.total = min(row.n, max(0.0, row.total - reward))
            core.remembered -= gone
        entry.n -= gone
        entry.total -= reward
        excess -= gone
        if entry.n == 0:
            core.oldest = (core.oldest + 1) % size
            core.entries -= 1
    entry = bandit.window[(core.oldest + core.entries) % size]
    entry.arm, entry.n, entry.total = arm, fits, total * fits / trials
    core.entries += 1
    return fits / trials
