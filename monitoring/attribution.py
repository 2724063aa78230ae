"""Is an alarm one stream's change, or a shift that all streams share?

The model has two cases. In one the alarmed streams have moved alone, and in the other all have
moved by a common factor. Each other stream is a reference, and adds its log likelihood ratio to
the log odds of the second case. In either case a stream may be an exception, so that ratio is
bounded. The bound is tighter for a stream that has moved, since two streams fail together more
often than one escapes a shift of all.
"""

import math
from typing import NamedTuple

from ..kernels.jit import inlined, kernel
from . import named
from .auto import sharing
from .state import Attribution, MonitorTables

UNDECIDED, ONE_STREAM, ALL_STREAMS = range(3)  # the scope of an alarm

# These are all log odds.
_SURE = 6.0
_MOVED_ALONG, _STAYED_BEHIND = 9.0, 40.0  # the bounds on one reference's say
# The prior, for a large shift, a modest one, and a modest one of streams that have moved together.
_IF_LARGE, _IF_MODEST, _IF_TOGETHER = -4.5, 1.5, 3.0
_MODEST = math.log(1.55)

_LONGEST = 1500.0  # rewards' worth of trials
_MOST_WORTH = 10.0  # rewards, of one observation; else a few large counts would end the wait
_SHORTEST_PAUSE = 15.0
_LONGEST_SECONDS = 12 * 3600.0


class _References(NamedTuple):
    """What the reference streams show together."""

    streams: int
    observed: int  # those with trials since the change
    log_ratio: float  # for "all have moved"
    doubting: int  # those that show no move so far, and may yet prove to have stayed
    informative: bool  # whether more trials of any would help


@inlined
def is_auto(monitor: MonitorTables) -> bool:
    return len(monitor.auto.shared) > 0


@inlined
def note_observation(attribution: Attribution, exposure: float, ts: float) -> None:
    pause = ts - attribution.latest_ts
    attribution.pause = max(attribution.pause * 0.998, pause if pause < 86400 else 0.0)
    attribution.latest_ts, attribution.quiet_since = ts, 0.0
    attribution.rewards += min(_MOST_WORTH, exposure * abs(attribution.rate))
    attribution.updates += 1


@kernel
def note_alarm(monitor: MonitorTables, stream: int, ts: float) -> None:
    """Take up the stream's last alarm. If that undoes its alarm in the open attribution, the
    stream is marked `reversed`: the caller closes this attribution, and calls again later."""
    attribution, row = monitor.shared[0].attribution, monitor.streams[stream]
    evidence, alarm, is_first = row.evidence, row.last_alarm, not attribution.open
    if is_first:
        attribution.open, attribution.stream, attribution.since = True, stream, ts
        attribution.rate = max(alarm.before, alarm.after)
        attribution.rewards = attribution.updates = attribution.quiet_since = 0.0
        for other in monitor.streams:
            other.evidence.alarmed = other.evidence.apart = False
        if is_auto(monitor):
            sharing.split_at(monitor.auto, alarm.change_ts)
    rose, rises = evidence.alarm.after > evidence.alarm.before, alarm.after > alarm.before
    evidence.reversed = evidence.alarmed and rose != rises
    if not evidence.alarmed:
        evidence.alarmed, evidence.alarm, evidence.alarm_ts = True, alarm, ts
        if not is_auto(monitor):
            named.split_at_alarm(monitor, stream, is_first)


@kernel
def weigh(monitor: MonitorTables, ts: float, must_decide: bool) -> int:
    """Returns the alarm's scope, and closes the attribution, once that is clear or overdue."""
    shared, attribution = monitor.shared[0], monitor.shared[0].attribution
    if 0 < attribution.updates < shared.live / 8 and not must_decide:
        return UNDECIDED  # weighing visits every stream, so it is spaced out where there are many
    attribution.updates = 0.0
    factor = _factor_of(monitor, attribution.stream)
    count, observed, log_ratio, doubting, informative = _compare_references(
        monitor, _common(factor)
    )
    move_together = shared.cycle.known or attribution.ever_shared
    prior = _IF_TOGETHER if move_together else _IF_MODEST
    log_odds = log_ratio + (prior if abs(math.log(factor)) < _MODEST else _IF_LARGE)
    all_observed = observed >= 0.9 * count
    is_clear = log_odds < -_SURE or (log_odds > _SURE and all_observed and 5 * doubting < count)
    is_overdue = must_decide or _is_overdue(attribution, ts, all_observed, shared.live)
    if informative and not (is_clear or is_overdue):
        return UNDECIDED
    return _close(monitor, log_odds > 0 and 2 * observed >= count > 0, factor)


@kernel
def idle_timeout(monitor: MonitorTables) -> float:
    """Seconds without any observation after which an open attribution will get no clearer."""
    return min(max(_SHORTEST_PAUSE, 3 * monitor.shared[0].attribution.pause), _LONGEST_SECONDS)


@kernel
def reference_weight(monitor: MonitorTables, stream: int) -> float:
    """How much more trials of the stream would help: the size of its past, or 0."""
    if not (_is_reference(monitor, stream) and _evidence(monitor, stream, 2.0)[2]):
        return 0.0
    if is_auto(monitor):
        return monitor.auto.states[stream].split.normal_exposure
    return monitor.streams[stream].evidence.before_n


@inlined
def _common(factor: float) -> float:
    """What is asked of the references. A large shift seldom hits all streams equally hard."""
    size = abs(math.log(factor))
    return math.exp(math.copysign(min(size, math.sqrt(size * math.log(2))), factor - 1))


@kernel
def _compare_references(monitor: MonitorTables, factor: float) -> _References:
    count, observed, log_ratio, doubting, informative = 0, 0, 0.0, 0, False
    for stream in range(len(monitor.streams)):
        if _is_reference(monitor, stream):
            ratio, has_trials, needs_more = _evidence(monitor, stream, factor)
            count, observed = count + 1, observed + has_trials
            log_ratio += min(_MOVED_ALONG, max(-_STAYED_BEHIND, ratio))
            informative |= needs_more and -_STAYED_BEHIND < ratio < _MOVED_ALONG
            doubting += needs_more and -_STAYED_BEHIND < ratio < 1
    return _References(count, observed, log_ratio, doubting, informative)


@inlined
def _is_reference(monitor: MonitorTables, stream: int) -> bool:
    row = monitor.streams[stream]
    if stream == monitor.shared[0].attribution.stream or not row.live:
        return False
    if is_auto(monitor):
        return sharing.is_reference(monitor.auto.states[stream])
    return named.is_reference(monitor, row.evidence)


@inlined
def _evidence(monitor: MonitorTables, stream: int, factor: float) -> tuple[float, bool, bool]:
    if is_auto(monitor):
        return sharing.evidence(monitor.auto, stream, factor)
    return named.evidence(monitor, stream, factor)


@kernel
def _factor_of(monitor: MonitorTables, stream: int) -> float:
    if is_auto(monitor):
        return sharing.factor_of(monitor.auto.states[stream])
    return named.factor_of(monitor, stream) if monitor.seasonal else 1.0


@inlined
def _is_overdue(attribution: Attribution, ts: float, all_observed: bool, streams: int) -> bool:
    longest = _LONGEST if all_observed else 4 * _LONGEST
    many_trials = attribution.rewards > max(longest, 2 * _MOST_WORTH * streams)
    return many_trials or ts - attribution.since > _LONGEST_SECONDS


@kernel
def _close(monitor: MonitorTables, is_shared: bool, factor: float) -> int:
    shared, attribution = monitor.shared[0], monitor.shared[0].attribution
    attribution.open = False
    attribution.ever_shared |= is_shared
    shared.cycle.disturbed |= not is_shared
    for stream in range(len(monitor.streams) if is_shared else 0):
        row = monitor.streams[stream]
        if row.evidence.alarmed and stream != attribution.stream:
            # In units of the common shift: against it, or beyond twice it by a further ×2.
            size = math.log(_factor_of(monitor, stream)) / math.log(factor)
            row.evidence.apart = not 0 < size < 2 + math.log(2) / abs(math.log(factor))
        if is_auto(monitor) and row.live and not row.evidence.apart:
            sharing.join(
                monitor.auto, stream, factor, stream == attribution.stream, attribution.since
            )
    if not is_auto(monitor):
        named.note_scope(monitor, is_shared)
    return ALL_STREAMS if is_shared else ONE_STREAM
