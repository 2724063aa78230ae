"""`auto`'s memory: for each arm, a few hypotheses of when it last changed, with probabilities.

This is Bayesian change-point filtering (Adams and MacKay, 2007), cut down to a fixed size. An arm
that is not played slowly becomes unknown again, at the rate at which changes have been seen.
"""

import math
from typing import Any

from ...kernels.jit import inlined, kernel
from ..state import Arm, PolicyTables
from . import outages
from .state import HYPOTHESES, AutoShared, Belief, Constants

_KEPT_REWARDS = 60.0


@kernel
def start_from(belief: Belief, total: float, n: float) -> None:
    for h in range(HYPOTHESES):
        belief.probability[h], belief.changes[h] = h == 0, 0.0
        belief.n[h], belief.total[h] = n, total
    belief.new_n = belief.new_total = belief.rate = 0.0
    outages.forget(belief.outage)


@kernel
def weaken(belief: Belief) -> None:
    """Leave no hypothesis more than `_KEPT_REWARDS` of evidence, and no count of changes."""
    for h in range(HYPOTHESES):
        belief.changes[h] = 0.0
        fade = 1 / (1 + belief.total[h] / _KEPT_REWARDS)
        belief.n[h] *= fade
        belief.total[h] *= fade


@inlined
def _pace(auto: AutoShared) -> float:
    """Experiments with rare rewards tend to run for more trials, with more between changes."""
    return math.sqrt(auto.typical + 0.01)


@inlined
def age(policy: PolicyTables) -> float:
    """The trials so far, with the head start."""
    shared, constants = policy.shared[0], policy.settings[0].constants
    return shared.t + constants.head_start / (shared.auto.typical * _pace(shared.auto))


@inlined
def posterior_mean(auto: AutoShared, belief: Belief, h: int) -> float:
    return min((auto.prior_total + belief.total[h]) / (auto.prior_n + belief.n[h]), 1 - 1e-15)


@kernel
def update(policy: PolicyTables) -> None:
    """Let the time since the last update pass, and learn the trials that have come."""
    shared, auto, constants = policy.shared[0], policy.shared[0].auto, policy.settings[0].constants
    _set_prior(policy)
    changes = constants.assumed_changes + constants.per_seen_change * auto.changes
    # More arms bring more changes, but not in proportion.
    auto.hazard = changes * _pace(auto) / (age(policy) * math.sqrt(shared.live))
    p_change = min(0.5, auto.hazard * (shared.t - auto.updated_at))
    shared.remembered = seen = 0.0
    for arm in range(len(policy.arms)):
        row, belief = policy.arms[arm], policy.beliefs[arm]
        if row.live:
            if outages.is_out(belief.outage):
                p_return = outages.chance_of_return(belief.outage, auto.updated_at, shared.t)
                _allow_for_return(auto, belief, p_return)
            _allow_for_change(constants, auto, belief, p_change)
            outages.note_trials(auto, belief.outage, belief.new_total, belief.new_n)
            _learn_new_trials(auto, belief)
            _merge_closest(auto, belief)
            outages.remember_if_sound(belief, shared.t)
            _summarise(auto, belief, row)
            shared.remembered += row.n
            seen += _expected_changes(belief)
    auto.updated_at, auto.changes = shared.t, max(0.0, seen)


@kernel
def _set_prior(policy: PolicyTables) -> None:
    """A new or changed arm may well rival the best. In the typical mean, no arm counts for more
    than ten rewards."""
    auto, constants = policy.shared[0].auto, policy.settings[0].constants
    n, total, best = 1.0, 0.5, 0.0
    for arm in range(len(policy.arms)):
        row, belief = policy.arms[arm], policy.beliefs[arm]
        if row.live:
            trials = row.n + belief.new_n
            weight = 1 / (1 + trials * (auto.typical or 0.5) / 10)
            n, total = n + weight * trials, total + weight * (row.total + belief.new_total)
            best = max(best, belief.rate)
    typical = auto.typical = min(max(total / n, 1e-9), 1 - 1e-9)
    lead = min(best or typical, 2 * typical) - typical
    mean = typical + constants.optimism * lead * (1 - typical) ** 2
    auto.prior_n = constants.prior_shape / min(mean, 1 - mean)
    auto.prior_total = auto.prior_n * mean


@kernel
def _allow_for_return(auto: AutoShared, belief: Belief, p_return: float) -> None:
    """Add the hypothesis that the arm is as it was before its outage. It goes first, since its
    trials are the oldest."""
    changes = _expected_changes(belief)
    for h in range(HYPOTHESES, 0, -1):
        belief.probability[h] = belief.probability[h - 1] * (1 - p_return)
        belief.n[h], belief.total[h] = belief.n[h - 1], belief.total[h - 1]
        belief.changes[h] = belief.changes[h - 1]
    belief.probability[0], belief.changes[0] = p_return, changes
    belief.n[0], belief.total[0] = belief.outage.former_n, belief.outage.former_total
    _merge_closest(auto, belief)


@inlined
def _allow_for_change(
    constants: Constants, auto: AutoShared, belief: Belief, p_change: float
) -> None:
    """Add the hypothesis that the arm has just changed, and let the others fade by the drift."""
    drift, unseen = constants.drift * p_change, constants.unseen * p_change
    changes = _expected_changes(belief) + 1 - unseen
    for h in range(HYPOTHESES):
        belief.changes[h] -= unseen
        belief.probability[h] *= 1 - p_change
        mean = posterior_mean(auto, belief, h)
        fade = 1 / (1 + drift * belief.n[h] * mean * (1 - mean))
        belief.n[h] *= fade
        belief.total[h] *= fade
    belief.probability[HYPOTHESES], belief.changes[HYPOTHESES] = p_change, changes
    belief.n[HYPOTHESES] = belief.total[HYPOTHESES] = 0.0


@kernel
def _learn_new_trials(auto: AutoShared, belief: Belief) -> None:
    """Bayes' rule, with the beta-binomial likelihood of each hypothesis."""
    if belief.new_n == 0:
        return
    n, total = belief.new_n, min(belief.new_total, belief.new_n)
    belief.new_n = belief.new_total = 0.0
    highest, whole = -math.inf, 0.0
    for h in range(HYPOTHESES + 1):
        ones, trials = auto.prior_total + belief.total[h], auto.prior_n + belief.n[h]
        likelihood = (
            _log_rising(ones, total)
            + _log_rising(trials - ones, n - total)
            - _log_rising(trials, n)
        )
        belief.probability[h] = math.log(belief.probability[h] + 1e-300) + likelihood
        highest = max(highest, belief.probability[h])
        belief.n[h] += n
        belief.total[h] += total
    for h in range(HYPOTHESES + 1):
        belief.probability[h] = math.exp(belief.probability[h] - highest)
        whole += belief.probability[h]
    for h in range(HYPOTHESES + 1):
        belief.probability[h] /= whole


@kernel
def correct(policy: PolicyTables, arm: int, gain: float, age: float) -> None:
    """Bayes' rule again, for a trial whose reward has grown. A hypothesis that is younger than the
    trial leaves it to the next older one."""
    auto, belief = policy.shared[0].auto, policy.beliefs[arm]
    if age < belief.new_n:
        belief.new_total = min(belief.new_n, max(0.0, belief.new_total + gain))
        return
    outages.note_trials(auto, belief.outage, gain, 0.0)
    likelihood, whole = 1.0, 0.0
    for h in range(HYPOTHESES):
        if age < belief.new_n + belief.n[h]:
            mean = posterior_mean(auto, belief, h)
            likelihood = (mean / (1 - mean)) ** gain
            belief.total[h] = min(belief.n[h], max(0.0, belief.total[h] + gain))
        belief.probability[h] *= likelihood
        whole += belief.probability[h]
    for h in range(HYPOTHESES):
        belief.probability[h] /= whole
    _summarise(auto, belief, policy.arms[arm])


@inlined
def _log_rising(x: float, step: float) -> float:
    """ln Γ(x + step) − ln Γ(x) + step by Stirling's series, for x ≥ 1. The last term cancels in
    the caller."""
    if step == 0:
        return 0.0
    x = max(x, 0.5)
    return (
        (x + step - 0.5) * math.log(x + step)
        - (x - 0.5) * math.log(x)
        - step / (12 * x * (x + step))
    )


@kernel
def _merge_closest(auto: AutoShared, belief: Belief) -> None:
    """Free the last slot. An unlikely hypothesis is kept if it is unlike its neighbours."""
    first, least = 0, math.inf
    for h in range(HYPOTHESES):
        n, other_n = auto.prior_n + belief.n[h], auto.prior_n + belief.n[h + 1]
        mean, other_mean = posterior_mean(auto, belief, h), posterior_mean(auto, belief, h + 1)
        distance = (n - other_n) ** 2 / (n * other_n)
        distance += (mean - other_mean) ** 2 * min(n, other_n) / (mean * (1 - mean))
        loss = distance * min(belief.probability[h], belief.probability[h + 1]) ** (2 / 3)
        if loss < least:
            first, least = h, loss
    both = belief.probability[first] + belief.probability[first + 1]
    share = belief.probability[first + 1] / both if both > 0 else 0.0
    _close_gap(belief.n, first, share)
    _close_gap(belief.total, first, share)
    _close_gap(belief.changes, first, share)
    _close_gap(belief.probability, first, 0.0)
    belief.probability[first] = both


@inlined
def _close_gap(values: Any, first: int, share: float) -> None:
    values[first] += share * (values[first + 1] - values[first])
    for h in range(first + 1, HYPOTHESES):
        values[h] = values[h + 1]


@inlined
def _expected_changes(belief: Belief) -> float:
    changes = 0.0
    for h in range(HYPOTHESES):
        changes += belief.probability[h] * belief.changes[h]
    return changes


@inlined
def _summarise(auto: AutoShared, belief: Belief, row: Arm) -> None:
    """Set the arm's rate and memory to their expected values. In the memory's mean a hypothesis
    counts by its probability, so that an unlikely one cannot rule it by its many trials."""
    belief.rate = row.n = n = total = 0.0
    for h in range(HYPOTHESES):
        weight = belief.probability[h] / (auto.prior_n + belief.n[h])
        belief.rate += belief.probability[h] * posterior_mean(auto, belief, h)
        row.n += belief.probability[h] * belief.n[h]
        n, total = n + weight * belief.n[h], total + weight * belief.total[h]
    row.total = row.n * (total / n) if n > 0 else 0.0
