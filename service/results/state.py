"""The tables of a comparison: one metric of every arm against the control.

Arms are compared only within a period, in which their shares of the traffic stood still. Where
units keep their arms, a subject is a unit in one period. Otherwise it is a trial. docs/results.md
has the method.
"""

from typing import Annotated, Any, NamedTuple

from ...kernels.keyed_log import Keyed, Log, Span
from ...kernels.tables import Record, Table

# A trial's design says how it got its arm. Each fixed split has its own, from FIRST_SPLIT on.
MOVING = 0  # by weights that may move at any time
UNCOMPARED = 1  # as when the request ruled out some arms, or a split has only one
FIRST_SPLIT, SPLITS = 2, 254

HOLDOUT, POLICY = range(2)  # the arms of the lift's comparison


class Sums(Record):
    """Over units, of which each has been `s` subjects with a total of `y`."""

    subjects: float  # Σ s
    total: float  # Σ y
    # Where subjects are weighted, these are weighted by the square.
    weights: float  # Σ s
    total_squares: float  # Σ y²
    products: float  # Σ s y
    subject_squares: float  # Σ s²
    gains: float  # Σ g, over each reward `g` by itself
    gain_squares: float  # Σ g²


class Pair(Record):
    """An arm, and the control as it is weighted for that arm."""

    current: Sums  # the arm's own in the current period, not weighted yet
    own: Sums
    control: Sums
    trials: float  # the information of the past periods, in trials


class Period(Record):
    number: int
    start: int = -1  # the number in the id log of its first trial
    design: int
    trials: float
    subjects: float
    new_units: float
    strays: int  # units that have changed arms within it
    first_ts: float
    latest_ts: float
    latest_arm: int


class Shared(Record):
    period: Period  # the current one
    control: int
    is_per_trial: bool  # whether its means are per trial, and not per unit
    broken_design: int  # a split under which units have turned out not to keep their arms
    first_period: int  # that is counted
    trials: float  # these two are of the past periods
    units: float
    since: float  # the time of the first trial
    oldest: int  # the number of the period in row 0 of `starts` and `sizes`


class Start(Record):
    number: int


class Size(Record):
    subjects: float


class UnitSums(Keyed):
    """A unit in one arm. The key is the unit's hash for its first arm, and else has the arm too."""

    arm: Annotated[int, "<i4"]
    period: Annotated[int, "<u4"]  # the latest in which it was a subject
    subjects: Annotated[int, "<u4"]
    total: float
    # Only the entry of its first arm has these, which are over all arms.
    latest_arm: Annotated[int, "<i4"]
    latest_period: Annotated[int, "<u4"]
    highest: float  # reward


class ComparisonTables(NamedTuple):
    shared: Table[Shared]  # one row
    pairs: Table[Pair]  # by arm; with none, nothing is compared
    # Rewards still reach these past periods. With no rows, none is kept.
    starts: Table[Start]
    sizes: Any  # of `Size`, by period and arm
    units: Log[Span, UnitSums]


class Assignment(NamedTuple):
    """How a trial came to its arm."""

    number: int  # of its entry in the id log
    arm: int
    unit: int  # a hash, or 0
    design: int
