"""The state of a bandit: a memory, an index and an exploration rule over a table of arms."""

from typing import Annotated, Any, NamedTuple

from ..detectors.jit import Record, Table
from ..detectors.state import Finding, Test

# Memories; 0 keeps everything
WINDOW, DISCOUNT, LOCAL_RESTART, GLOBAL_RESTART, BELIEFS = range(1, 6)
# Indexes
EQUAL, MEAN, UCB, KLUCB, THOMPSON, EXP3 = range(6)
# Exploration rules
AT_RANDOM, IN_TURN = range(2)
# The scope of an alarm
UNDECIDED, ONE_ARM, ALL_ARMS = range(3)

HOURS, HARMONICS, DAYS, KNOTS = 24, 11, 7, 48
STORIES = 8
MOMENTS = 16


class Cycle(Record):
    """The time-of-day profile, and what it is learnt from."""

    known: bool  # whether the profile is other than flat
    disturbed: bool  # whether an arm has changed
    hour: int  # the latest, since the epoch
    hours: int  # passed today
    days: int
    noise: float  # the variance of one day's harmonics
    offsets: float  # sums over today's trials, of the fraction of the hour
    squared_offsets: float
    trials: Annotated[Any, ("<f8", HOURS)]
    rewards: Annotated[Any, ("<f8", HOURS)]
    waves: Annotated[Any, ("<f4", (2 * HARMONICS, DAYS))]  # cosines and sines, by day
    fitted: Annotated[Any, ("<f4", 2 * HARMONICS)]  # scratch, while the profile is fitted
    profile: Annotated[Any, ("<f4", KNOTS)]  # less 1


class Inquiry(Record):
    """Into the scope of an alarm."""

    open: bool
    ever_shared: bool  # whether one has found a shift of all arms
    scope: int
    arm: int  # that alarmed first
    since: float
    rate: float  # the higher of its two
    factor: float  # by which it seemed to change
    alarm_n: float  # its running sums then
    alarm_total: float
    doubted: bool  # whether its fresh trials have yet to bear the alarm out
    spent: float  # rewards given up to probe
    trials: float
    updates: float  # since it was last weighed
    idle: float  # seconds without any trial; the engine counts them


class Moments(Record):
    """When the arms' running sums were noted, oldest first."""

    ts: Annotated[Any, ("<f8", MOMENTS)]
    at: Annotated[Any, ("<f8", MOMENTS)]  # `trials` then
    trials: float
    latest: float  # ts
    pause: float  # the longest between recent trials
    rewards: float  # since the newest moment
    updates: float


class Case(Record):
    """An arm's part in inquiries. Trials are weighted by the time of day."""

    n: float  # running sums
    total: float
    past_n: Annotated[Any, ("<f8", MOMENTS)]  # what they were at each moment
    past_total: Annotated[Any, ("<f8", MOMENTS)]
    start_n: float  # and at its last change
    start_total: float
    split_n: float  # and at the change in question
    split_total: float
    before_n: float  # what it showed between those two
    before_total: float
    suspect: bool  # it alarmed in the latest inquiry, as below
    turned: bool  # it then alarmed the other way, which the next inquiry is for
    ts: float
    found: Finding


class Belief(Record):
    """`auto`'s memory of an arm: stories of when it last changed, oldest first, and a spare."""

    chance: Annotated[Any, ("<f8", STORIES + 1)]
    n: Annotated[Any, ("<f8", STORIES + 1)]  # trials since that change
    total: Annotated[Any, ("<f8", STORIES + 1)]
    changes: Annotated[Any, ("<f4", STORIES + 1)]  # in all, if the story is true
    rate: float  # its expected mean
    new_n: float  # not yet folded in
    new_total: float


class Core(Record):
    """What the arms share."""

    memory: int
    discount: float

    index: int
    scale: float  # of the confidence bonus
    log_log: float  # the bonus adds this many times ln ln t
    sharing: float  # EXP3.S's α

    exploration: int
    explore: float  # the share of pulls that explore

    watchful: bool  # learns the time of day, and inquires into alarms

    random: Annotated[int, "<u8"]
    live: int  # arms in play
    t: float  # trials learnt
    remembered: float  # trials in memory
    chosen: int  # pulls so far
    rotation: int  # the arm that exploring in turn starts with
    leader: int  # the arm that last had the highest index
    oldest: int  # the window is a ring, from this entry
    entries: int
    due: float  # trials to learn until the weights are stale
    unserved: float  # or pulls to serve
    folded: float  # `t` when the beliefs were last brought up to date
    typical: float  # the arms' typical mean
    prior_n: float  # what is believed of a new arm, as trials and their reward
    prior_total: float
    changes: float  # seen by the beliefs
    inquiry: Inquiry
    moments: Moments
    cycle: Cycle


#: The fields of `Core` that a recipe sets.
SETTINGS = Core.fields_before("random")


class Arm(Record):
    live: bool
    recent: Annotated[int, "<u4"]  # pulls since lost feedback was last written off
    n: float  # trials in memory
    total: float  # their reward
    pending: float  # pulls that await feedback
    since: float  # `t` at the last restart
    preference: float  # EXP3's w / Σw
    owed: float  # pulls that the engine wants, to test an alert again
    weight: float  # share of the next pulls
    planned: float  # scratch, while weights are planned
    test: Test
    case: Case
    belief: Belief


class Entry(Record):
    """One update in a sliding window."""

    arm: int
    n: float
    total: float


class Bandit(NamedTuple):
    core: Table[Core]  # one row
    arms: Table[Arm]
    points: Any  # a row of points for each arm's test
    window: Table[Entry]
