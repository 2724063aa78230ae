"""How good an arm might be: its mean, UCB, kl-UCB or a Thompson draw."""

import math

from ...detectors.bernoulli import kl
from ...kernels import sampling
from ...kernels.jit import inlined, kernel
from ..state import Arm, PolicyTables, Shared
from .state import DISCOUNT, EQUAL, MEAN, THOMPSON, UCB, WINDOW, Tuning


@inlined
def best_arm(policy: PolicyTables) -> int:
    """The live arm with the highest index; ties are drawn."""
    tuning, shared, count = policy.settings[0].tuning, policy.shared[0], len(policy.arms)
    best, highest, ties = -1, -math.inf, 0
    for step in range(count):
        # The last leader goes first: most other arms then fall short without their exact index.
        arm = shared.leader + step - (count if shared.leader + step >= count else 0)
        row = policy.arms[arm]
        if row.live:
            value = index(tuning, shared, row, row.pending, highest)
            if value >= highest:
                ties = ties + 1 if value == highest else 1
                if ties == 1 or sampling.uniform(shared.random) * ties < 1:
                    best, highest = arm, value
    shared.leader = best
    return best


@inlined
def index(tuning: Tuning, shared: Shared, row: Arm, pending: float, to_beat: float) -> float:
    """The arm's index, or any lower number if it is clearly below `to_beat`.

    Pulls that await feedback count as made, and as if they had the arm's mean.
    """
    if tuning.index == EQUAL:
        return 0.0
    if tuning.index == THOMPSON:
        return sampling.beta(shared.random, 1 + row.total, 1 + max(0.0, row.n - row.total))
    pulls = row.n + pending
    if pulls == 0:
        return math.inf
    mean = _mean(row)
    if tuning.index == MEAN:
        return mean
    radius = _confidence(tuning, shared, row) / pulls
    if tuning.index == UCB:
        return mean + math.sqrt(radius)
    if mean < to_beat < math.inf and _is_beyond(mean, to_beat, radius * (1 + 1e-6)):
        return mean
    return kl_upper_bound(mean, radius)


@inlined
def pulls_to_reach(tuning: Tuning, shared: Shared, row: Arm, level: float) -> float:
    """The inverse of `index`: how many more pulls bring it down to `level`."""
    pulls, mean = row.n + row.pending, _mean(row)
    if mean >= level:
        return math.inf
    if tuning.index == MEAN or (tuning.index != UCB and level >= 1):
        return 0.0 if pulls else 1.0
    distance = (level - mean) ** 2 if tuning.index == UCB else kl(mean, level)
    return (
        max(0.0, _confidence(tuning, shared, row) / distance - pulls) if distance > 0 else math.inf
    )


@inlined
def _mean(row: Arm) -> float:
    return min(1.0, row.total / row.n) if row.n > 0 else 0.0


@inlined
def _confidence(tuning: Tuning, shared: Shared, row: Arm) -> float:
    fading = tuning.memory == WINDOW or tuning.memory == DISCOUNT
    log_t = math.log(max(2.0, shared.remembered if fading else shared.t - row.since + 1))
    if tuning.log_log > 0 and log_t > 1:
        return tuning.scale * log_t + tuning.log_log * math.log(log_t)
    return tuning.scale * log_t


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
