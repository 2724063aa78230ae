"""A run as in the papers: the policy picks each arm itself, and every reward comes promptly."""

from ...kernels.jit import kernel, threaded
from ...kernels.sampling import Generator
from ...kernels.tables import Table
from ...policies.bandit import Bandit, choose, learn
from .world import Notes, Pull, World, begins_segment, change, judge_alarm, reward_pull


@threaded
def play(
    world: World, bandit: Bandit, nature: Table[Generator], waiting: Table[Pull], notes: Notes
) -> None:
    """`nature` draws the rewards, and `waiting` holds them until a batch is full."""
    segment, held, best = 0, 0, _best(world, 0)
    for period in range(len(notes.regret)):
        first, end = (period * world.horizon, (period + 1) * world.horizon)
        for t in range(first // len(notes.regret), end // len(notes.regret)):
            if begins_segment(world, segment + 1, t):
                segment += 1
                best = _best(world, segment)
                change(world, bandit, notes, segment)
            waiting[held].arm = choose(bandit)
            reward_pull(world, nature[0], notes, (t, segment, period), waiting[held], best)
            held = (held + 1) % len(waiting)
            if held == 0:
                for pull in waiting:
                    if learn(bandit, pull.arm, pull.reward, 1.0, pull.ts).alarmed:
                        judge_alarm(world, notes, pull.arm, t)


@kernel
def _best(world: World, segment: int) -> float:
    best = 0.0
    for mean in world.means[segment]:
        best = max(best, mean)
    return best
