"""What the passing of time does to an experiment: trials come out, and what is too old expires."""

import math

from ...kernels.jit import Direct
from ..join.early import EarlyReward
from ..join.join import Join
from ..join.watermark import Timing
from ..refusals import Refusal
from . import acting, counting, windowed
from .learner import Learner
from .records import Output, Reject

_count_due = Direct(windowed.count_due)


def catch_up(join: Join, learner: Learner, timing: Timing, out: list[Output]) -> None:
    """After the watermark has moved."""
    watermark = join.watermark.time(timing)
    _count(join, learner, watermark)
    _expire(join, learner, timing, out, watermark, join.watermark.expiry_time)
    if learner.checks.balance:
        learner.checks.judge_balance(join.watermark.reached)


def finish(join: Join, learner: Learner, timing: Timing, out: list[Output]) -> None:
    """Close every window for good. The ids are still remembered."""
    _count(join, learner, math.inf)
    acting.conclude(learner)
    _expire(join, learner, timing, out, math.inf, math.inf)


def next_tick(join: Join, learner: Learner, timing: Timing) -> float:
    """The earliest `until` at which a tick changes something."""
    closes, expires = join.deadlines(timing, wait := learner.wait)
    closes = min(closes, learner.checks.deadline)
    if learner.maturity:
        closes = min(closes, learner.maturity.next_fit if join.watermark.is_live else math.inf)
        if learner.monitor.is_attributing:
            closes = min(closes, join.observed_at + wait + learner.monitor.idle_timeout)
    return join.watermark.next_tick(
        closes, min(expires, learner.alerts.reviews.next_deadline), timing
    )


def reject_unmatched(early: EarlyReward, why: str, learner: Learner, out: list[Output]) -> None:
    learner.counts.add("unmatched")
    out.append(Reject.of(Refusal("unmatched", f"unmatched reward: {why}"), early.source, early.raw))


def _count(join: Join, learner: Learner, watermark: float) -> None:
    while learner.maturity:
        now = join.watermark.present
        actions, arm, ts = _count_due.run(learner.parts, join.tables, watermark, now)
        if not actions:
            break
        uncounted = join.waiting()[arm] - join.unobserved()[arm] if actions & counting.ALARM else 0
        acting.act(learner, join, actions, arm, ts, uncounted)
    if learner.outcomes:
        learner.outcomes.close(join.closed)


def _expire(
    join: Join,
    learner: Learner,
    timing: Timing,
    out: list[Output],
    watermark: float,
    expiry_time: float,
) -> None:
    for early in join.expire(expiry_time, timing):
        why = f"no choice or exposure with its {'unit' if early.by_unit else 'id'} came in time"
        reject_unmatched(early, why, learner, out)
    if learner.outcomes:
        learner.outcomes.forget(join.forgotten)
    if learner.alerts.reviews:
        overdue_at = watermark + timing.lateness
        final_at = overdue_at + timing.window - learner.wait
        learner.alerts.pass_time(overdue_at, final_at, expiry_time, join.rewarded_at())
