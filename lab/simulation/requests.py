"""Traffic as a service meets it: requests that allow only some arms, and rewards on their way."""

import math
from typing import Any, NamedTuple

from ...kernels.jit import inlined, kernel
from ...kernels.sampling import Generator, normal, uniform
from ...kernels.tables import Record, Table
from .world import Pull

NONE = -1  # in place of a step


class Rules(NamedTuple):
    """What a scenario says of requests and rewards. Times are in steps."""

    eligible: int  # arms in each request
    best_barred: float
    batch: int
    window: float  # 0 if there is none
    delays: Any  # by arm, the median
    delay_sigma: float


class Step(Record):
    """Steps are kept in a ring, for as long as their rewards can be on their way."""

    pull: Pull
    delay: float  # of its reward
    due: int = NONE  # the step whose reward is delivered first at this one
    next_due: int  # the step whose reward is delivered after this one's


@inlined
def draw_eligible(rules: Rules, nature: Generator, means: Any, eligible: Any) -> float:
    """Set the next request's eligible arms. Returns the best of their means."""
    barred = NONE
    if rules.best_barred and uniform(nature) < rules.best_barred:
        barred = 0
        for arm in range(len(means)):
            barred = arm if means[arm] > means[barred] else barred
    wanted, left, best = rules.eligible, len(means) - (barred != NONE), 0.0
    for arm in range(len(means)):
        eligible[arm] = arm != barred and (wanted >= left or uniform(nature) * left < wanted)
        wanted, left = wanted - eligible[arm], left - (arm != barred)
        best = max(best, means[arm] * eligible[arm])
    return best


@kernel
def send_reward(rules: Rules, nature: Generator, steps: Table[Step], t: int) -> None:
    """It is delivered at the end of the batch in which it happens, unless that is too late."""
    step = steps[t % len(steps)]
    step.delay = rules.delays[step.pull.arm] * math.exp(rules.delay_sigma * normal(nature))
    if step.delay <= rules.window:
        end = (t + math.ceil(step.delay)) // rules.batch * rules.batch + rules.batch - 1
        step.next_due, steps[end % len(steps)].due = steps[end % len(steps)].due, t


@inlined
def has_reward(steps: Table[Step], t: int) -> bool:
    """Whether one is still to be delivered at this step."""
    return steps[t % len(steps)].due != NONE


@inlined
def next_reward(steps: Table[Step], t: int) -> int:
    """Returns the step of its pull."""
    due = steps[t % len(steps)].due
    steps[t % len(steps)].due = steps[due % len(steps)].next_due
    return due
