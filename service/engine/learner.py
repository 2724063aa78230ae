"""The learning half of an experiment: trials in, allocations and alerts out."""

from hashlib import sha256
from typing import Any

from msgspec.structs import astuple

from ...client.allocation import Allocation, Chooser
from ...detectors.jit import entry_point, table
from ...policies.state import GLOBAL_RESTART, LOCAL_RESTART
from .definition import Definition
from .records import Alert, Deleted, Output
from .roster import Roster
from .shares import allocate
from .status import SAMPLE_BUCKETS, SECOND_BUCKETS, Counts
from .tally import ALARM, Books


class Learner:
    """Owns the kernels' tables, and turns what the kernels signal into records."""

    __slots__ = (
        "alerts",
        "books",
        "chooser",
        "counts",
        "definition",
        "name",
        "out",
        "roster",
        "salt",
        "version",
    )

    def __init__(self, name: str, definition: Definition, out: list[Output]) -> None:
        self.name, self.definition, self.out = name, definition, out
        self.salt = _salt(name, definition)
        self.roster = Roster(definition.recipe(), int(self.salt, 16))
        self.books = table(Books, 1)
        self.counts = Counts()
        self.chooser: Chooser | None = None  # a monitor has none
        self.version = 0  # of the latest allocation
        self.alerts = 0

    def define(self, definition: Definition, ts: float) -> None:
        before, self.definition = self.definition, definition
        self.salt = _salt(self.name, definition)
        roster, books = self.roster, self.books
        books["windowed"], books["unbounded"] = bool(definition.reward_window), definition.unbounded
        roster.follow(definition.recipe())
        roster.declare(definition.arms or list(roster.slots), ts)
        low, high = definition.bounds
        books["low"], books["span"], books["floor"] = low, high - low, definition.floor
        if (definition.bounds, definition.unbounded) != (before.bounds, before.unbounded):
            roster.forget(roster.slots.values())
        if (definition.holdout, definition.bounds) != (before.holdout, before.bounds):
            books[["holdout_trials", "holdout_reward", "other_trials", "other_reward"]] = 0
        if definition.mode == "monitor":
            self.withdraw()
        self.reallocate(ts)

    def withdraw(self) -> None:
        if self.chooser:
            self.chooser = None
            self.out.append(Deleted(self.name))

    def react(self, outcome: int, arm: int, ts: float) -> None:
        """To an outcome of `tally.count` or `tally.serve`."""
        if outcome == ALARM:
            self._alert(arm, ts)
        self.reallocate(ts)

    def reallocate(self, ts: float) -> None:
        if self.definition.mode == "monitor":
            self.books["due"] = float("inf")
            return
        names, bandit = self.roster.names, self.roster.bandit
        best = entry_point(allocate, self.books, bandit)(self.books, bandit)
        shares = bandit.arms["weight"].tolist()
        weights: Any = {name: share for name, share in zip(names, shares, strict=False) if share}
        definition, last = self.definition, self.chooser and self.chooser.allocation
        fields = (
            names[best] or "",
            weights,
            self.salt,
            definition.holdout,
            definition.reward_window,
        )
        if not last or fields != astuple(last)[2:-1]:
            self.version += 1
            self.chooser = Chooser(Allocation(self.name, self.version, *fields, ts))
            self.out.append(self.chooser.allocation)

    def _alert(self, arm: int, ts: float) -> None:
        roster = self.roster
        name = roster.names[arm] or ""
        found = roster.bandit.arms["test"]["found"][arm].item()
        at, change, before, after, statistic, threshold, change_ts = found
        memory = int(roster.bandit.core["memory"][0])
        reset = list(roster.live()) if memory == GLOBAL_RESTART else []
        reset = [name] if memory == LOCAL_RESTART else reset
        if not self.definition.reward_window:  # rewards that never came would stay pending
            roster.bandit.arms["pending"][[roster.slots[name] for name in reset]] = 0
        roster.tallies["changed_at"][arm] = change_ts
        low, high = self.definition.bounds
        self.alerts += 1
        alert = Alert(
            experiment=self.name,
            id=f"{self.name}-{self.alerts}",
            arm=name,
            scope="arm",
            direction="up" if after > before else "down",
            before=low + (high - low) * before,
            after=low + (high - low) * after,
            ts=ts,
            change_ts=change_ts,
            delay_samples=round(at - change),
            statistic=statistic,
            threshold=threshold,
            reset=reset,
        )
        self.counts.add(f"alerts/{alert.scope}/{alert.direction}")
        self.counts.observe("estimated_samples", SAMPLE_BUCKETS, alert.delay_samples)
        self.counts.observe("estimated_seconds", SECOND_BUCKETS, max(0.0, ts - change_ts))
        self.out.append(alert)


def _salt(name: str, definition: Definition) -> str:
    return sha256(f"{definition.seed}\n{name}".encode()).hexdigest()[:16]
