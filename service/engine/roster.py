"""An experiment's arms by name, over the kernels' numbered rows."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

import numpy as np
from msgspec import Struct

from ...detectors.jit import Direct, table, table_from
from ...detectors.state import Point
from ...policies.memory import reset_arm
from ...policies.recipe import Recipe
from ...policies.state import Arm, Bandit, Core, Entry
from .. import limits
from .tally import Tally

_reset_arm = Direct(reset_arm)


class SavedRoster(Struct):
    names: list[str | None]
    retired: dict[str, float]
    core: bytes
    arms: bytes
    points: bytes
    window: bytes
    tallies: bytes


class Roster:
    """An arm keeps its row for life, so others can come and go around it."""

    __slots__ = ("bandit", "names", "recipe", "retired", "slots", "tallies")

    def __init__(self, recipe: Recipe, seed: int) -> None:
        self.recipe = recipe
        self.bandit: Any = recipe.start(0, seed)
        self.tallies = table(Tally, 0)
        self.names: list[str | None] = []  # None: the row is free
        self.slots: dict[str, int] = {}
        self.retired: dict[str, float] = {}  # since when, oldest first

    def follow(self, recipe: Recipe) -> None:
        self.recipe, self.bandit = recipe, recipe.take_over(self.bandit)

    def retire_others(self, wanted: Collection[str], ts: float) -> None:
        leaving = {name: ts for name in self.slots if name not in self.retired}
        self.retired = {n: at for n, at in (self.retired | leaving).items() if n not in wanted}

    def free_long_retired(self, ts: float, windowed: bool) -> Iterator[dict[str, float]]:
        """Yields their totals. A row stays while a choice that waits in a window points to it."""
        for name, since in list(self.retired.items()):
            slot = self.slots[name]
            due = ts - since > limits.RETIRED_MEMORY or len(self.retired) > limits.RETIRED_ARMS
            if due and not (windowed and self.bandit.arms["pending"][slot]):
                yield {total: float(self.tallies[total][slot]) for total in ("trials", "reward")}
                del self.slots[name], self.retired[name]
                self.names[slot] = None
                _reset_arm.run(self.bandit, slot)
                self.bandit.arms[slot] = self.recipe.new_arms(1)[0][0]
                self.tallies[slot] = table(Tally, 1)[0]

    def declare(self, wanted: Collection[str]) -> None:
        """Make these the live arms. A retired arm that returns has its history."""
        new = [name for name in wanted if name not in self.slots]
        free = [slot for slot, name in enumerate(self.names) if name is None]
        self._make_room(len(self.names) + len(new) - len(free))
        for slot, name in zip(free, new, strict=False):
            self.names[slot], self.slots[name] = name, slot
            _reset_arm.run(self.bandit, slot)
        self.bandit.core["live"] = len(wanted)
        for name in new[len(free) :]:
            self._append(name)
        self.bandit.arms["live"][: len(self.names)] = [name in wanted for name in self.names]

    def admit(self, name: str) -> int:
        """Start a stream for a name that was not declared."""
        if len(self.names) == len(self.tallies):
            self._make_room(len(self.names) * 9 // 8 + 1)
        self.bandit.core["live"] += 1
        return self._append(name)

    def forget(self, slots: Iterable[int]) -> None:
        for slot in slots:
            _reset_arm.run(self.bandit, slot)

    def live(self) -> dict[str, int]:
        return {name: slot for name, slot in self.slots.items() if name not in self.retired}

    def _append(self, name: str) -> int:
        slot = self.slots[name] = len(self.names)
        self.names.append(name)
        self.bandit.arms["live"][slot] = True
        _reset_arm.run(self.bandit, slot)
        return slot

    def _make_room(self, rows: int) -> None:
        used = len(self.tallies)
        if rows > used:
            arms, points = self.recipe.new_arms(rows)
            tallies = table(Tally, rows)
            arms[:used], points[:used] = self.bandit.arms, self.bandit.points
            tallies[:used] = self.tallies
            self.bandit, self.tallies = self.bandit._replace(arms=arms, points=points), tallies

    @property
    def nbytes(self) -> int:
        return sum(part.nbytes for part in self.bandit)

    def save(self) -> SavedRoster:
        tables = (*self.bandit, self.tallies)
        return SavedRoster(self.names, self.retired, *(rows.view(np.uint8).data for rows in tables))

    def load(self, saved: SavedRoster) -> None:
        self.names, self.retired = saved.names, saved.retired
        self.slots = {name: slot for slot, name in enumerate(self.names) if name is not None}
        self.tallies = table_from(Tally, saved.tallies)
        width = self.bandit.points.shape[1]
        self.bandit = Bandit(
            table_from(Core, saved.core),
            table_from(Arm, saved.arms),
            table_from(Point, saved.points).reshape(len(self.tallies), width),
            table_from(Entry, saved.window),
        )
