"""A named detector's side of the monitor: its restarts, and its evidence for an attribution."""

import math

from ..detectors import bank
from ..detectors.interface import Detection, Observation
from ..kernels.jit import expanded, inlined, kernel
from . import checkpoints
from .state import Evidence, MonitorTables

_THRESHOLD_OFFSET = math.log(10)  # each restart would spend δ again; this makes it a tenth
_FEWEST_REWARDS = 5.0  # that a stream's earlier trials must be worth, for it to be a reference


@expanded
def observe(monitor: MonitorTables, stream: int, seen: Observation) -> Detection | None:
    if monitor.seasonal:
        checkpoints.add(monitor.shared[0], monitor.sums, stream, seen.total, seen.exposure, seen.ts)
    return bank.observe(monitor.detectors, stream, seen)


@inlined
def restart(monitor: MonitorTables, stream: int) -> None:
    bank.restart(monitor.detectors, stream, 0.0)
    checkpoints.start_over(monitor.sums[stream])


@kernel
def note_new_cycle(monitor: MonitorTables) -> None:
    """What was seen under the old profile would now look like a change."""
    monitor.shared[0].attribution.open = False
    for stream in range(len(monitor.streams)):
        restart(monitor, stream)


@kernel
def split_at_alarm(monitor: MonitorTables, stream: int, is_first: bool) -> None:
    """An alarm knows where its own stream changed. The others are split at the first one's time."""
    row, sums = monitor.streams[stream], monitor.sums[stream]
    evidence, alarm = row.evidence, row.last_alarm
    if is_first:
        points = monitor.shared[0].checkpoints
        checkpoints.split_at(points, monitor.sums, monitor.streams, alarm.change_ts)
        evidence.before_n, evidence.before_total = alarm.head, alarm.head * alarm.before
    evidence.split_n = sums.n - alarm.tail
    evidence.split_total = sums.total - alarm.tail * alarm.after


@kernel
def factor_of(monitor: MonitorTables, stream: int) -> float:
    """By which the stream has changed. An alarm picks the moment when a change looks largest,
    so one standard error is taken off."""
    sums, evidence = monitor.sums[stream], monitor.streams[stream].evidence
    after = sums.total - evidence.split_total + 0.5
    expected = (sums.n - evidence.split_n) * (evidence.before_total + 0.5) / evidence.before_n + 0.5
    size = math.log(after / expected)
    noise = _variance_to_mean(monitor, evidence.before_total / evidence.before_n)
    error = math.sqrt(noise / max(after, expected))
    return math.exp(size * max(0.5, 1 - error / abs(size)))


@inlined
def is_reference(monitor: MonitorTables, evidence: Evidence) -> bool:
    rate = monitor.shared[0].attribution.rate
    return monitor.seasonal and evidence.before_n * rate >= _FEWEST_REWARDS


@kernel
def evidence(monitor: MonitorTables, stream: int, factor: float) -> tuple[float, bool, bool]:
    """The log likelihood ratio of "moved by `factor`" against "stayed", whether the stream has
    had trials since the change, and whether more would help. Of all the stream's rewards the
    later ones are a binomial share, which allows for the noise in its earlier rate."""
    sums, past = monitor.sums[stream], monitor.streams[stream].evidence
    n, total = sums.n - past.split_n, sums.total - past.split_total
    stayed, moved = n / (n + past.before_n), factor * n / (factor * n + past.before_n)
    if not 0 < stayed < 1 or not 0 < moved < 1:
        return 0.0, n > 0, not n > 0
    later, earlier = math.log(moved / stayed), math.log((1 - moved) / (1 - stayed))
    lower_rate = min(1.0, factor) * past.before_total / past.before_n
    noise = bank.dispersion(monitor.detectors, stream) * _variance_to_mean(monitor, lower_rate)
    return (total * later + past.before_total * earlier) / noise, True, n < 3 * past.before_n


@kernel
def note_scope(monitor: MonitorTables, is_shared: bool) -> None:
    for stream in range(len(monitor.streams)):
        sums, past = monitor.sums[stream], monitor.streams[stream].evidence
        if is_shared or past.alarmed:
            sums.start_n, sums.start_total = past.split_n, past.split_total
        if is_shared:
            bank.restart(monitor.detectors, stream, _THRESHOLD_OFFSET)


@kernel
def detectable_shift(monitor: MonitorTables, stream: int) -> float:
    daily = checkpoints.daily_exposure(monitor.shared[0].checkpoints, monitor.sums[stream])
    if math.isnan(daily) or not monitor.seasonal:
        return math.nan
    return bank.detectable_shift(monitor.detectors, stream, daily)


@inlined
def _variance_to_mean(monitor: MonitorTables, rate: float) -> float:
    """The ratios here are those of Poisson counts. This corrects them to the detector's family."""
    rate = max(rate, 1e-100)
    return max(0.1, bank.variance(bank.family(monitor.detectors), rate) / rate)
