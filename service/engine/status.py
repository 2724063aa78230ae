"""What can be seen of an experiment from outside: the one source of pages and metrics."""

import math
from bisect import bisect_left
from typing import Any

from msgspec import Struct, field

from ..results.effects import Effect, Lift, effect_of
from ..results.estimate import Estimate
from ..results.results import MAIN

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
    # These are for an experiment with results.
    effects: list[list[float]] = []  # an `Estimate` for each metric; the control has none
    breached: list[str] = []  # the guardrails
    is_imbalanced: bool = False
    sampled_at: float | None = None  # the time of its latest `sample`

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
    first_arm: str | None = None  # of those that are declared
    paused: list[str] = []
    outcomes: int = 0  # records that have been published
    measures_lift: bool = False
    control: str | None = None  # None if the arms are not compared
    compared_since: dict[str, float] = {}  # by metric, in the order of each arm's `effects`
    control_changed_at: float = math.nan

    def results(self) -> dict[str, dict[str, Effect]] | None:
        """By metric and arm."""
        if self.control is None:
            return None
        effects = {arm.name: self.effects_of(arm) for arm in self.arms if arm.effects}
        return {
            metric: {name: own[metric] for name, own in effects.items()}
            for metric in self.compared_since
        }

    def effects_of(self, arm: ArmStatus) -> dict[str, Effect]:
        """By metric."""
        effects = {}
        for (metric, since), row in zip(self.compared_since.items(), arm.effects, strict=False):
            is_higher = metric == MAIN or self.definition["metrics"][metric]["better"] == "higher"
            changes = [ts for ts in (arm.changed_at, self.control_changed_at) if ts > since]
            effects[metric] = effect_of(Estimate(*row), is_higher, max(changes, default=None))
        return effects

    def shares(self) -> dict[str, float]:
        """Of the traffic, for each arm that is served. The holdout is split evenly among those."""
        weights = {arm.name: arm.weight for arm in self.arms if arm.live and arm.weight > 0}
        holdout = self.definition["holdout"]
        return {arm: (1 - holdout) * w + holdout / len(weights) for arm, w in weights.items()}

    def findings(self) -> list[dict[str, str | None]]:
        """The guardrail and imbalance alerts that are open."""
        found = [("guardrail", arm.name, metric) for arm in self.arms for metric in arm.breached]
        found += [("imbalance", arm.name, None) for arm in self.arms if arm.is_imbalanced]
        return [{"kind": kind, "arm": arm, "metric": metric} for kind, arm, metric in found]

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
