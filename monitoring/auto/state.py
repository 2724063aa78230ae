"""What `auto` keeps."""

from typing import Annotated, Any, NamedTuple

from ...detectors.interface import Detection
from ...kernels.jit import expanded
from ...kernels.tables import Record, Table, dtype_of
from ..mix import ArmDay
from .peaks import Peaks
from .values import Values
from .votes import Scratch
from .week import Week

SCALES = 12  # of 1, 2, 4 … bins
SUSPECT = 2 * SCALES  # the last mark is a copy of the likeliest, which is thus never thinned out
MARKS = SUSPECT + 1
DAYS = 13

# A stream's rows of `Peaks`: a fall and a rise for each band of scales, then the same for spread.
BANDS = 5
SPREAD_PEAKS = 2 * BANDS
PEAKS = SPREAD_PEAKS + 2

STILL_OPEN, RECOVERED, ACCEPTED, REFUTED = range(4)  # how an incident has ended
ENDINGS = ("", "recovered", "accepted", "refuted")
DAY = 86400.0

_Single = Annotated[float, "<f4"]
_Alarm = Annotated[Any, dtype_of(Detection)]  # which kernels fill in, field by field


class Mark(Record):
    """A stream's running sums at some moment, and what was normal then."""

    total: float
    exposure: float  # the trials, each weighted by the stream's shape
    slack: float  # by how much that may be off
    trials: float
    bins: float
    ts: float  # of the first observation after it
    normal_total: float  # fading sums, whose ratio is the level
    normal_exposure: float


class Scale(Record):
    """What blocks of one length have shown. The sums fade."""

    blocks: _Single
    sizes: _Single
    squares: _Single  # of their departures from normal
    sampling: _Single  # the part of those that sampling noise explains
    wander: _Single  # the relative variance of such a block's true mean
    next_wander: _Single  # it waits for a block, so that a change cannot hide itself


class DayToDay(Record):
    """The latest squared changes from one day's mean to the next."""

    changes: Annotated[Any, ("<f4", DAYS)]
    known: int
    wander: float


class Days(Record):
    start: Mark  # of the present day
    last_mean: float
    last_sampling: float  # the relative variance of that mean
    changes: DayToDay


class Incident(Record):
    direction: int  # 1 or −1 while it is open, else 0
    ending: int  # how the last one ended
    verdict: int
    leads: bool  # a shift of all streams
    follows: bool
    engulfed_until: float  # a later shift of all hides its further changes up to this time
    onset: Mark
    moved: Mark  # where its present level began
    fresh: Mark  # at the alarm
    calm: Mark  # since when it has looked normal
    level: float  # at the alarm, less the bias of having been picked
    to_confirm: float  # the log likelihood ratio that fresh trials must reach
    patience: float  # calm bins that end it in any case
    check_until: float  # the stream's trials up to which a leader wants pulls, to see if it is over


class Spread(Record):
    roughness: float  # the relative variance of one trial, from the steps between rows
    steps: float
    exponent: float = 0.5  # the noise grows with the shape's factor to the power (1 + this) / 2
    still: float  # the share of the steps that were next to nothing
    jumps: float  # and of those that were far too large for a bell curve
    tallied: float  # steps in that share
    last_mean: float
    last_exposure: float
    rise: float  # CUSUM statistics
    fall: float
    start: Mark  # where they last left 0
    recent: float  # the roughness of the last steps, against the normal
    direction: int  # of the open incident, or 0
    ending: int
    opened: float  # the stream's age then


class Silence(Record):
    heard_at: float  # by the experiment's clock
    deadline: float  # or 0, while the stream's rhythm is not known
    patience: float  # seconds
    gaps: Peaks
    gaps_seen: float
    typical_gap: float
    is_silent: bool
    is_shared: bool  # with nearly all other streams
    is_new: bool  # until it has been reported
    ending: int  # likewise
    since: float  # `heard_at` and the deadline, when it was found
    found_at: float


class StreamState(Record):
    values: Values
    now: Mark
    bin: Mark  # where the open one began
    first_bin: float  # marks before it are void
    first_ts: float
    age: float  # in days, as its memories count them
    rows: float  # that its noise is learnt from
    factor: float  # of its shape, at the latest observation
    unseen_cycle: float  # the relative change that a daily cycle may yet explain
    moved_until: float  # the age up to which its shape is rough after a lasting step
    least_wander: float  # at every scale
    days: Days
    incident: Incident
    spread: Spread
    silence: Silence
    split: Mark  # where the change that is being attributed began
    clock_change: int  # the latest change of its clocks, in slots
    clock_changed_at: float  # its age then
    to_alarm: float  # trials until a suspected change would alarm, or 0


class Clock(Record):
    """The experiment's event time, by which its streams fall silent."""

    now: float  # the highest timestamp
    behind: int  # observations in a row that were far behind that
    next_deadline: float  # no stream's is earlier; 0 if none has one
    quiet_since: float  # by the driver's clock; 0 until a tick has followed the last observation
    idle: float  # seconds since then, at the last tick that was due
    batch_wait: float  # seconds that the driver's clock allows on top, since rows come in batches
    has_leapt: bool  # the last observation was far ahead, and waits for a second one
    left_at: float  # `now`, when it was last turned back


class AutoShared(Record):
    delta: float
    min_shift: float
    relative_shift: float
    zero: float
    week: Week  # of all streams of clicks together
    hour_total: float
    hour_trials: float
    days: DayToDay  # likewise
    clock: Clock
    alarm: _Alarm  # the latest of the level
    spread_alarm: _Alarm
    scratch: Scratch


class AutoTables(NamedTuple):
    shared: Table[AutoShared]  # one row, or none under another detector
    states: Table[StreamState]
    marks: Table[Table[Mark]]
    scales: Table[Table[Scale]]
    peaks: Table[Table[Peaks]]
    shapes: Any  # of `Shape`; empty for a bandit, whose arms all have the experiment's
    days: Table[ArmDay]  # only for a bandit


class Stream(NamedTuple):
    """One stream's rows."""

    shared: AutoShared
    state: StreamState
    marks: Table[Mark]
    scales: Table[Scale]
    peaks: Table[Peaks]


@expanded
def stream_of(auto: AutoTables, index: int) -> Stream:
    marks, scales = auto.marks[index], auto.scales[index]
    return Stream(auto.shared[0], auto.states[index], marks, scales, auto.peaks[index])
