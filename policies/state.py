"""The state of a bandit: a memory, an index and an exploration rule over a table of arms."""

from typing import Annotated, Any, NamedTuple

from ..detectors.jit import Record, Table
from ..detectors.state import Test

# Memories
EVERYTHING, WINDOW, DISCOUNT, LOCAL_RESTART, GLOBAL_RESTART = range(5)
# Indexes
EQUAL, MEAN, UCB, KLUCB, THOMPSON, EXP3 = range(6)
# Exploration rules
AT_RANDOM, IN_TURN = range(2)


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

    random: Annotated[int, "<u8"]
    live: int  # arms in play
    t: float  # trials learnt
    remembered: float  # trials in memory
    chosen: int  # pulls so far
    rotation: int  # the arm that exploring in turn starts with
    leader: int  # the arm that last had the highest index
    oldest: int  # the window is a ring, from this entry
    entries: int


#: The fields of `Core` that a recipe sets.
SETTINGS = Core.fields_before("random")


class Arm(Record):
    live: bool
    n: float  # trials in memory
    total: float  # their reward
    pending: float  # pulls that await feedback
    since: float  # `t` at the last restart
    preference: float  # EXP3's w / Σw
    weight: float  # share of the next pulls
    planned: float  # scratch, while weights are planned
    test: Test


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
