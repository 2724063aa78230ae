"""Every stream's running sums at a few shared checkpoints, which thin out with age.

Under a named detector, when one stream alarms, they let the others be split at about the same time.
"""

import math
from typing import Any

from ..kernels.jit import inlined, kernel
from ..kernels.tables import Table
from .state import CHECKPOINTS, Checkpoints, Shared, Stream, Sums

_DAY = 86400.0
_REWARDS_APART = 20.0
_LOOK_BACK = 5 * _DAY  # further back lies the last weekend, whose end may have gone unseen
_NOW = CHECKPOINTS  # in place of a checkpoint's index


@inlined
def add(
    shared: Shared, streams: Table[Sums], stream: int, total: float, exposure: float, ts: float
) -> None:
    """A checkpoint falls between two timestamps, so the counts of one hour stay together."""
    points, sums = shared.checkpoints, streams[stream]
    due = points.rewards >= _REWARDS_APART and 2 * points.updates >= shared.live
    if due and ts != points.latest_ts:
        _take_checkpoint(points, streams, ts)
    points.latest_ts = ts
    points.updates += 1
    points.exposure += exposure
    points.rewards += total + exposure / 1000  # so that checkpoints go on when rewards stop
    sums.n += exposure
    sums.total += total


@kernel
def _take_checkpoint(points: Checkpoints, streams: Table[Sums], ts: float) -> None:
    """It replaces the one whose loss leaves the smallest gap for its age."""
    points.rewards = points.updates = 0.0
    dropped, least = 0, math.inf
    for i in range(CHECKPOINTS):
        older = points.at[i - 1] if i else 0.0
        newer = points.at[i + 1] if i + 1 < CHECKPOINTS else points.exposure
        gap = (newer - older) / (points.exposure - points.at[i] + 1)
        if gap < least:
            dropped, least = i, gap
    _replace(points.at, dropped, points.exposure)
    _replace(points.ts, dropped, ts)
    for sums in streams:
        _replace(sums.past_n, dropped, sums.n)
        _replace(sums.past_total, dropped, sums.total)


@inlined
def _replace(values: Any, dropped: int, newest: float) -> None:
    for i in range(dropped, CHECKPOINTS - 1):
        values[i] = values[i + 1]
    values[CHECKPOINTS - 1] = newest


@kernel
def split_at(points: Checkpoints, all_sums: Table[Sums], streams: Table[Stream], ts: float) -> None:
    """Set what each stream showed before `ts`, and where what it shows after begins. Trials
    between the two nearest checkpoints belong to neither side. Where `ts` is older than every
    checkpoint, the oldest stands in for it."""
    first = before = after = _NOW
    for i in range(CHECKPOINTS - 1, -1, -1):
        after = i if points.ts[i] >= ts and points.at[i] > 0 else after
        before = i if points.ts[i] <= ts and before == _NOW else before
        first = i if points.ts[i] >= ts - _LOOK_BACK else first
    for stream in range(len(streams)):
        sums, evidence = all_sums[stream], streams[stream].evidence
        n, total = _sums_at(sums, min(before, after))
        since = (sums.start_n, sums.start_total)
        if 0 < first < before and sums.past_n[first] > sums.start_n and points.at[first - 1] > 0:
            since = _sums_at(sums, first)
        evidence.before_n, evidence.before_total = n - since[0], max(0.0, total - since[1])
        evidence.split_n, evidence.split_total = _sums_at(sums, after)
        if evidence.split_n < sums.start_n:
            evidence.split_n, evidence.split_total = sums.start_n, sums.start_total


@inlined
def _sums_at(sums: Sums, checkpoint: int) -> tuple[float, float]:
    if checkpoint == _NOW:
        return sums.n, sums.total
    return sums.past_n[checkpoint], sums.past_total[checkpoint]


@inlined
def start_over(sums: Sums) -> None:
    """Keep the stream's past out of later comparisons."""
    sums.start_n, sums.start_total = sums.n, sums.total


@kernel
def daily_exposure(points: Checkpoints, sums: Sums) -> float:
    """A stream's recent exposure in a day. NaN while too little time has passed."""
    since = -1
    for i in range(CHECKPOINTS):  # the youngest that is a day old, or else the oldest
        if points.at[i] > 0 and (since < 0 or points.latest_ts - points.ts[i] >= _DAY):
            since = i
    if since < 0 or points.latest_ts <= points.ts[since]:
        return math.nan
    return (sums.n - sums.past_n[since]) * _DAY / (points.latest_ts - points.ts[since])
