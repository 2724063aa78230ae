"""`auto`'s memory: for each arm, a few stories of when it last changed, and the chance of each.

This is Bayesian change-point filtering (Adams and MacKay, 2007), cut down to a fixed size. An arm
that is not played slowly becomes an unknown again, at the pace at which changes have been seen.
The constants were fitted to random scenarios; docs/auto.md says how.
"""

import math
from typing import Any

from ..detectors.jit import inlined, kernel
from .state import STORIES, Arm, Bandit, Belief, Core

_HEAD_START = 300.0  # rewards' worth of trials that are taken to have passed before the first
_ASSUMED_CHANGES = 0.5  # in the time so far, before any is seen
_PER_SEEN_CHANGE = 0.3
_UNSEEN = 0.86  # of the assumed changes, the share that the stories count without evidence
_DRIFT = 0.002  # variance of slow drift, for each change that is expected; more once some are seen
_SHAPE = 4.0  # a changed arm's rate has a spread of its mean over the root of this
_OPTIMISM = 0.63  # and a mean this far from the typical arm's towards the best's
_SURPRISE = 6.0  # squared standard errors


@inlined
def note(core: Core, row: Arm, total: float, trials: float) -> None:
    """Trials wait for the next update, unless they are a surprise."""
    belief = row.belief
    core.t += trials
    belief.new_n += trials
    belief.new_total += total
    expected = belief.new_n * belief.rate
    if (belief.new_total - expected) ** 2 > _SURPRISE * expected * (1 - belief.rate) + 1:
        core.due = 0.0


@kernel
def start_from(row: Arm, total: float, n: float) -> None:
    belief = row.belief
    for story in range(STORIES):
        belief.chance[story], belief.changes[story] = story == 0, 0.0
        belief.n[story], belief.total[story] = n, total
    belief.new_n = belief.new_total = belief.rate = 0.0


@inlined
def age(core: Core) -> float:
    return core.t + _HEAD_START / core.typical


@kernel
def update(bandit: Bandit) -> None:
    """Let the time since the last update pass, and learn the trials that have come."""
    core = bandit.core[0]
    _set_prior(bandit)
    hazard = (_ASSUMED_CHANGES + _PER_SEEN_CHANGE * core.changes) / age(core)
    expected = hazard * (core.t - core.folded)
    chance = min(0.5, expected / core.live)
    core.folded, core.remembered, changes = core.t, 0.0, 0.0
    for row in bandit.arms:
        if row.live:
            _fold(core, row.belief, chance, _DRIFT * (1 + 20 * core.changes) * expected)
            _merge_closest(core, row.belief)
            changes += _summarise(core, row)
    unseen = _UNSEEN * _ASSUMED_CHANGES * math.log(age(core) * core.typical / _HEAD_START)
    core.changes = max(core.changes, math.floor(changes - unseen + 0.3))


@kernel
def _set_prior(bandit: Bandit) -> None:
    """What a new or changed arm is like: like the others. No arm's say exceeds ten rewards."""
    core = bandit.core[0]
    n, total, best = 1.0, 0.5, 0.0
    for row in bandit.arms:
        if row.live:
            trials = row.n + row.belief.new_n
            say = 1 / (1 + trials * (core.typical or 0.5) / 10)
            n, total = n + say * trials, total + say * (row.total + row.belief.new_total)
            best = max(best, row.belief.rate)
    typical = core.typical = min(max(total / n, 1e-9), 1 - 1e-9)
    mean = typical + _OPTIMISM * (min(best or typical, 2 * typical) - typical) * (1 - typical) ** 2
    core.prior_n = max(_SHAPE * (1 - mean) / mean, 2.2 / min(mean, 1 - mean))
    core.prior_total = core.prior_n * mean


@inlined
def story_mean(core: Core, belief: Belief, story: int) -> float:
    return min(
        (core.prior_total + belief.total[story]) / (core.prior_n + belief.n[story]), 1 - 1e-15
    )


@kernel
def _fold(core: Core, belief: Belief, chance_of_change: float, drift: float) -> None:
    """Add the story that the arm has just changed, and weigh all by the new trials."""
    changes = 1.0
    for story in range(STORIES):
        changes += belief.chance[story] * belief.changes[story]
        belief.chance[story] *= 1 - chance_of_change
        mean = story_mean(core, belief, story)
        fade = 1 / (1 + drift * belief.n[story] * mean * (1 - mean))
        belief.n[story] *= fade
        belief.total[story] *= fade
    belief.chance[STORIES], belief.changes[STORIES] = chance_of_change, changes
    belief.n[STORIES] = belief.total[STORIES] = 0.0
    if belief.new_n == 0:
        return
    n, total = belief.new_n, min(belief.new_total, belief.new_n)
    belief.new_n = belief.new_total = 0.0
    highest, whole = -math.inf, 0.0
    for story in range(STORIES + 1):
        ones, trials = core.prior_total + belief.total[story], core.prior_n + belief.n[story]
        likelihood = (
            _log_rise(ones, total) + _log_rise(trials - ones, n - total) - _log_rise(trials, n)
        )
        belief.chance[story] = math.log(belief.chance[story] + 1e-300) + likelihood
        highest = max(highest, belief.chance[story])
        belief.n[story] += n
        belief.total[story] += total
    for story in range(STORIES + 1):
        belief.chance[story] = math.exp(belief.chance[story] - highest)
        whole += belief.chance[story]
    for story in range(STORIES + 1):
        belief.chance[story] /= whole


@inlined
def _log_rise(x: float, step: float) -> float:
    """ln Γ(x + step) − ln Γ(x) + step by Stirling's series, for x ≥ 1. The steps cancel above."""
    if step == 0:
        return 0.0
    x = max(x, 0.5)
    return (
        (x + step - 0.5) * math.log(x + step)
        - (x - 0.5) * math.log(x)
        - step / (12 * x * (x + step))
    )


@kernel
def _merge_closest(core: Core, belief: Belief) -> None:
    """Make room for the next story. An unlikely one is kept if it is unlike its neighbours."""
    first, least = 0, math.inf
    for story in range(STORIES):
        n, other_n = core.prior_n + belief.n[story], core.prior_n + belief.n[story + 1]
        mean, other_mean = story_mean(core, belief, story), story_mean(core, belief, story + 1)
        distance = (n - other_n) ** 2 / (n * other_n)
        distance += (mean - other_mean) ** 2 * min(n, other_n) / (mean * (1 - mean))
        loss = distance * min(belief.chance[story], belief.chance[story + 1]) ** (2 / 3)
        if loss < least:
            first, least = story, loss
    both = belief.chance[first] + belief.chance[first + 1]
    share = belief.chance[first + 1] / both if both > 0 else 0.0
    _close_gap(belief.n, first, share)
    _close_gap(belief.total, first, share)
    _close_gap(belief.changes, first, share)
    _close_gap(belief.chance, first, 0.0)
    belief.chance[first] = both


@inlined
def _close_gap(values: Any, first: int, share: float) -> None:
    values[first] += share * (values[first + 1] - values[first])
    for story in range(first + 1, STORIES):
        values[story] = values[story + 1]


@inlined
def _summarise(core: Core, row: Arm) -> float:
    """Set the arm's mean and memory to their expected values. Returns its expected changes."""
    belief = row.belief
    belief.rate = row.n = row.total = changes = 0.0
    for story in range(STORIES):
        chance = belief.chance[story]
        belief.rate += chance * story_mean(core, belief, story)
        row.n += chance * belief.n[story]
        row.total += chance * belief.total[story]
        changes += chance * belief.changes[story]
    core.remembered += row.n
    return changes


@kernel
def doubt_all(bandit: Bandit) -> None:
    """The arms' means were measured at different levels, so they keep only a rough memory, and
    what looked like changes was the time of day."""
    bandit.core[0].changes = 0.0
    for row in bandit.arms:
        for story in range(STORIES):
            row.belief.changes[story] = 0.0
            fade = 1 / (1 + row.belief.total[story] / 100)
            row.belief.n[story] *= fade
            row.belief.total[story] *= fade
