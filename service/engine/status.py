"""What can be seen of an experiment from outside: the one source of pages and metrics."""

from bisect import bisect_left
from typing import Any

from msgspec import Struct, field

from ..results.lift import Lift

SAMPLE_BUCKETS = (10, 30, 100, 300, 1e3, 3e3, 1e4, 3e4, 1e5, 3e5, 1e6)
SECOND_BUCKETS = (1, 10, 60, 300, 900, 3600, 3 * 3600, 12 * 3600, 86400, 7 * 86400)


class Counts(Struct, gc=False):
    """An experiment's lifetime counters, by name. They are saved, so they survive a restart."""

    values: dict[str, int | float] = field(default_factory=dict)

    def __getitem__(self, name: str) -> float:
        return self.values.get(name, 0)

    def add(self, name: str, amount: float = 1) -> None:
        self.values[name] = self[name] + amount

    def observe(self, histogram: str, buckets: tuple[float, ...], value: float) -> None:
        self.add(f"{histogram}/{bisect_left(buckets, value)}")
        self.add(f"{histogram}/sum", value)


class Delays(Struct, gc=False):
    """The seconds from a choice within which these shares of the reward come. NaN if unknown."""

    p50: float
    p90: float
    p99: float


class ArmStatus(Struct, array_like=True, gc=False):
    name: str
    live: bool
    trials: int | float
    reward: float
    # These are NaN where unknown, which JSON shows as null.
    rate: float  # the mean reward over what the policy remembers
    weight: float
    changed_at: float
    detectable: float  # the smallest shift that a day of its traffic would show
    # These are for an experiment with a window.
    open_trials: int = 0
    open_reward: float = 0  # so far
    delays: Delays | None = None

    def estimates(self) -> dict[str, float]:
        return {name: getattr(self, name) for name in self.__struct_fields__[4:8]}


class Status(Struct, gc=False):
    experiment: str
    definition: dict[str, Any]  # without `arms`
    declared: bool  # whether the definition names the arms
    delta: float | None
    waiting: int
    lift: Lift | None
    counts: Counts
    arms: list[ArmStatus]
    failure: str | None = None  # the unexpected error that has stopped it
    delays: Delays | None = None  # over all arms; None without a window
    alert_delay: float = 0.0  # seconds from a trial until the monitor sees it

    def so_far(self) -> dict[str, dict[str, float]]:
        """The totals, with the trials in open windows."""
        return {
            arm.name: {
                "trials": arm.trials + arm.open_trials,
                "reward": arm.reward + arm.open_reward,
            }
            for arm in self.arms
        }

    def totals(self) -> dict[str, dict[str, float]]:
        return {arm.name: {"trials": arm.trials, "reward": arm.reward} for arm in self.arms}
