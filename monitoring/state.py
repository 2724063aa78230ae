"""A monitor's tables."""

from typing import Annotated, Any, NamedTuple

from ..detectors.bank import Bank
from ..detectors.interface import Detection
from ..kernels.tables import Record, Table
from .auto.state import AutoTables
from .seasonality import DailyCycle
from .verdicts import Retest

CHECKPOINTS = 16


class Checkpoints(Record):
    """When all streams' running sums were noted, oldest first."""

    ts: Annotated[Any, ("<f8", CHECKPOINTS)]
    at: Annotated[Any, ("<f8", CHECKPOINTS)]  # `exposure` then
    exposure: float  # of all streams so far
    latest_ts: float
    rewards: float  # since the newest checkpoint
    updates: float  # likewise


class Sums(Record):
    """A stream's running exposure and total."""

    n: float
    total: float
    past_n: Annotated[Any, ("<f8", CHECKPOINTS)]  # what they were at each checkpoint
    past_total: Annotated[Any, ("<f8", CHECKPOINTS)]
    start_n: float  # and at the stream's last change
    start_total: float


class Attribution(Record):
    """The open question of whether an alarm is one stream's change, or that of all."""

    open: bool
    ever_shared: bool  # whether an earlier one found a shift of all streams
    stream: int  # the one that alarmed first
    since: float
    rate: float  # the higher of its means before and after the change
    rewards: float  # that the trials of all streams since the alarm are worth
    updates: float  # since the evidence was last weighed
    latest_ts: float  # of any observation
    pause: float  # the longest between recent ones, in seconds
    quiet_since: float  # by the driver's clock; 0 until a tick has followed the last observation


class Evidence(Record):
    """What a stream shows in the latest attribution."""

    split_n: float  # its running sums at the change in question
    split_total: float
    before_n: float  # its exposure and total from its own last change up to then
    before_total: float
    alarmed: bool
    alarm: Detection  # its first in this attribution
    alarm_ts: float
    apart: bool  # it has moved so unlike a shift of all streams that it is named, too
    reversed: bool  # it has alarmed again in a way that the next attribution is for


class Stream(Record):
    live: bool
    trials: float  # since its last alarm
    total: float
    changed_at: float  # the estimated time of the last change that was alerted, or 0
    last_alarm: Detection
    evidence: Evidence
    retest: Retest


class Shared(Record):
    live: int  # streams
    cycle: DailyCycle
    checkpoints: Checkpoints
    attribution: Attribution


class MonitorTables(NamedTuple):
    shared: Table[Shared]  # one row
    streams: Table[Stream]
    sums: Table[Sums]  # these two are for a named detector, and empty under `auto`
    detectors: Bank
    auto: AutoTables
    seasonal: bool  # whether to allow for the time of day, and to compare the streams
    restarts_all: bool  # whether one stream's alarm restarts every stream's detector
    watch: int  # the direction that is worth an alert: 1, −1, or 0 for both
