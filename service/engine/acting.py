"""What an experiment publishes when its kernels have found something."""

from ...detectors.interface import Detection
from ...kernels.jit import Direct
from ...monitoring.monitor import Change, Ending, Notice
from ...monitoring.step import ENDED
from ...policies import bandit
from ..join.join import Join
from . import counting
from .learner import Learner
from .reviews import Review

# An allocation's cost grows with its arms. So with 1,000 arms it takes 50 calls for new weights to
# plan one, or else the next tick.
_ARMS_PER_CALL = 20

_conclude = Direct(bandit.conclude)


def act(
    learner: Learner, join: Join | None, actions: int, arm: int, ts: float, uncounted: int = 0
) -> None:
    """Do what a kernel has asked for, after a trial of this arm. The monitor has seen `uncounted`
    trials of it that are not in the totals yet."""
    if actions & counting.ROOM:
        learner.make_room(join)
        if not (actions := actions & ~counting.ROOM):
            return
    if actions & counting.ALARM:
        learner.truths.note_alarm(arm, learner.totals.trials[arm] + uncounted)
    news = actions // counting.NEWS
    if actions & counting.VERDICT and not news & ENDED:
        learner.alerts.end_retests(arm, ts)
    if actions & counting.SCOPE or news & ENDED:
        _publish_changes(learner, actions & counting.SCOPE, arm if news & ENDED else None, ts)
    if news:
        publish_news(learner, learner.monitor.take_news(arm, news), ts)
    if actions & counting.NEW_CUTOFF:
        conclude(learner)
        learner.restart_monitor(ts)
    if actions != counting.ALARM:
        learner.deferred += 1
        if not learner.policy or learner.deferred >= len(learner.arms.names) // _ARMS_PER_CALL:
            learner.reallocate(ts)


def publish_news(learner: Learner, news: list[Notice | Ending], ts: float) -> None:
    """Of the spread, and of silences."""
    for each in news:
        if isinstance(each, Ending):
            learner.alerts.end_incident(each, ts)
        elif each.kind == "silence" or _watches_spread(learner, each.alarm):
            arm = None if each.stream is None else learner.arms.names[each.stream]
            learner.alerts.publish_notice(
                each, arm, learner.algorithms.monitor_scale, each.ts or ts
            )


def publish_deferred(learner: Learner) -> None:
    if learner.deferred:
        learner.reallocate(learner.now)


def conclude(learner: Learner) -> None:
    """Publish any alarm that waits for its scope, on the evidence so far."""
    if scope := _conclude.run(learner.bandit):
        _publish_changes(learner, scope)


def note_late_reward(learner: Learner, arm: int, position: float, gain: float, ts: float) -> None:
    """Weigh the arm's alarms again, after a reward that the monitor has missed."""
    learner.monitor.note_late_reward(arm, position, gain)
    for change in learner.alerts.review(arm, ts):
        _publish_change(learner, change)


def _watches_spread(learner: Learner, alarm: Detection) -> bool:
    """A wider one goes both ways. A narrower one goes neither."""
    return alarm.after > alarm.before or learner.definition.watch == "both"


def _publish_changes(
    learner: Learner, scope: int, ended: int | None = None, ts: float = 0.0
) -> None:
    """Those of a closed attribution, if any, and then the end of that arm's incident."""
    monitor, alerts = learner.monitor, learner.alerts
    for change in monitor.changes(scope) if scope else ():
        if not (learner.maturity and alerts.reviews.withhold(change, monitor.evidence_left)):
            _publish_change(learner, change, follows_up=change.stream != ended)
    if ended is not None:
        ending = monitor.take_ending(ended)
        learner.timeline.pin(learner.latest_ts)
        if alerts.end_incident(ending, ts) and ending.how == "recovered":
            learner.truths.score_recovery(ended, ts)
    may_wait = ended is None or scope or monitor.is_reversed(ended)
    if may_wait and (scope := monitor.attribute_reversals(learner.latest_ts)):
        _publish_changes(learner, scope)


def _publish_change(learner: Learner, change: Change, follows_up: bool = True) -> None:
    alerts, ts, reset = learner.alerts, change.ts + learner.wait, _reset_by(learner, change)
    learner.write_off_pending(reset)
    learner.timeline.pin(change.alarm.change_ts)
    arm, *names = (learner.arms.names[slot] or "" for slot in (change.stream, *reset))
    alerts.publish_change(change, arm, _scale_of(learner, change.stream), ts, names)
    learner.counts.add("streams", len(learner.arms.slots) if change.shared else len(reset) or 1)
    learner.truths.score_alert(change.stream, change.shared, ts)
    if learner.maturity:
        alerts.reviews.append(Review(change, alerts.number))
    if follows_up:
        alerts.follow_up(change.stream, max(ts, learner.now))


def _scale_of(learner: Learner, arm: int) -> tuple[float, float]:
    """The mean rewards that the monitor sees as 0 and 1. It misses the slowest rewards."""
    low, high = learner.algorithms.monitor_scale
    seen = learner.maturity.share_seen(arm, learner.window) if learner.maturity else 1.0
    return low / seen, high / seen


def _reset_by(learner: Learner, change: Change) -> list[int]:
    """The arms whose memory the change has cut."""
    config = learner.algorithms.policy
    if learner.algorithms.monitor.restarts_all:
        return list(learner.arms.live().values())
    return change.alarmed if not config or config.forgets_changed_arms else []
