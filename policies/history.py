"""Every arm's running sums at a few shared moments, which thin out with age.

When one arm alarms, they let the others be split at about the same moment.
"""

import math
from typing import Any

from ..detectors.jit import inlined, kernel
from .state import MOMENTS, Bandit, Case

_REWARDS_APART = 20.0
_LOOK_BACK = 5 * 86400.0  # further back lies the last weekend, whose end may have gone unseen


@inlined
def add(bandit: Bandit, case: Case, total: float, trials: float, ts: float) -> None:
    """A moment falls between two timestamps, so the counts of one hour stay together."""
    moments = bandit.core[0].moments
    due = moments.rewards >= _REWARDS_APART and 2 * moments.updates >= bandit.core[0].live
    if due and ts != moments.latest:
        _mark(bandit, ts)
    pause = ts - moments.latest if moments.trials else 0.0
    moments.pause = max(moments.pause * 0.998, pause if pause < 86400 else 0.0)
    moments.latest = ts
    moments.updates += 1
    moments.trials += trials
    moments.rewards += total + trials / 1000  # so that they go on when rewards stop
    case.n += trials
    case.total += total


@kernel
def _mark(bandit: Bandit, ts: float) -> None:
    """Drop the moment whose loss leaves the smallest gap for its age, and add this one."""
    moments = bandit.core[0].moments
    moments.rewards = moments.updates = 0.0
    dropped, least = 0, math.inf
    for i in range(MOMENTS):
        older = moments.at[i - 1] if i else 0.0
        newer = moments.at[i + 1] if i + 1 < MOMENTS else moments.trials
        gap = (newer - older) / (moments.trials - moments.at[i] + 1)
        if gap < least:
            dropped, least = i, gap
    _replace(moments.at, dropped, moments.trials)
    _replace(moments.ts, dropped, ts)
    for row in bandit.arms:
        _replace(row.case.past_n, dropped, row.case.n)
        _replace(row.case.past_total, dropped, row.case.total)


@inlined
def _replace(values: Any, dropped: int, newest: float) -> None:
    for i in range(dropped, MOMENTS - 1):
        values[i] = values[i + 1]
    values[MOMENTS - 1] = newest


@kernel
def split_at(bandit: Bandit, ts: float) -> None:
    """Set what each arm showed before `ts`, and where what it shows after begins. Trials between
    the two nearest moments belong to neither."""
    moments = bandit.core[0].moments
    first = before = after = MOMENTS  # which stands for now
    for i in range(MOMENTS - 1, -1, -1):
        after = i if moments.ts[i] >= ts and moments.at[i] > 0 else after
        before = i if moments.ts[i] <= ts and before == MOMENTS else before
        first = i if moments.ts[i] >= ts - _LOOK_BACK else first
    for row in bandit.arms:
        case = row.case
        n, total = _sums_at(case, min(before, after))
        since = (case.start_n, case.start_total)
        if 0 < first < before and case.past_n[first] > case.start_n and moments.at[first - 1] > 0:
            since = _sums_at(case, first)
        case.before_n, case.before_total = n - since[0], max(0.0, total - since[1])
        case.split_n, case.split_total = _sums_at(case, after)
        if case.split_n < case.start_n:
            case.split_n, case.split_total = case.start_n, case.start_total


@inlined
def _sums_at(case: Case, moment: int) -> tuple[float, float]:
    if moment == MOMENTS:
        return case.n, case.total
    return case.past_n[moment], case.past_total[moment]


@inlined
def start_over(case: Case) -> None:
    case.start_n, case.start_total = case.n, case.total
