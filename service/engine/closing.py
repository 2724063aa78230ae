"""What the passing of time does to an experiment: windows close, and what is too old expires."""

import math

from ...kernels.jit import Direct
from ..join.early import EarlyReward
from ..join.join import Join
from ..join.watermark import Timing
from ..refusals import Refusal
from . import counting
from .learner import Learner
from .records import Output, Reject

_count_closed = Direct(counting.count_closed)


def catch_up(join: Join, learner: Learner, timing: Timing, out: list[Output]) -> None:
    """After the watermark has moved."""
    watermark = join.watermark.time(timing)
    _close(join, learner, timing.window, watermark)
    _expire(join, learner, timing, out, watermark, join.watermark.expiry_time)


def finish(join: Join, learner: Learner, timing: Timing, out: list[Output]) -> None:
    """Close every window for good. The ids are still remembered."""
    _close(join, learner, timing.window, math.inf)
    learner.conclude()
    _expire(join, learner, timing, out, math.inf, math.inf)


def next_tick(join: Join, learner: Learner, timing: Timing) -> float:
    """The earliest `until` at which a tick changes something."""
    closes, expires = join.deadlines(timing)
    if timing.window and learner.monitor.is_attributing:
        closes = min(closes, join.closed_at + timing.window + learner.monitor.idle_timeout)
    return join.watermark.next_tick(
        closes, min(expires, learner.alerts.reviews.next_deadline), timing
    )


def reject_unmatched(early: EarlyReward, why: str, learner: Learner, out: list[Output]) -> None:
    learner.counts.add("unmatched")
    out.append(Reject.of(Refusal("unmatched", f"unmatched reward: {why}"), early.source, early.raw))


def _close(join: Join, learner: Learner, window: float, watermark: float) -> None:
    while window:
        actions, arm = _count_closed.run(learner.parts, join.tables, watermark, window)
        if not actions:
            break
        learner.act(actions, arm, learner.latest_ts + window)


def _expire(
    join: Join,
    learner: Learner,
    timing: Timing,
    out: list[Output],
    watermark: float,
    expiry_time: float,
) -> None:
    for early in join.expire(expiry_time, timing):
        reject_unmatched(early, "no choice or exposure with its id came in time", learner, out)
    if learner.alerts.reviews:
        learner.alerts.pass_time(watermark + timing.lateness, expiry_time, join.rewarded_at)
