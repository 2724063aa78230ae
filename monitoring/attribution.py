"""Is an alarm one stream's change, or a shift that all streams share?

One stream cannot tell. So its alarm opens an attribution, which takes the other streams as
references: has each stayed where it was, or has it moved by the same factor?
"""

import math
from typing import NamedTuple

from ..detectors import bank
from ..kernels.jit import inlined, kernel
from . import checkpoints
from .state import Attribution, MonitorTables, Stream

UNDECIDED, ONE_STREAM, ALL_STREAMS = range(3)  # the scope of an alarm

_SURE, _LIKELY = 6.0, 4.0  # log likelihood ratios
_MODEST = math.log(1.55)
_THRESHOLD_OFFSET = math.log(10)  # each restart would spend δ again; this makes it a tenth
_FEWEST_REWARDS = 5.0  # that a stream's earlier trials must be worth, for it to be a reference
_LONGEST = 1500.0  # rewards' worth of trials
_MOST_WORTH = 10.0  # rewards, of one trial; else a few large counts would end the wait
_SHORTEST_PAUSE = 15.0
_LONGEST_SECONDS = 12 * 3600.0


class _References(NamedTuple):
    """What the reference streams show together."""

    streams: int
    observed: int  # those with trials since the change
    stayed: int  # those that have clearly not moved
    log_ratio: float  # for "all have moved by the same factor"
    typical: float  # the size that `log_ratio` typically has with this many trials
    informative: bool  # whether more trials of any would help


@inlined
def note_observation(attribution: Attribution, exposure: float) -> None:
    attribution.exposure += exposure
    attribution.updates += 1
    attribution.quiet_since = 0.0


@kernel
def note_alarm(monitor: MonitorTables, stream: int, ts: float) -> None:
    """Take up the stream's last alarm. If that undoes its alarm in the open attribution, the
    stream is marked `reversed`: the caller closes this attribution, and calls again later."""
    shared, row = monitor.shared[0], monitor.streams[stream]
    attribution, evidence, alarm = shared.attribution, row.evidence, row.last_alarm
    if not attribution.open:
        attribution.open, attribution.stream, attribution.since = True, stream, ts
        attribution.rate = max(alarm.before, alarm.after)
        attribution.exposure = attribution.updates = attribution.quiet_since = 0.0
        attribution.alarm_n, attribution.alarm_total = row.sums.n, row.sums.total
        checkpoints.split_at(shared.checkpoints, monitor.streams, alarm.change_ts)
        for other in monitor.streams:
            other.evidence.alarmed = False
        evidence.before_n, evidence.before_total = alarm.head, alarm.head * alarm.before
    rose, rises = evidence.alarm.after > evidence.alarm.before, alarm.after > alarm.before
    evidence.reversed = evidence.alarmed and rose != rises
    if not evidence.alarmed:
        evidence.alarmed, evidence.alarm, evidence.alarm_ts = True, alarm, ts
        evidence.split_n = row.sums.n - alarm.tail
        evidence.split_total = row.sums.total - alarm.tail * alarm.after
        if stream == attribution.stream and monitor.seasonal:
            attribution.factor = _factor(monitor, row)


@kernel
def weigh(monitor: MonitorTables, ts: float, must_decide: bool) -> int:
    """Returns the alarm's scope, and closes the attribution, once that is clear or overdue."""
    shared, attribution = monitor.shared[0], monitor.shared[0].attribution
    if 0 < attribution.updates < shared.live / 8 and not must_decide:
        return UNDECIDED  # weighing visits every stream, so it is spaced out where there are many
    attribution.updates = 0.0
    first = monitor.streams[attribution.stream]
    factor = _factor(monitor, first) if monitor.seasonal else 1.0
    count, observed, stayed, ratio, typical, informative = _compare_references(monitor, factor)
    all_observed, many_stayed = observed >= 0.9 * count, stayed > 0 and 2 * stayed >= count
    # Naming one stream wrongly is the worse mistake. So that takes a ratio below half its typical
    # size, which says that the others have come less than a quarter of the way. Where rates are
    # known to move together it takes more: a margin for a modest shift, and the stream's own
    # fresh trials.
    move_together = (shared.cycle.known or attribution.ever_shared) and shared.live > 1
    modest = abs(math.log(factor)) < _MODEST
    margin = _LIKELY if move_together and modest else 0.0
    support = _fresh_support(monitor, attribution) if move_together else math.inf
    attribution.unconfirmed = support < _LIKELY
    overdue = must_decide or _is_overdue(attribution, ts, all_observed)
    if ratio > _SURE and all_observed and not many_stayed:
        return _close(monitor, ALL_STREAMS)
    if support < (0 if overdue else -_SURE):
        first.evidence.alarmed = False
        return _close(monitor, ONE_STREAM)
    if attribution.unconfirmed and not overdue:
        return UNDECIDED
    if many_stayed or ratio < min(-_SURE - margin, -typical / 2):
        return _close(monitor, ONE_STREAM)
    if informative and not overdue:
        return UNDECIDED
    # Elsewhere a large shift is one stream's, unless the others speak clearly for it.
    needed = -typical / 2 if move_together or modest else _LIKELY
    all_moved = (margin > 0 and ratio > -margin) or (typical > 0.5 and ratio > needed)
    return _close(monitor, ALL_STREAMS if all_moved and 2 * observed >= count else ONE_STREAM)


@kernel
def idle_timeout(monitor: MonitorTables) -> float:
    """Seconds without any observation after which an open attribution will get no clearer."""
    return min(max(_SHORTEST_PAUSE, 3 * monitor.shared[0].checkpoints.pause), _LONGEST_SECONDS)


@inlined
def is_informative(monitor: MonitorTables, stream: int) -> bool:
    """Whether more trials of it would help. They add little once they outnumber earlier ones."""
    attribution, row = monitor.shared[0].attribution, monitor.streams[stream]
    if stream == attribution.stream:
        return attribution.unconfirmed
    later = row.sums.n - row.evidence.split_n
    return _is_reference(monitor, stream) and later < 3 * row.evidence.before_n


@inlined
def _is_reference(monitor: MonitorTables, stream: int) -> bool:
    attribution, row = monitor.shared[0].attribution, monitor.streams[stream]
    known = row.evidence.before_n * attribution.rate >= _FEWEST_REWARDS
    return stream != attribution.stream and row.live and known


@kernel
def _compare_references(monitor: MonitorTables, factor: float) -> _References:
    count, observed, stayed, log_ratio, typical, informative = 0, 0, 0, 0.0, 0.0, False
    for stream in range(len(monitor.streams) if monitor.seasonal else 0):
        if _is_reference(monitor, stream):
            row = monitor.streams[stream]
            count, observed = count + 1, observed + (row.sums.n > row.evidence.split_n)
            ratio, size = _log_ratio(monitor, stream, factor)
            log_ratio, typical = log_ratio + ratio, typical + size
            if ratio < min(-2 * _SURE, -size / 2):  # an overwhelming one decides alone
                stayed += 1 if ratio > -8 * _SURE else len(monitor.streams)
            informative |= is_informative(monitor, stream)
    return _References(count, observed, stayed, log_ratio, typical, informative)


@inlined
def _log_ratio(monitor: MonitorTables, stream: int, factor: float) -> tuple[float, float]:
    """For "moved by `factor`" against "stayed", and its typical size. Of all the stream's rewards
    the later ones are a binomial share, which allows for the noise in its earlier rate."""
    sums, evidence = monitor.streams[stream].sums, monitor.streams[stream].evidence
    n, total = sums.n - evidence.split_n, sums.total - evidence.split_total
    stayed, moved = n / (n + evidence.before_n), factor * n / (factor * n + evidence.before_n)
    if not 0 < stayed < 1 or not 0 < moved < 1:
        return 0.0, 0.0
    later, earlier = math.log(moved / stayed), math.log((1 - moved) / (1 - stayed))
    ratio = total * later + evidence.before_total * earlier
    size = (total + evidence.before_total) * (moved - stayed) * (later - earlier) / 2
    lower_rate = min(1.0, factor) * evidence.before_total / evidence.before_n
    noise = bank.dispersion(monitor.detectors, stream) * _variance_to_mean(monitor, lower_rate)
    return ratio / noise, size / noise


@inlined
def _fresh_support(monitor: MonitorTables, attribution: Attribution) -> float:
    """The log likelihood ratio of the change, from the trials since the alarm alone."""
    row, factor = monitor.streams[attribution.stream], attribution.factor
    rate = (row.evidence.before_total + 0.5) / (row.evidence.before_n + 1)
    n, total = row.sums.n - attribution.alarm_n, row.sums.total - attribution.alarm_total
    ratio = total * math.log(factor) - n * rate * (factor - 1)
    dispersion = bank.dispersion(monitor.detectors, attribution.stream)
    return ratio / (dispersion * _variance_to_mean(monitor, rate))


@inlined
def _factor(monitor: MonitorTables, row: Stream) -> float:
    """By which the stream has changed. An alarm picks the moment when a change looks largest,
    so one standard error is taken off."""
    sums, evidence = row.sums, row.evidence
    after = sums.total - evidence.split_total + 0.5
    expected = (sums.n - evidence.split_n) * (evidence.before_total + 0.5) / evidence.before_n + 0.5
    size = math.log(after / expected)
    noise = _variance_to_mean(monitor, evidence.before_total / evidence.before_n)
    error = math.sqrt(noise / max(after, expected))
    return math.exp(size * max(0.5, 1 - error / abs(size)))


@inlined
def _variance_to_mean(monitor: MonitorTables, rate: float) -> float:
    """The ratios here are those of Poisson counts. This corrects them to the detector's family."""
    rate = max(rate, 1e-100)
    return max(0.1, bank.variance(bank.family(monitor.detectors), rate) / rate)


@inlined
def _is_overdue(attribution: Attribution, ts: float, all_observed: bool) -> bool:
    longest = _LONGEST if all_observed else 4 * _LONGEST
    many_trials = attribution.exposure * min(attribution.rate, _MOST_WORTH) > longest
    return many_trials or ts - attribution.since > _LONGEST_SECONDS


@kernel
def _close(monitor: MonitorTables, scope: int) -> int:
    shared = monitor.shared[0]
    shared.attribution.open = False
    shared.attribution.ever_shared |= scope == ALL_STREAMS
    shared.cycle.disturbed |= scope == ONE_STREAM
    for stream in range(len(monitor.streams)):
        sums, evidence = monitor.streams[stream].sums, monitor.streams[stream].evidence
        if scope == ALL_STREAMS or evidence.alarmed:
            sums.start_n, sums.start_total = evidence.split_n, evidence.split_total
        if scope == ALL_STREAMS:
            bank.restart(monitor.detectors, stream, _THRESHOLD_OFFSET)
    return scope
