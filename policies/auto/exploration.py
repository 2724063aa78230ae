"""`auto`'s choice: kl-UCB, with a budget of exploration that follows what there is to win.

kl-UCB plays an arm until N·kl(its mean, the best mean) reaches ln t. Here the arm is worth
ln(gain / cost) / kl more pulls, where the gain is what finding it better now would bring.
"""

import math

from ...detectors.bernoulli import kl
from ...kernels.jit import inlined, kernel
from ..state import PolicyTables
from . import beliefs, outages
from .state import HYPOTHESES, AutoShared, Belief, Constants

_ALLOWANCE = 0.0015  # of all reward so far: what an alarm or its scope may cost
_VERDICT_ALLOWANCES, _OUTAGE_ALLOWANCES = 2.0, 4.0  # for a verdict, and for the alarm of an outage
_SUSPECT_SHARE = 0.11  # of the traffic, at most, for an arm's alarm or verdict
_URGENT_SHARE = 0.3  # likewise for the alarm of an outage
_PROBING_SHARE = 0.05  # and to see whether it is over
_REFERENCE_SHARE = 0.25  # of the traffic, at least, for the arms that are wanted as references


@kernel
def plan(policy: PolicyTables, pulls: float) -> float:
    """Set each arm's `planned` share of the next pulls, and return their sum."""
    shared, constants = policy.shared[0], policy.settings[0].constants
    best = _find_leader(policy)
    lifetime = _expected_lifetime(policy)
    allowance = _ALLOWANCE * shared.t * best
    others, most = 0.0, 0.0
    for arm in range(len(policy.arms)):
        row, belief = policy.arms[arm], policy.beliefs[arm]
        if row.live and belief.rate < best:
            worth = constants.burst * worth_pulling(constants, shared.auto, belief, best, lifetime)
            largest = _PROBING_SHARE if outages.is_out(belief.outage) else 1.0
            row.planned = min(largest, max(0.0, worth - row.pending) / pulls)
            others, most = others + row.planned, max(most, row.planned)
    whole = others
    for arm in range(len(policy.arms)):
        row = policy.arms[arm]
        if row.live and policy.beliefs[arm].rate >= best:
            row.planned = max(1 - others, constants.lead * most, 1e-9)
            whole += row.planned
    whole += _top_up_suspects(policy, whole, best, pulls, allowance)
    if shared.auto.spent < allowance:
        whole += _top_up_references(policy, whole, best, pulls)
    return whole


@inlined
def _expected_lifetime(policy: PolicyTables) -> float:
    """The trials for which a finding can pay. Among many arms, another soon overtakes it."""
    lifetime = policy.settings[0].constants.lifetime
    return lifetime * beliefs.age(policy) / math.sqrt(policy.shared[0].live)


@inlined
def _find_leader(policy: PolicyTables) -> float:
    best = -1.0
    for arm in range(len(policy.arms)):
        if policy.arms[arm].live and policy.beliefs[arm].rate > best:
            policy.shared[0].leader, best = arm, policy.beliefs[arm].rate
    return best


@kernel
def worth_pulling(
    constants: Constants, auto: AutoShared, belief: Belief, best: float, lifetime: float
) -> float:
    """The pulls that an arm is worth against a `best` rate above its own. They fall as that rises.

    A finding pays for the `lifetime`, or until a later look would have made it anyway. The best
    time between looks is about 1 / √(hazard × payoff), as in any schedule of inspections.
    """
    distance = max(kl(belief.rate, best), 1e-18)
    ratio = 0.0  # of gain to cost
    for h in range(HYPOTHESES):
        if belief.probability[h] > 1e-12:
            payoff = _gain_per_pull(constants, auto, belief, h, best, distance)
            payoff /= best - belief.rate
            ending = 1 / lifetime + constants.next_look * math.sqrt(auto.hazard * payoff)
            ratio += belief.probability[h] * payoff / ending
    return math.log(ratio) / distance if ratio > 1 else 0.0


@inlined
def _gain_per_pull(
    constants: Constants, auto: AutoShared, belief: Belief, h: int, best: float, distance: float
) -> float:
    """If the hypothesis is true: the expected improvement on `best`, over the pulls that it takes
    to find. What its mean already promises needs no sharpening."""
    n, mean = auto.prior_n + belief.n[h], beliefs.posterior_mean(auto, belief, h)
    z = math.sqrt(2 * n * max(kl(mean, best), 1e-18))
    if z > 8 and mean < best:
        return 0.0
    spread, higher = abs(best - mean) / z, max(mean, best)
    tail = math.exp(-z * z / 2) / math.sqrt(2 * math.pi) - z * math.erfc(z / 2**0.5) / 2
    apart = max(distance, kl(belief.rate, min(higher + spread, (1 + higher) / 2)))
    to_tell_apart, to_sharpen = constants.to_tell_apart / apart, constants.to_sharpen * n
    return (higher - best) / to_tell_apart + spread * max(0.0, tail) / (to_tell_apart + to_sharpen)


@inlined
def _top_up_suspects(
    policy: PolicyTables, whole: float, best: float, pulls: float, allowance: float
) -> float:
    """A failing arm would be dropped before its detector alarms, so it gets the pulls that the
    monitor needs, if they cost little. Returns the share that was added."""
    added = 0.0
    for arm in range(len(policy.arms)):
        row, belief = policy.arms[arm], policy.beliefs[arm]
        if row.live and belief.rate < best:
            share = _requested_share(belief, row.pending, pulls, allowance / (best - belief.rate))
            missing = max(0.0, whole * share - row.planned)
            row.planned += missing
            added += missing
    return added


@inlined
def _requested_share(belief: Belief, pending: float, pulls: float, affordable: float) -> float:
    """The alarm of an outage is urgent. After that, traffic should be seen to have left the arm."""
    is_cheap = belief.to_verdict < _VERDICT_ALLOWANCES * affordable
    to_verdict = (belief.to_verdict - pending) / pulls if is_cheap else 0.0
    if not outages.is_out(belief.outage):
        to_alarm = (belief.to_alarm - pending) / pulls if belief.to_alarm < affordable else 0.0
        return min(_SUSPECT_SHARE, max(to_alarm, to_verdict))
    wanted = outages.pulls_to_prove(belief.outage, belief.to_alarm)
    to_alarm = (wanted - pending) / pulls if wanted < _OUTAGE_ALLOWANCES * affordable else 0.0
    return max(min(_URGENT_SHARE, to_alarm), min(_PROBING_SHARE, to_verdict))


@inlined
def _top_up_references(policy: PolicyTables, whole: float, best: float, pulls: float) -> float:
    """Returns the share that was added."""
    planned, requested = 0.0, 0.0
    for arm in range(len(policy.arms)):
        if policy.beliefs[arm].as_reference:
            planned += policy.arms[arm].planned
            requested += policy.beliefs[arm].as_reference
    if not requested:
        return 0.0
    added = max(0.0, _REFERENCE_SHARE * whole - planned) / (1 - _REFERENCE_SHARE)
    for arm in range(len(policy.arms)):
        belief = policy.beliefs[arm]
        share = added * belief.as_reference / requested
        policy.arms[arm].planned += share
        policy.shared[0].auto.spent += pulls * share / (whole + added) * (best - belief.rate)
    return added
