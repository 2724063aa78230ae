"""What is kept of the open trials, and of the rewards' delays."""

from typing import Annotated, Any, NamedTuple

from ....kernels.tables import Record, Table

COHORTS = 24
BINS = 33  # of delays: up to a second, and then three for each factor of four, up to 30 days
LAGS = 20  # 4, 8, 16 … seconds
NEVER = 2**62  # in place of an entry's number


class Cohorts(Record):
    """Runs of consecutive trials, oldest first. The older ones are longer."""

    count: int
    first: Annotated[Any, ("<i8", COHORTS)]  # the number of its first entry in the id log
    last: Annotated[Any, ("<i8", COHORTS)]
    trials: Annotated[Any, ("<f8", COHORTS)]
    time: Annotated[Any, ("<f8", COHORTS)]  # the mean of its trials'
    start: Annotated[Any, ("<f8", COHORTS)]
    end: Annotated[Any, ("<f8", COHORTS)]
    held_from: int = NEVER  # the first entry that has gone into a cohort


class Lag(Record):
    """How long rewards take to be read after they have happened."""

    seconds: float  # that nineteen in twenty have lately kept to
    rewards: Annotated[Any, ("<f4", LAGS)]  # fading counts, with a memory that fits each lag
    later: Annotated[Any, ("<f4", LAGS)]  # those that took longer than it
    late_at: Annotated[Any, ("<f8", LAGS)]  # when the last spell of those began
    recurs: Annotated[Any, ("u1", LAGS)]  # whether that followed soon on the one before
    heard_at: float  # of the last reward
    burst_at: float  # of the first in its burst
    pause: float  # before that


class Shared(Record):
    now: float  # event time, which waits for no rewards
    cutoff: float  # the delay up to which the monitor sees rewards, or 0 for the whole window
    cohorts: Cohorts
    lag: Lag
    gains: float  # the count of all rewards so far, and the sum of their sizes
    sizes: float
    window: float  # at the last fit
    unfitted: float  # rewards since the last fit
    fit_at: float  # the next is due by then in any case
    fit_interval: float = 1.0  # it doubles each time
    rewards: float  # in `delays`, over the live arms
    rate: float  # of all arms' open trials, in rewards per trial
    arrived: Annotated[Any, ("<f4", BINS)]  # as in `Arm`, over all arms
    ages: Annotated[Any, ("<f8", COHORTS)]  # scratch: the cohorts', in bins
    at_risk: Annotated[Any, ("<f8", BINS)]  # scratch, during a fit
    pooled_at_risk: Annotated[Any, ("<f8", BINS)]
    masses: Annotated[Any, ("<f8", BINS)]


class Arm(Record):
    trials: Annotated[Any, ("<f4", COHORTS)]  # by cohort
    exposure: Annotated[Any, ("<f4", COHORTS)]  # the trials, weighted by the time of day
    reward: Annotated[Any, ("<f8", COHORTS)]  # so far
    delays: Annotated[Any, ("<f8", BINS)]  # the summed size of its rewards, by their delay
    arrived: Annotated[Any, ("<f4", BINS)]  # the share of reward that comes by each bin's end
    rewards: float  # in `delays`, at the last fit
    is_retired: bool


class MaturityTables(NamedTuple):
    shared: Table[Shared]  # one row, or none without a window
    arms: Table[Arm]
