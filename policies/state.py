"""A policy's tables."""

from typing import Annotated, NamedTuple

from ..kernels.sampling import Generator
from ..kernels.tables import Record, Table
from .auto.state import AutoShared, Belief, Constants
from .published.state import PublishedShared, Tuning, WindowEntry


class Settings(Record):
    """They follow from the policy's name and options, and are not stored."""

    is_auto: bool
    constants: Constants
    tuning: Tuning


class Shared(Record):
    random: Generator
    live: int  # arms
    t: float  # trials learnt
    remembered: float  # trials in memory
    chosen: int  # pulls so far
    leader: int  # the arm that last looked best
    trials_left: float  # to learn, until the weights are stale
    pulls_left: float  # to serve, until the weights are stale
    auto: AutoShared
    published: PublishedShared


class Arm(Record):
    live: bool
    recent: Annotated[int, "<u4"]  # pulls since lost feedback was last written off
    n: float  # trials in memory
    total: float  # their reward
    pending: float  # pulls that await feedback
    since: float  # `t` when the arm was last forgotten
    preference: float  # EXP3's w / Σw
    weight: float  # its share of the next pulls
    planned: float  # scratch, while weights are planned
    index: float  # the highest of a request's eligible arms gets the weight of the others
    early_n: float  # `n` and `total` with the early figures of the last plan, if there were any
    early_total: float


class PolicyTables(NamedTuple):
    settings: Table[Settings]  # one row
    shared: Table[Shared]  # one row
    arms: Table[Arm]
    beliefs: Table[Belief]  # empty, unless the policy is `auto`
    window: Table[WindowEntry]  # empty, unless the memory is a sliding window
