"""An arm whose rewards have all but stopped is often broken, and will be mended.

So each arm keeps what was known of it when it last had its usual rewards. While it is out, it has
a hazard of returning to that level. The hazard fades, since a long outage is seldom a mishap.
"""

import math

from ...kernels.jit import inlined
from .state import HYPOTHESES, AutoShared, Belief, Outage

_DEPTH = 7.0  # an outage divides the arm's rate by more than this
_ONSET_DEPTH = 1.6  # the same, over the period in which it begins
_MISSED = 7.0  # the shortfall from which an arm is out
_SUSPECTED, _PROVEN = 17.0, 50.0  # shortfalls by which the detector should suspect it, and alarm
_PATIENCE = 20_000.0  # trials of all arms, after which the hazard has fallen to a quarter
_RETURNS = 2.5  # the hazard's integral: all but e^−this of outages end


@inlined
def forget(outage: Outage) -> None:
    outage.shortfall = outage.since = outage.former_n = outage.former_total = 0.0


@inlined
def note_trials(auto: AutoShared, outage: Outage, total: float, n: float) -> None:
    """A CUSUM of the rewards that the former rate would have brought. An outage may begin
    within a long period, whose rewards are then from before it."""
    due = n * outage.former_total / (auto.prior_n + outage.former_n)
    depth = _ONSET_DEPTH if due > 2 * _MISSED and not is_out(outage) else _DEPTH
    outage.shortfall = max(0.0, outage.shortfall + due - depth * total)


@inlined
def remember_if_sound(belief: Belief, now: float) -> None:
    outage = belief.outage
    if outage.shortfall == 0:
        outage.since, outage.former_n, outage.former_total = now, 0.0, 0.0
        for h in range(HYPOTHESES):
            outage.former_n += belief.probability[h] * belief.n[h]
            outage.former_total += belief.probability[h] * belief.total[h]


@inlined
def is_out(outage: Outage) -> bool:
    return outage.shortfall > _MISSED


@inlined
def chance_of_return(outage: Outage, start: float, end: float) -> float:
    """Between those two times. The hazard falls with the square of the time since `origin`."""
    origin = outage.since - _PATIENCE
    return -math.expm1(_RETURNS * _PATIENCE * (1 / (end - origin) - 1 / (start - origin)))


@inlined
def pulls_to_prove(outage: Outage, to_alarm: float) -> float:
    """Traffic can leave an arm that is out before its detector so much as suspects it. `to_alarm`
    is what that asks for."""
    to_suspect = (_SUSPECTED - outage.shortfall) * outage.former_n / outage.former_total
    return max(to_alarm, to_suspect) if outage.shortfall < _PROVEN else 0.0
