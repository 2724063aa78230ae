"""What a detector is told, what it keeps, and what it tells. docs/code.md says how to add one."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ..kernels.jit import inlined
from ..kernels.tables import Record


class Observation(NamedTuple):
    total: float  # the sum of the trials' values
    trials: float
    exposure: float  # the trials, weighted by the time of day
    ts: float


class Detection(NamedTuple):
    """An alarm, as kernels pass it on."""

    at: float  # trials since the start of the stream
    change: float  # trials before the change
    before: float  # the mean from the last restart to the change
    after: float
    statistic: float
    threshold: float
    change_ts: float
    head: float  # exposure from the last restart to the change
    tail: float  # exposure after the change


class Settings(Record):
    """What a detector's options set. Each detector adds its own fields."""

    kind: int  # the code of its name
    family: int
    scores_likelihood: bool
    min_shift: float
    relative_shift: float  # the same, as a share of the mean before the change
    zero: float  # where that mean is 0 in the user's units


class Dispersion(Record):
    """How much more a stream's counts vary than its family allows."""

    factor: float = 1.0
    differences: float  # between one count and the next
    squares: float  # of those differences, in units of the family's variance


class State(Record):
    """What a detector keeps for one stream. Each detector adds its own fields.

    A restart sets `trials` and all later fields to 0.
    """

    start: float  # trials before the last restart
    dispersion: Dispersion
    trials: float  # since the restart; the bank counts them
    n: float  # their exposure
    total: float  # their sum
    threshold_offset: float  # to be added to the threshold
    slack: float  # while above 0, the statistic is at least this far below the threshold
    to_alarm: float  # trials until a suspected change would alarm, or 0


class Split(Record):
    """A place where the stream may have changed. Each stream has a table of them.

    A detector may add its own fields.
    """

    n: float  # exposure before it, since the restart
    total: float
    ts: float  # of the first observation after it


class Family(NamedTuple):
    """The distribution that a detector takes values to have. Scope and verdicts follow from it."""

    name: str
    low: float  # the range of one trial's value
    high: float
    variance: Callable[[float], float]  # of a trial with this mean; NaN if the mean does not say
    divergence: Callable[[float, float], float]  # Kullback-Leibler, between two means
    #: `(total, exposure, p, q)` gives the log likelihood ratio of the mean p against the mean q.
    log_ratio: Callable[[float, float, float, float], float]
    rescalable: bool = True  # whether values may be mapped from a `range` to [0, 1]


@inlined
def _unknown_shift(settings: Settings, state: State, exposure: float) -> float:
    return math.nan


class Algorithm(NamedTuple):
    """A detector's records and kernels."""

    settings: type[Settings]
    state: type[State]
    family: Family
    #: `(settings, state, splits, observation)` adds the observation, and gives any alarm.
    observe: Callable[[Any, Any, Any, Observation], Detection | None]
    #: `(settings, state, splits)` gives the statistic now.
    statistic: Callable[[Any, Any, Any], float]
    #: `(settings, state, exposure)` gives the smallest shift that this exposure would show.
    detectable_shift: Callable[[Any, Any, float], float] = _unknown_shift
    #: Whether the statistic and the threshold are log likelihood ratios.
    scores_likelihood: bool = True
    split: type[Split] = Split


@inlined
def means_around(state: State, split: Split) -> tuple[float, float]:
    return split.total / split.n, (state.total - split.total) / (state.n - split.n)


@inlined
def detection(
    state: State,
    split: Split,
    trials_before: float,
    means: tuple[float, float],
    statistic: float,
    threshold: float,
) -> Detection:
    """The alarm for a change at `split`."""
    at, change = state.start + state.trials, state.start + trials_before
    head, tail = split.n, state.n - split.n
    return Detection(at, change, means[0], means[1], statistic, threshold, split.ts, head, tail)
