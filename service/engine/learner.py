"""The learning half of an experiment: trials in, allocations and alerts out."""

import math
from hashlib import sha256
from typing import Any

from msgspec.structs import replace

from ...client.allocation import Allocation, Chooser
from ...detectors.jit import Direct, table
from ...policies.scope import patience, weigh
from .alerting import end_retests, publish_alerts
from .definition import Definition
from .records import Deleted, Output
from .roster import Roster
from .shares import allocate
from .status import Counts
from .tally import ALERT, SAMPLE, Books
from .timeline import Timeline

_allocate = Direct(allocate)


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
        "timeline",
        "version",
    )

    def __init__(self, name: str, definition: Definition, out: list[Output]) -> None:
        self.name, self.definition, self.out = name, definition, out
        self.salt = _salt(name, definition)
        self.roster = Roster(definition.recipe(), int(self.salt, 16))
        self.books = table(Books, 1)
        self.counts, self.timeline = Counts(), Timeline()
        self.chooser: Chooser | None = None  # a monitor has none
        self.version = 0  # of the latest allocation
        self.alerts = 0

    def define(self, definition: Definition, ts: float) -> None:
        before, self.definition = self.definition, definition
        self.salt = _salt(self.name, definition)
        roster, books = self.roster, self.books
        books["windowed"], books["unbounded"] = bool(definition.reward_window), definition.unbounded
        if definition.ingredients != before.ingredients:
            roster.follow(definition.recipe())
        staying = dict.fromkeys(definition.arms or roster.slots)
        for name, slot in roster.live().items():
            if name not in staying:
                end_retests(self, slice(slot, slot + 1), ts)
        roster.retire_others(staying, ts)
        for freed in roster.free_long_retired(ts, bool(definition.reward_window)):
            for name, amount in (freed | {"streams": 1}).items():
                self.counts.add(name, amount)  # so that the experiment's counters never fall
        roster.declare(staying)
        books["chooses"] = definition.mode == "bandit"
        low, high = definition.bounds
        books["low"], books["span"], books["floor"] = low, high - low, definition.floor
        if (definition.bounds, definition.unbounded) != (before.bounds, before.unbounded):
            end_retests(self, slice(None), ts)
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
            if (judged := int(self.books["judged"][0])) >= 0:
                end_retests(self, slice(judged, judged + 1), ts)
            publish_alerts(self)
        elif outcome == SAMPLE:
            self.timeline.sample(ts, self.roster.tallies)
            self.books["next_sample"] = self.books["trials"] + self.timeline.step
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

    def conclude(self) -> None:
        """Settle an open inquiry on the evidence so far."""
        if self.inquiring:
            weigh(self.roster.bandit, math.nan, True)
            publish_alerts(self)

    def reallocate(self, ts: float) -> None:
        if self.definition.mode == "monitor":
            return
        names, bandit = self.roster.names, self.roster.bandit
        best = _allocate.run(self.books, bandit)
        shares = bandit.arms["weight"].tolist()
        weights: Any = {name: share for name, share in zip(names, shares, strict=False) if share}
        terms = (self.salt, self.definition.holdout, self.definition.reward_window)
        planned = Allocation(self.name, self.version + 1, names[best] or "", weights, *terms, ts)
        last = self.chooser and self.chooser.allocation
        if not last or planned != replace(last, version=planned.version, ts=ts):
            self.version, self.chooser = planned.version, Chooser(planned)
            self.out.append(planned)


def _salt(name: str, definition: Definition) -> str:
    return sha256(f"{definition.seed}\n{name}".encode()).hexdigest()[:16]
