"""The learning half of an experiment: trials in, allocations and alerts out."""

import math
from hashlib import sha256
from typing import Any

from msgspec.structs import astuple

from ...client.allocation import Allocation, Chooser
from ...detectors.jit import entry_point, table
from ...policies.scope import patience, weigh
from ...policies.state import ALL_ARMS, BELIEFS, GLOBAL_RESTART, LOCAL_RESTART
from .. import limits
from .definition import Definition
from .records import Alert, Deleted, Output
from .roster import Roster
from .shares import allocate
from .status import SAMPLE_BUCKETS, SECOND_BUCKETS, Counts
from .tally import ALERT, Books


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
        books["chooses"] = definition.mode == "bandit"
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

    def react(self, outcome: int, ts: float) -> None:
        """To an outcome of the kernels in `tally`."""
        if outcome == ALERT:
            self._publish_alerts()
        self.reallocate(ts)

    @property
    def inquiring(self) -> bool:
        return bool(self.roster.bandit.core["inquiry"]["open"][0])

    @property
    def patience(self) -> float:
        return patience(self.roster.bandit) if self.inquiring else 0.0

    def idle(self, seconds: float) -> None:
        inquiry = self.roster.bandit.core["inquiry"]
        inquiry["idle"] += seconds
        if inquiry["idle"][0] > self.patience:
            self.conclude()

    def no_trials_until(self, ts: float) -> None:
        if self.inquiring and ts - self.roster.bandit.core["moments"]["latest"][0] > self.patience:
            self.conclude()

    def conclude(self) -> None:
        """Settle an open inquiry on the evidence so far."""
        if self.inquiring:
            weigh(self.roster.bandit, math.nan, True)
            self._publish_alerts()

    def reallocate(self, ts: float) -> None:
        if self.definition.mode == "monitor":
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

    def _publish_alerts(self) -> None:
        """One for each arm that alarmed in the inquiry that has just closed, or one for all."""
        roster = self.roster
        core, arms = roster.bandit.core[0], roster.bandit.arms
        suspects = arms["case"]["suspect"].nonzero()[0].tolist()

        def cut_by(alarmed: list[int]) -> list[int]:
            if core["memory"] == GLOBAL_RESTART:
                return list(roster.live().values())
            return alarmed if core["memory"] in (LOCAL_RESTART, BELIEFS) else []

        if core["inquiry"]["scope"] == ALL_ARMS:
            self._alert(int(core["inquiry"]["arm"]), None, cut_by(suspects))
        else:
            for arm in suspects:
                self._alert(arm, roster.names[arm], cut_by([arm]))

    def _alert(self, arm: int, name: str | None, reset: list[int]) -> None:
        roster, window = self.roster, self.definition.reward_window
        case = roster.bandit.arms[arm]["case"]
        at, change, before, after, statistic, threshold, change_ts, *_ = case["found"].item()
        ts = float(case["ts"]) + (window or 0)
        if not window:  # rewards that never came would stay pending
            roster.bandit.arms["pending"][reset] = 0
        roster.tallies["changed_at"][slice(None) if name is None else arm] = change_ts
        low, high = self.definition.bounds
        self.alerts += 1
        alert = Alert(
            experiment=self.name,
            id=f"{self.name}-{self.alerts}",
            arm=name,
            scope="all" if name is None else "arm",
            direction="up" if after > before else "down",
            before=low + (high - low) * before,
            after=low + (high - low) * after,
            ts=ts,
            change_ts=change_ts,
            delay_samples=round(at - change),
            statistic=statistic,
            threshold=threshold,
            reset=[roster.names[slot] or "" for slot in reset[: limits.BANDIT_ARMS]],
        )
        self.counts.add(f"alerts/{alert.scope}/{alert.direction}")
        self.counts.observe("estimated_samples", SAMPLE_BUCKETS, alert.delay_samples)
        self.counts.observe("estimated_seconds", SECOND_BUCKETS, max(0.0, ts - change_ts))
        self.out.append(alert)


def _salt(name: str, definition: Definition) -> str:
    return sha256(f"{definition.seed}\n{name}".encode()).hexdigest()[:16]
