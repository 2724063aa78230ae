"""`auto`'s choice: kl-UCB, with a budget of exploration that follows what there is to win.

kl-UCB plays an arm until N·kl(its mean, the best mean) reaches ln t. Here the arm gets
ln(gain / cost) / kl more pulls, where the gain is what finding it better would be worth.
"""

import math

from ..detectors.divergence import kl
from ..detectors.jit import inlined, kernel
from . import beliefs
from .scope import can_tell_more
from .state import STORIES, Arm, Bandit, Core

_LIFETIME = 0.27  # a finding is taken to pay for this share of the time so far
_TO_SHARPEN, _TO_TELL_APART = 1.1, 0.46  # scale the two kinds of pulls that test a story
_LEAD = 5.5  # the leader gets at least this many times any other arm's share
_ALLOWANCE = 0.0015  # of all reward so far: what an alarm, its scope or its verdict may cost
_PROBING = 0.25  # the witnesses' least share, while the scope of an alarm is open


@kernel
def plan(bandit: Bandit, pulls: float) -> float:
    """Set each arm's `planned` share of the next pulls, and return their sum."""
    core = bandit.core[0]
    best = _find_leader(bandit)
    lifetime = _LIFETIME * beliefs.age(core)
    allowance = _ALLOWANCE * core.t * best
    others, most = 0.0, 0.0
    for row in bandit.arms:
        if row.live and row.belief.rate < best:
            wanted = _worth_pulling(core, row, best, lifetime)
            # Beliefs leave a failing arm before its test is sure. Users want the alert, too.
            for proof in (row.test.to_alarm, row.owed):
                if proof * (best - row.belief.rate) < allowance:
                    wanted = max(wanted, proof)
            row.planned = min(1.0, max(0.0, wanted - row.pending) / pulls)
            others, most = others + row.planned, max(most, row.planned)
    whole = others
    for row in bandit.arms:
        if row.live and row.belief.rate >= best:
            row.planned = max(1 - others, _LEAD * most, 1e-9)
            whole += row.planned
    if core.inquiry.open and core.inquiry.spent < allowance:
        whole += _probe(bandit, whole, best, pulls)
    return whole


@inlined
def _find_leader(bandit: Bandit) -> float:
    core, best = bandit.core[0], -1.0
    for arm in range(len(bandit.arms)):
        if bandit.arms[arm].live and bandit.arms[arm].belief.rate > best:
            core.leader, best = arm, bandit.arms[arm].belief.rate
    return best


@kernel
def _worth_pulling(core: Core, row: Arm, best: float, lifetime: float) -> float:
    belief = row.belief
    distance = max(kl(belief.rate, best), 1e-18)
    gain = 0.0  # per pull spent on finding out
    for story in range(STORIES):
        n, mean = core.prior_n + belief.n[story], beliefs.story_mean(core, belief, story)
        z = math.sqrt(2 * n * max(kl(mean, best), 1e-18))
        if belief.chance[story] < 1e-12 or (z > 8 and mean < best):
            continue
        spread = abs(best - mean) / z
        z = z if mean < best else -z
        excess = spread * (
            math.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * math.erfc(z / 2**0.5) / 2
        )
        higher = max(mean, best)
        apart = max(distance, kl(belief.rate, min(higher + spread, (1 + higher) / 2)))
        gain += belief.chance[story] * excess / (_TO_SHARPEN * n + _TO_TELL_APART / apart)
    ratio = lifetime * gain / (best - belief.rate)
    return math.log(ratio) / distance if ratio > 1 else 0.0


@kernel
def _probe(bandit: Bandit, whole: float, best: float, pulls: float) -> float:
    """Top up the witnesses that have more to tell, the best known most. Returns what was added."""
    planned, known = 0.0, 0.0
    for arm in range(len(bandit.arms)):
        if can_tell_more(bandit, arm):
            planned += bandit.arms[arm].planned
            known += bandit.arms[arm].case.before_n
    added = max(0.0, _PROBING * whole - planned) / (1 - _PROBING) if known else 0.0
    for arm in range(len(bandit.arms)):
        if can_tell_more(bandit, arm):
            row = bandit.arms[arm]
            share = added * row.case.before_n / known
            row.planned += share
            bandit.core[0].inquiry.spent += (
                pulls * share / (whole + added) * (best - row.belief.rate)
            )
    return added
