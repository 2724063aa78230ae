"""A monitor's interface for kernels: observations in, and what happened out."""

import math
from typing import Any, NamedTuple

from ..detectors import bank
from ..detectors.interface import Detection, Observation
from ..kernels.jit import inlined, kernel
from . import attribution, checkpoints, seasonality, verdicts
from .attribution import UNDECIDED
from .state import MonitorTables


class Report(NamedTuple):
    """What one observation has led to."""

    exposure: float  # its trials, weighted by the time of day
    new_baseline: bool  # the daily cycle has moved so far that earlier means are off
    alarmed: bool
    scope: int  # of the attribution that it has closed, or UNDECIDED
    retest_ended: bool


class WantedPulls(NamedTuple):
    """The trials of one stream that would help the monitor."""

    to_alarm: float  # how many a suspected change needs
    to_verdict: float  # how many the retest of an alert needs
    as_reference: float  # its weight among the streams that the open attribution needs


@inlined
def exists(monitor: MonitorTables) -> bool:
    return len(monitor.shared) > 0


@inlined
def count_streams(monitor: MonitorTables) -> int:
    return len(monitor.streams)


@inlined
def observe(monitor: MonitorTables, stream: int, total: float, trials: float, ts: float) -> Report:
    """Take the sum of `trials` values. `ts` is NaN if they have no time."""
    shared, row = monitor.shared[0], monitor.streams[stream]
    if row.evidence.reversed:
        attribution.note_alarm(monitor, stream, ts)
    stalled = is_stalled(monitor, ts - shared.checkpoints.latest_ts)
    exposure, new_baseline = trials, False
    if monitor.seasonal:
        if not math.isnan(ts):
            new_baseline = seasonality.note(shared.cycle, total, trials, ts)
            if new_baseline:
                _start_on_new_baseline(monitor)
            exposure = trials * seasonality.level_at(shared.cycle, ts)
        checkpoints.add(shared, monitor.streams, stream, total, exposure, ts)
        attribution.note_observation(shared.attribution, exposure)
    row.trials += trials
    row.total += total
    alarm = bank.observe(monitor.detectors, stream, Observation(total, trials, exposure, ts))
    if alarm is not None:
        _take_alarm(monitor, stream, alarm, ts)
    scope = UNDECIDED
    if shared.attribution.open:
        scope = attribution.weigh(monitor, ts, stalled or row.evidence.reversed)
    ended = row.retest.alert > 0 and _retest(monitor, stream, total, trials, exposure)
    return Report(exposure, new_baseline, alarm is not None, scope, ended)


@inlined
def correct(monitor: MonitorTables, stream: int, gain: float, age: float) -> float:
    """Add to the value of the trial before the last `age` ones. Returns that trial's position,
    for `Monitor.note_late_reward`."""
    row = monitor.streams[stream]
    row.total += gain if age < row.trials else 0.0
    return bank.position(monitor.detectors, stream) - 1 - age


@kernel
def _start_on_new_baseline(monitor: MonitorTables) -> None:
    """What was seen under the old profile would now look like a change."""
    monitor.shared[0].attribution.open = False
    for stream in range(len(monitor.streams)):
        bank.restart(monitor.detectors, stream, 0.0)
        checkpoints.start_over(monitor.streams[stream].sums)


@kernel
def _take_alarm(monitor: MonitorTables, stream: int, alarm: Detection, ts: float) -> None:
    row = monitor.streams[stream]
    row.trials = row.total = 0.0
    _copy_alarm(alarm, row.last_alarm)
    attribution.note_alarm(monitor, stream, ts)
    for other in range(len(monitor.streams) if monitor.restarts_all else 0):
        bank.restart(monitor.detectors, other, 0.0)


@inlined
def _copy_alarm(alarm: Detection, kept: Any) -> None:
    kept.at, kept.change, kept.change_ts = alarm.at, alarm.change, alarm.change_ts
    kept.before, kept.after = alarm.before, alarm.after
    kept.statistic, kept.threshold = alarm.statistic, alarm.threshold
    kept.head, kept.tail = alarm.head, alarm.tail


@kernel
def _retest(
    monitor: MonitorTables, stream: int, total: float, trials: float, exposure: float
) -> bool:
    row, dispersion = monitor.streams[stream], bank.dispersion(monitor.detectors, stream)
    ended = verdicts.add(row.retest, total, trials, exposure, dispersion)
    if bank.scores_likelihood(monitor.detectors):
        verdicts.check_short_baseline(row.retest, row.evidence.alarm, dispersion)
    return ended


@inlined
def is_stalled(monitor: MonitorTables, quiet_seconds: float) -> bool:
    """Whether an attribution is open, and should not wait any longer after such a pause."""
    return monitor.shared[0].attribution.open and quiet_seconds > attribution.idle_timeout(monitor)


@kernel
def conclude(monitor: MonitorTables) -> int:
    """Close any open attribution on the evidence so far. Returns its scope."""
    if not monitor.shared[0].attribution.open:
        return UNDECIDED
    return attribution.weigh(monitor, math.nan, True)


@kernel
def reset(monitor: MonitorTables, stream: int) -> None:
    """Forget the stream's past."""
    row = monitor.streams[stream]
    row.trials = row.total = 0.0
    row.evidence.reversed = False
    bank.restart(monitor.detectors, stream, 0.0)
    checkpoints.start_over(row.sums)


@inlined
def wanted_pulls(monitor: MonitorTables, stream: int) -> WantedPulls:
    row = monitor.streams[stream]
    helps = monitor.shared[0].attribution.open and attribution.is_informative(monitor, stream)
    return WantedPulls(
        bank.trials_to_alarm(monitor.detectors, stream),
        verdicts.trials_needed(row.retest),
        row.evidence.before_n if helps else 0.0,
    )


@inlined
def is_live(monitor: MonitorTables, stream: int) -> bool:
    return monitor.streams[stream].live


@inlined
def mean(monitor: MonitorTables, stream: int) -> float:
    """Since the stream's last alarm. NaN with no trials."""
    return monitor.streams[stream].total / monitor.streams[stream].trials


@inlined
def changed_at(monitor: MonitorTables, stream: int) -> float:
    """The estimated time of the last change that was alerted. NaN if none was."""
    return monitor.streams[stream].changed_at or math.nan


@kernel
def detectable_shift(monitor: MonitorTables, stream: int) -> float:
    """About the smallest shift that a day of the stream's traffic would show. NaN if unknown."""
    daily = checkpoints.daily_exposure(monitor.shared[0].checkpoints, monitor.streams[stream].sums)
    if math.isnan(daily) or not monitor.seasonal:
        return math.nan
    return bank.detectable_shift(monitor.detectors, stream, daily)
