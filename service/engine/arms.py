"""An experiment's arms: their names, and their slots in the parts' tables."""

from collections.abc import Collection, Iterator

from .. import limits


class Arms:
    """An arm keeps its slot for life, so others can come and go around it."""

    __slots__ = ("names", "paused", "retired", "slots")

    def __init__(
        self, names: list[str | None], retired: dict[str, float], paused: list[str]
    ) -> None:
        self.names = names  # by slot; None where the slot is free
        self.retired = retired  # since when, oldest first
        self.paused = dict.fromkeys(paused)  # a name stays here even when its arm is gone
        self.slots = {name: slot for slot, name in enumerate(names) if name is not None}

    def live(self) -> dict[str, int]:
        return {name: slot for name, slot in self.slots.items() if self.is_live(name)}

    def is_live(self, name: str | None) -> bool:
        return name is not None and name not in self.retired and name not in self.paused

    def live_flags(self) -> list[bool]:
        return list(map(self.is_live, self.names))

    def retire_others(self, wanted: Collection[str], ts: float) -> None:
        """A retired arm that is wanted again has its history."""
        leaving = {name: ts for name in self.slots if name not in self.retired}
        self.retired = {n: at for n, at in (self.retired | leaving).items() if n not in wanted}

    def free_long_retired(self, ts: float, in_use: Collection[int]) -> Iterator[int]:
        """Yields the slots that it frees. Those `in_use` stay."""
        for name, since in list(self.retired.items()):
            slot = self.slots[name]
            due = ts - since > limits.RETIRED_MEMORY or len(self.retired) > limits.RETIRED_ARMS
            if due and slot not in in_use:
                del self.slots[name], self.retired[name]
                self.names[slot] = None
                yield slot

    def add(self, wanted: Collection[str]) -> tuple[list[int], list[int]]:
        """Give a slot to each name that has none. Returns the reused slots, and the new ones."""
        new = [name for name in wanted if name not in self.slots]
        reused = [slot for slot, name in enumerate(self.names) if name is None][: len(new)]
        for slot, name in zip(reused, new, strict=False):
            self.names[slot], self.slots[name] = name, slot
        return reused, [self.append(name) for name in new[len(reused) :]]

    def append(self, name: str) -> int:
        slot = self.slots[name] = len(self.names)
        self.names.append(name)
        return slot
