"""How good an arm might be: its mean, UCB, kl-UCB or a Thompson draw."""

import math

from ..detectors.divergence import kl
from ..detectors.jit import inlined, kernel
from . import chance
from .state import DISCOUNT, EQUAL, MEAN, THOMPSON, UCB, WINDOW, Arm, Bandit, Core


@inlined
def best_arm(bandit: Bandit) -> int:
    """The live arm with the highest index; ties are drawn."""
    core, count = bandit.core[0], len(bandit.arms)
    best, highest, ties = -1, -math.inf, 0
    for step in range(count):
        # The last leader goes first: most other arms then fall short without their exact index.
        arm = core.leader + step - (count if core.leader + step >= count else 0)
        row = bandit.arms[arm]
        if row.live:
            value = index(core, row, row.pending, highest)
            if value >= highest:
                ties = ties + 1 if value == highest else 1
                if ties == 1 or chance.uniform(core) * ties < 1:
                    best, highest = arm, value
    core.leader = best
    return best


@inlined
def index(core: Core, row: Arm, pending: float, to_beat: float) -> float:
    """The arm's index, or any lower number if it is clearly below `to_beat`.

    Pulls that await feedback count as made, and as if they had the arm's mean.
    """
    if core.index == EQUAL:
        return 0.0
    if core.index == THOMPSON:
        return chance.beta(core, 1 + row.total, 1 + max(0.0, row.n - row.total))
    pulls = row.n + pending
    if pulls == 0:
        return math.inf
    mean = _mean(row)
    if core.index == MEAN:
        return mean
    radius = _confidence(core, row) / pulls
    if core.index == UCB:
        return mean + math.sqrt(radius)
    if mean < to_beat < math.inf and _is_beyond(mean, to_beat, radius * (1 + 1e-6)):
        return mean
    return kl_upper_bound(mean, radius)


@inlined
def pulls_to_reach(core: Core, row: Arm, level: float) -> float:
    """The inverse of `index`: how many more pulls bring it down to `level`."""
    pulls, mean = row.n + row.pending, _mean(row)
    if mean >= level:
        return math.inf
    if core.index == MEAN or (core.index != UCB and level >= 1):
        return 0.0 if pulls else 1.0
    distance = (level - mean) ** 2 if core.index == UCB else kl(mean, level)
    return max(0.0, _confidence(core, row) / distance - pulls) if distance > 0 else math.inf


@inlined
def _mean(row: Arm) -> float:
    return min(1.0, row.total / row.n) if row.n > 0 else 0.0


@inlined
def _confidence(core: Core, row: Arm) -> float:
    fading = core.memory == WINDOW or core.memory == DISCOUNT
    log_t = math.log(max(2.0, core.remembered if fading else core.t - row.since + 1))
    if core.log_log > 0 and log_t > 1:
        return core.scale * log_t + core.log_log * math.log(log_t)
    return core.scale * log_t


@inlined
def _is_beyond(mean: float, q: float, radius: float) -> bool:
    """Whether kl(mean, q) > radius, for q above the mean."""
    if q >= 1:
        return False
    return (q - mean) ** 2 > 2 * radius * min(q, 0.25, 1 - mean) or kl(mean, q) > radius


@kernel
def kl_upper_bound(mean: float, radius: float) -> float:
    """The largest q with kl(mean, q) ≤ radius.

    kl is convex in q, so Newton's method falls to the root from any start above it.
    """
    if mean >= 1 or radius <= 0:
        return mean
    if mean <= 0:
        return -math.expm1(-radius)
    q = mean + min(
        radius + math.sqrt(radius * (radius + 2 * mean)),
        math.sqrt(2 * radius * min(0.25, 1 - mean)),
    )
    if q > (1 + mean) / 2:
        q = min(q, 1 - (1 - mean) * math.exp((mean * math.log(mean) - radius) / (1 - mean)))
    while mean < q < 1:
        step = (kl(mean, q) - radius) * q * (1 - q) / (q - mean)
        if step <= 1e-4 * min(q - mean, 1 - q) + 1e-15:  # the next step would be 1e-8 of that
            return q - max(0.0, step)
        q -= step
    return q
