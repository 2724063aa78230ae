"""The kernel of one simulated run. It plays the kernels that the engine plays."""

import math
from typing import Any, NamedTuple

from ...kernels.jit import kernel, threaded
from ...kernels.sampling import Generator, uniform
from ...kernels.tables import Record, Table
from ...policies import step as policy
from ...policies.bandit import Bandit, choose, learn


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


@threaded
def play(
    world: World, bandit: Bandit, nature: Table[Generator], waiting: Table[Pull], notes: Notes
) -> None:
    """`nature` draws the rewards, and `waiting` holds them until a batch is full."""
    segment, held, best = 0, 0, _best(world, 0)
    for period in range(len(notes.regret)):
        first, end = (period * world.horizon, (period + 1) * world.horizon)
        for t in range(first // len(notes.regret), end // len(notes.regret)):
            if segment + 1 < len(world.starts) and t == world.starts[segment + 1]:
                segment += 1
                best = _best(world, segment)
                _change(world, bandit, notes, segment)
            days = t / world.steps_per_day
            level = 1 + world.cycle * math.sin(2 * math.pi * days) if world.cycle else 1.0
            pull = waiting[held]
            pull.arm, pull.ts = choose(bandit), days * 86400
            mean = world.means[segment, pull.arm]
            pull.reward = uniform(nature[0]) < mean * level
            notes.regret[period] += (best - mean) * level
            notes.pulls[period, pull.arm] += 1
            held = (held + 1) % len(waiting)
            if held == 0:
                for pull in waiting:
                    if learn(bandit, pull.arm, pull.reward, 1.0, pull.ts).alarmed:
                        _judge_alarm(world, notes, pull.arm, t)


@kernel
def _best(world: World, segment: int) -> float:
    best = 0.0
    for mean in world.means[segment]:
        best = max(best, mean)
    return best


@kernel
def _change(world: World, bandit: Bandit, notes: Notes, segment: int) -> None:
    for arm in range(len(notes.unseen)):
        if world.means[segment, arm] != world.means[segment - 1, arm]:
            notes.unseen[arm] = segment
            if world.oracle:
                policy.reset(bandit.policy, arm)


@kernel
def _judge_alarm(world: World, notes: Notes, arm: int, t: int) -> None:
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
