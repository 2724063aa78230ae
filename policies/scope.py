"""Is an alarm one arm's change, or a shift that all arms share?

One arm cannot tell. So its alarm opens an inquiry, which compares each other arm's rewards before
and after that moment: has it stayed, or has it moved by the same factor?
"""

import math

from ..detectors.jit import inlined, kernel
from ..detectors.state import restart
from . import history
from .state import ALL_ARMS, ONE_ARM, Arm, Bandit, Inquiry

_SURE = 6.0  # log likelihood ratio
_LEAN = 4.0
_MODEST = math.log(1.55)
_CAUTION = math.log(10)  # each restart would spend δ again; this makes it a tenth
_FEWEST_REWARDS = 5.0  # that an arm's earlier trials must be worth, for it to be a witness
_LONGEST = 1500.0  # rewards' worth of trials
_SHORTEST_PAUSE = 15.0
_LONGEST_SECONDS = 12 * 3600.0


@inlined
def testify(bandit: Bandit, row: Arm, total: float, exposure: float, ts: float) -> None:
    history.add(bandit, row.case, total, exposure, ts)
    inquiry = bandit.core[0].inquiry
    inquiry.trials += exposure
    inquiry.updates += 1
    inquiry.idle = 0.0


@kernel
def suspect(bandit: Bandit, arm: int, ts: float) -> None:
    """For an arm whose test has just alarmed. If that undoes its alarm in the open inquiry, the
    arm has `turned`: the caller closes the inquiry, and calls again at the arm's next trial."""
    inquiry, case, found = (
        bandit.core[0].inquiry,
        bandit.arms[arm].case,
        bandit.arms[arm].test.found,
    )
    if not inquiry.open:
        inquiry.open, inquiry.arm, inquiry.since = True, arm, ts
        inquiry.rate = max(found.before, found.after)
        inquiry.trials = inquiry.updates = inquiry.idle = inquiry.spent = 0.0
        inquiry.alarm_n, inquiry.alarm_total = case.n, case.total
        history.split_at(bandit, found.change_ts)
        for row in bandit.arms:
            row.case.suspect = False
        case.before_n, case.before_total = found.head, found.head * found.before
    rose, rises = case.found.after > case.found.before, found.after > found.before
    case.turned = case.suspect and rose != rises
    if not case.suspect:
        case.suspect, case.found, case.ts = True, found, ts
        case.split_n, case.split_total = case.n - found.tail, case.total - found.tail * found.after
        if arm == inquiry.arm and bandit.core[0].watchful:
            inquiry.factor = _factor(bandit.arms[arm])


@kernel
def weigh(bandit: Bandit, ts: float, last_call: bool) -> None:
    """Close the inquiry, and set its `scope`, if that is clear or a limit is reached."""
    core, inquiry = bandit.core[0], bandit.core[0].inquiry
    if 0 < inquiry.updates < core.live / 8 and not last_call:  # so that many arms cost no more
        return
    inquiry.updates = 0.0
    factor = _factor(bandit.arms[inquiry.arm]) if core.watchful else 1.0
    asked, heard, stayed, evidence, power, more = _hear_witnesses(bandit, factor)
    all_heard, dissent = heard >= 0.9 * asked, stayed > 0 and 2 * stayed >= asked
    # Naming an arm wrongly is the worse mistake. So it takes evidence below half its typical
    # size, which says that the others have come less than a quarter of the way. Where rates are
    # known to move together it takes more: for a modest shift, and from the arm's fresh trials.
    wary = (core.cycle.known or inquiry.ever_shared) and core.live > 1
    modest = abs(math.log(factor)) < _MODEST
    lean = _LEAN if wary and modest else 0.0
    support = _fresh_support(bandit.arms[inquiry.arm], inquiry) if wary else math.inf
    inquiry.doubted = support < _LEAN
    overdue = last_call or _is_overdue(inquiry, ts, all_heard)
    if evidence > _SURE and all_heard and not dissent:
        _close(bandit, ALL_ARMS)
    elif support < (0 if overdue else -_SURE):
        bandit.arms[inquiry.arm].case.suspect = False
        _close(bandit, ONE_ARM)
    elif inquiry.doubted and not overdue:
        return
    elif dissent or evidence < min(-_SURE - lean, -power / 2):
        _close(bandit, ONE_ARM)
    elif overdue or not more:
        # Elsewhere a large shift is one arm's, unless the others speak clearly for it.
        needed = -power / 2 if wary or modest else _LEAN
        shared = (lean > 0 and evidence > -lean) or (power > 0.5 and evidence > needed)
        _close(bandit, ALL_ARMS if shared and 2 * heard >= asked else ONE_ARM)


@kernel
def _hear_witnesses(bandit: Bandit, factor: float) -> tuple[int, int, int, float, float, bool]:
    """How many there are, have had trials since, and have clearly stayed. Then their evidence for
    "all moved by `factor`", its typical size, and whether any can tell more."""
    asked, heard, stayed, evidence, power, more = 0, 0, 0, 0.0, 0.0, False
    for arm in range(len(bandit.arms) if bandit.core[0].watchful else 0):
        if _is_witness(bandit, arm):
            row = bandit.arms[arm]
            asked, heard = asked + 1, heard + (row.case.n > row.case.split_n)
            ratio, size = _log_ratio(row, factor)
            evidence, power = evidence + ratio, power + size
            if ratio < min(-2 * _SURE, -size / 2):
                stayed += 1 if ratio > -8 * _SURE else len(bandit.arms)
            more |= can_tell_more(bandit, arm)
    return asked, heard, stayed, evidence, power, more


@inlined
def _fresh_support(row: Arm, inquiry: Inquiry) -> float:
    """The log likelihood ratio of the change, from the trials since the alarm alone."""
    case, factor = row.case, inquiry.factor
    rate = (case.before_total + 0.5) / (case.before_n + 1)
    n, total = case.n - inquiry.alarm_n, case.total - inquiry.alarm_total
    ratio = total * math.log(factor) - n * rate * (factor - 1)
    return ratio / (row.test.dispersion * max(0.1, 1 - rate))


@kernel
def patience(bandit: Bandit) -> float:
    """Seconds without any trial after which an open inquiry will get no clearer."""
    return min(max(_SHORTEST_PAUSE, 3 * bandit.core[0].moments.pause), _LONGEST_SECONDS)


@inlined
def _is_overdue(inquiry: Inquiry, ts: float, all_heard: bool) -> bool:
    longest = _LONGEST if all_heard else 4 * _LONGEST
    return inquiry.trials * inquiry.rate > longest or ts - inquiry.since > _LONGEST_SECONDS


@inlined
def _factor(row: Arm) -> float:
    """By which the first arm has changed. An alarm picks the moment when a change looks largest,
    so one standard error is taken off."""
    case = row.case
    after = case.total - case.split_total + 0.5
    expected = (case.n - case.split_n) * (case.before_total + 0.5) / case.before_n + 0.5
    size = math.log(after / expected)
    error = math.sqrt(max(0.1, 1 - case.before_total / case.before_n) / max(after, expected))
    return math.exp(size * max(0.5, 1 - error / abs(size)))


@inlined
def _is_witness(bandit: Bandit, arm: int) -> bool:
    inquiry, row = bandit.core[0].inquiry, bandit.arms[arm]
    return arm != inquiry.arm and row.live and row.case.before_n * inquiry.rate >= _FEWEST_REWARDS


@inlined
def can_tell_more(bandit: Bandit, arm: int) -> bool:
    """Later trials add little once they outnumber the earlier ones."""
    inquiry, case = bandit.core[0].inquiry, bandit.arms[arm].case
    if arm == inquiry.arm:
        return inquiry.doubted
    return _is_witness(bandit, arm) and case.n - case.split_n < 3 * case.before_n


@kernel
def _log_ratio(row: Arm, factor: float) -> tuple[float, float]:
    """For "moved by `factor`" against "stayed", and its typical size. Of all the arm's rewards
    the later ones are a binomial share, which allows for the noise in its earlier rate."""
    case = row.case
    n, total = case.n - case.split_n, case.total - case.split_total
    stayed, moved = n / (n + case.before_n), factor * n / (factor * n + case.before_n)
    if not 0 < stayed < 1 or not 0 < moved < 1:
        return 0.0, 0.0
    later, earlier = math.log(moved / stayed), math.log((1 - moved) / (1 - stayed))
    ratio = total * later + case.before_total * earlier
    size = (total + case.before_total) * (moved - stayed) * (later - earlier) / 2
    noise = row.test.dispersion * max(0.1, 1 - min(1.0, factor) * case.before_total / case.before_n)
    return ratio / noise, size / noise


@kernel
def _close(bandit: Bandit, scope: int) -> None:
    core = bandit.core[0]
    core.inquiry.open, core.inquiry.scope = False, scope
    core.cycle.disturbed |= scope == ONE_ARM
    core.inquiry.ever_shared |= scope == ALL_ARMS
    core.due = 0.0
    for row in bandit.arms:
        if scope == ALL_ARMS or row.case.suspect:
            row.case.start_n, row.case.start_total = row.case.split_n, row.case.split_total
        if scope == ALL_ARMS:
            restart(row.test)
            row.test.caution = _CAUTION
