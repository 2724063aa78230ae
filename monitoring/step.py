"""A monitor's interface for kernels: observations in, and what happened out.

Each passes on to `auto`, or to the named detector.
"""

import math
from typing import Any, NamedTuple

from ..detectors import bank
from ..detectors.interface import Detection, Observation
from ..kernels.jit import expanded, inlined, kernel
from . import attribution, named, seasonality, verdicts
from .attribution import UNDECIDED, is_auto
from .auto import baseline, incidents, level, silence, values
from .auto import step as auto
from .auto.state import RECOVERED, stream_of
from .state import MonitorTables

# The news of an observation under `auto`, as a sum of flags: an incident of the level has ended,
# one of the spread has begun or ended, this stream's silence is over, or others' have moved on.
ENDED, SPREAD, HEARD, SILENCES = auto.ENDED, auto.SPREAD, 8, 16


class Report(NamedTuple):
    """What one observation has led to."""

    exposure: float  # its trials, weighted by the time of day
    new_baseline: bool  # the daily cycle has moved so far that earlier means are off
    alarmed: bool  # the stream has changed, or has come back from a change
    scope: int  # of the attribution that it has closed, or UNDECIDED
    retest_ended: bool
    news: int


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


@expanded
def observe(monitor: MonitorTables, stream: int, total: float, trials: float, ts: float) -> Report:
    """Take the sum of `trials` values, which is above 0. `ts` is NaN if they have no time."""
    shared, row = monitor.shared[0], monitor.streams[stream]
    if row.evidence.reversed:
        attribution.note_alarm(monitor, stream, ts)
    must_decide = is_stalled(monitor, ts - shared.attribution.latest_ts)
    factor, slack, new_baseline = _cycle_at(monitor, stream, total, trials, ts)
    exposure, news = trials * factor, 0
    attribution.note_observation(shared.attribution, exposure, ts)
    row.trials += trials
    row.total += total
    if is_auto(monitor):
        news = hear(monitor, stream, ts)
        news |= auto.observe(monitor.auto, stream, total, trials, ts, (factor, slack))
        alarmed = news & (auto.ALARM | ENDED) != 0 and _take_news(monitor, stream, news, ts)
        must_decide |= news & ENDED != 0 and row.evidence.alarmed
    else:
        alarm = named.observe(monitor, stream, Observation(total, trials, exposure, ts))
        alarmed = alarm is not None
        if alarm is not None:
            _take_alarm(monitor, stream, alarm, ts)
    scope = UNDECIDED
    if shared.attribution.open:
        scope = attribution.weigh(monitor, ts, must_decide or row.evidence.reversed)
    ended = row.retest.alert > 0 and _retest(monitor, stream, total, trials, exposure)
    return Report(exposure, new_baseline, alarmed, scope, ended, news & ~auto.ALARM)


@inlined
def hear(monitor: MonitorTables, stream: int, ts: float) -> int:
    """Take a sign of life. Returns the news."""
    if len(monitor.auto.shapes) == 0 or math.isnan(ts):  # a bandit's arms pause when it says so
        return 0
    clock, states = monitor.auto.shared[0].clock, monitor.auto.states
    if silence.is_leap(clock, states[stream].silence, ts):
        return 0
    news = SILENCES * silence.advance(clock, states, ts)
    return news | HEARD * silence.hear(clock, states, stream, ts)


@inlined
def correct(monitor: MonitorTables, stream: int, gain: float, age: float) -> float:
    """Add to the value of the trial before the last `age` ones. Returns that trial's position,
    for `Monitor.note_late_reward`."""
    row = monitor.streams[stream]
    row.total += gain if age < row.trials else 0.0
    if is_auto(monitor):
        return monitor.auto.states[stream].now.trials - 1 - age
    return bank.position(monitor.detectors, stream) - 1 - age


@inlined
def factor_at(monitor: MonitorTables, ts: float) -> float:
    """What a trial would count for at this time of day, on the present day of the week."""
    weekly = monitor.auto.shared[0].week.factor if is_auto(monitor) else 1.0
    return seasonality.level_at(monitor.shared[0].cycle, ts) * (weekly or 1.0)


@expanded
def _cycle_at(
    monitor: MonitorTables, stream: int, total: float, trials: float, ts: float
) -> tuple[float, float, bool]:
    """Learn the shape that the streams share. Returns its factor, that factor's slack, and
    whether the shape has moved far."""
    if not monitor.seasonal or math.isnan(ts):
        return 1.0, 0.0, False
    if len(monitor.auto.shapes):  # a monitor's streams share only the shape of their events
        kind = monitor.auto.states[stream].values
        if kind.is_measure or not values.is_count(total, trials):
            return 1.0, 0.0, False
        total = values.counted(kind, total, trials)
    cycle = monitor.shared[0].cycle
    moved = seasonality.note(cycle, monitor.auto.days, stream, total, trials, ts)
    daily = seasonality.level_at(cycle, ts)
    if not is_auto(monitor):
        if moved:
            named.note_new_cycle(monitor)
        return daily, 0.0, moved
    if moved:
        baseline.note_new_cycle(monitor.auto)
    weekly, slack = baseline.shared_week(monitor.auto.shared[0], total, trials, ts)
    return daily * weekly, daily * slack, moved


@kernel
def _take_news(monitor: MonitorTables, stream: int, news: int, ts: float) -> bool:
    """Of an incident that has begun or ended. True if the stream has changed."""
    row = monitor.streams[stream]
    if not (news & auto.ALARM or monitor.auto.states[stream].incident.ending == RECOVERED):
        return False
    row.trials = row.total = 0.0
    row.last_alarm = monitor.auto.shared[0].alarm
    if news & auto.ALARM and _is_watched(monitor, row.last_alarm):
        if news & ENDED:  # the incident before it is reported first
            row.evidence.reversed = True
        else:
            attribution.note_alarm(monitor, stream, ts)
    return True


@kernel
def _take_alarm(monitor: MonitorTables, stream: int, alarm: Detection, ts: float) -> None:
    row = monitor.streams[stream]
    row.trials = row.total = 0.0
    _copy_alarm(alarm, row.last_alarm)
    if _is_watched(monitor, row.last_alarm):
        attribution.note_alarm(monitor, stream, ts)
    for other in range(len(monitor.streams) if monitor.restarts_all else 0):
        bank.restart(monitor.detectors, other, 0.0)


@inlined
def _is_watched(monitor: MonitorTables, alarm: Detection) -> bool:
    return monitor.watch * (alarm.after - alarm.before) >= 0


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
    row = monitor.streams[stream]
    if row.retest.family == 0:  # `auto` tests its own incidents
        row.retest.verdict = monitor.auto.states[stream].incident.verdict
        return row.retest.verdict != verdicts.UNKNOWN and not row.evidence.reversed
    if is_auto(monitor):  # the alert is from the detector that it took over from
        return verdicts.add(row.retest, total, trials, exposure, 1.0)
    dispersion = bank.dispersion(monitor.detectors, stream)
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
    if is_auto(monitor):
        auto.reset(monitor.auto, stream)
    else:
        named.restart(monitor, stream)


@inlined
def wanted_pulls(monitor: MonitorTables, stream: int) -> WantedPulls:
    is_open = monitor.shared[0].attribution.open
    weight = attribution.reference_weight(monitor, stream) if is_open else 0.0
    if is_auto(monitor):
        state = monitor.auto.states[stream]
        return WantedPulls(state.to_alarm, incidents.trials_to_verdict(state), weight)
    to_verdict = verdicts.trials_needed(monitor.streams[stream].retest)
    return WantedPulls(bank.trials_to_alarm(monitor.detectors, stream), to_verdict, weight)


@inlined
def is_live(monitor: MonitorTables, stream: int) -> bool:
    return monitor.streams[stream].live


@inlined
def mean(monitor: MonitorTables, stream: int) -> float:
    """Since the stream's last change. NaN with no trials."""
    return monitor.streams[stream].total / monitor.streams[stream].trials


@inlined
def expected_mean(monitor: MonitorTables, stream: int, factor: float) -> float:
    """What was normal for the observation just taken, whose trials each counted for `factor`. NaN
    while that is not known."""
    if is_auto(monitor):
        return level.expected_mean(monitor.auto.states[stream])
    own = bank.mean(monitor.detectors, stream) if monitor.seasonal else mean(monitor, stream)
    return factor * (monitor.streams[stream].last_alarm.before if math.isnan(own) else own)


@kernel
def fill_noise(monitor: MonitorTables, stream: int, means: Any, trials: Any, noise: Any) -> None:
    """The standard deviation of a mean over each number of trials, by what is known of the stream
    now. NaN if a detector keeps no such figure."""
    for index in range(len(means)):
        if is_auto(monitor):
            variance = level.variance(stream_of(monitor.auto, stream), means[index], trials[index])
        else:
            variance = bank.variance(bank.family(monitor.detectors), means[index]) / trials[index]
            variance *= bank.dispersion(monitor.detectors, stream)
        noise[index] = math.sqrt(variance) if variance >= 0 else math.nan


@inlined
def changed_at(monitor: MonitorTables, stream: int) -> float:
    """The estimated time of the last change that was alerted. NaN if none was."""
    return monitor.streams[stream].changed_at or math.nan


@kernel
def detectable_shift(monitor: MonitorTables, stream: int) -> float:
    """About the smallest shift that a day of the stream's traffic would show. NaN if unknown."""
    if is_auto(monitor):
        return level.detectable_shift(stream_of(monitor.auto, stream))
    return named.detectable_shift(monitor, stream)
