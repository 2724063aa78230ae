"""What the policy wins over the holdout's even split."""

import math

from msgspec import Struct

from ...kernels import storage
from ...kernels.jit import inlined
from ...kernels.storage import StoredTable
from ...kernels.tables import Record, table

_Z = 1.959964


class Group(Record):
    trials: float
    reward: float  # scaled to [0, 1]


class Groups(Record):
    """The trials since the holdout was set."""

    policy: Group
    holdout: Group
    unbounded: bool  # whether a reward has been outside [0, 1]


class Lift(Struct, gc=False):
    """The policy's mean reward against the holdout's, with a 95% interval."""

    trials: int
    holdout_trials: int
    rate: float
    holdout_rate: float
    difference: float
    interval: tuple[float, float]
    relative: float | None


@inlined
def add(groups: Groups, held_out: bool, reward: float, trials: float) -> None:
    group = groups.holdout if held_out else groups.policy
    group.trials += trials
    group.reward += reward
    groups.unbounded |= not 0 <= reward <= trials


@inlined
def correct(groups: Groups, held_out: bool, before: float, after: float) -> None:
    """Change the reward of a trial that has been added."""
    group = groups.holdout if held_out else groups.policy
    group.reward += after - before
    groups.unbounded |= not 0 <= after <= 1


class Holdout:
    __slots__ = ("table",)

    def __init__(self, stored: StoredTable | None = None) -> None:
        self.table = storage.load(Groups, stored) if stored else table(Groups, 1)

    def store(self) -> StoredTable:
        return storage.store(self.table)

    def start_over(self) -> None:
        self.table[0] = Groups.defaults

    def lift(self, low: float, high: float) -> Lift | None:
        """None until both groups have trials, and where a monitor's values have no bounds."""
        row = self.table[0]
        groups = [(float(each.trials), float(each.reward)) for each in (row.policy, row.holdout)]
        if row.unbounded or not all(trials for trials, _ in groups):
            return None
        return _compare(groups, low, high - low)


def _compare(groups: list[tuple[float, float]], low: float, span: float) -> Lift:
    """Agresti and Caffo's interval. A coin has the most variance that a bounded reward can
    have, so the interval is on the safe side for other rewards."""
    rate, holdout_rate = (low + span * reward / trials for trials, reward in groups)
    adjusted = [((reward + 1) / (trials + 2), trials + 2) for trials, reward in groups]
    centre = span * (adjusted[0][0] - adjusted[1][0])
    margin = span * _Z * math.sqrt(sum(p * (1 - p) / n for p, n in adjusted))
    return Lift(
        trials=int(groups[0][0]),
        holdout_trials=int(groups[1][0]),
        rate=rate,
        holdout_rate=holdout_rate,
        difference=rate - holdout_rate,
        interval=(centre - margin, centre + margin),
        relative=rate / holdout_rate - 1 if holdout_rate > 0 else None,
    )
