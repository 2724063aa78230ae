"""A simulated world, and what is written down of a run in it."""

import math
from typing import Any, NamedTuple

from ...kernels.jit import inlined, kernel
from ...kernels.sampling import Generator, uniform
from ...kernels.tables import Record, Table
from ...policies import step as policy
from ...policies.bandit import Bandit


class World(NamedTuple):
    horizon: int
    starts: Any
    means: Any
    cycle: float
    steps_per_day: float  # NaN if steps have no time
    oracle: bool  # whether the policy is told of each change
    restarts_all: bool  # whether one arm's alarm makes the policy forget every arm


class Pull(Record):
    arm: int
    reward: float
    ts: float


class Score(Record):
    alarms: int
    false_alarms: int  # on an arm that has not changed since its detector restarted
    detected: int  # starts that an alarm was raised for
    delay: int  # steps from those starts to their first alarms


class Notes(NamedTuple):
    """What a run writes down."""

    score: Table[Score]  # one row
    regret: Any  # by period
    pulls: Any  # by period and arm
    unseen: Any  # by arm: the segment of its last change that no alarm has answered, or 0
    answered: Any  # by segment


@inlined
def begins_segment(world: World, segment: int, t: int) -> bool:
    return segment < len(world.starts) and t == world.starts[segment]


@kernel
def change(world: World, bandit: Bandit, notes: Notes, segment: int) -> None:
    for arm in range(len(notes.unseen)):
        if world.means[segment, arm] != world.means[segment - 1, arm]:
            notes.unseen[arm] = segment
            if world.oracle:
                policy.reset(bandit.policy, arm)


@inlined
def reward_pull(
    world: World,
    nature: Generator,
    notes: Notes,
    when: tuple[int, int, int],
    pull: Pull,
    best: float,
) -> None:
    """Draw the reward of the pull's arm, and note what it has lost against the mean `best`."""
    t, segment, period = when
    days, mean = t / world.steps_per_day, world.means[segment, pull.arm]
    level = 1 + world.cycle * math.sin(2 * math.pi * days) if world.cycle else 1.0
    pull.reward, pull.ts = uniform(nature) < mean * level, days * 86400
    notes.regret[period] += (best - mean) * level
    notes.pulls[period, pull.arm] += 1


@kernel
def judge_alarm(world: World, notes: Notes, arm: int, t: int) -> None:
    score, segment = notes.score[0], notes.unseen[arm]
    score.alarms += 1
    if segment == 0:
        score.false_alarms += 1
    elif not notes.answered[segment]:
        notes.answered[segment] = True
        score.detected += 1
        score.delay += t + 1 - world.starts[segment]
    for other in range(len(notes.unseen)):
        if other == arm or world.restarts_all:
            notes.unseen[other] = 0
