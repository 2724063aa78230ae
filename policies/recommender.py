"""A policy's interface for Python. It owns the tables that the kernels of `step` work on."""

from collections.abc import Sequence
from copy import copy
from typing import Any, Self

import numpy as np
from msgspec import Struct

from ..kernels import storage
from ..kernels.jit import Direct
from ..kernels.storage import StoredTable
from ..kernels.tables import grown, table
from . import step
from .auto.state import Belief
from .config import PolicyConfig
from .published.state import WindowEntry
from .state import Arm, PolicyTables, Shared

__all__ = ["NO_POLICY", "PolicyTables", "Recommender", "StoredPolicy"]

_reset = Direct(step.reset)
_NO_BELIEFS, _NO_WINDOW = table(Belief, 0), table(WindowEntry, 0)


class StoredPolicy(Struct):
    shared: StoredTable
    arms: StoredTable
    beliefs: StoredTable | None
    window: StoredTable | None


class Recommender:
    """Arms are numbered from 0. A new one is not live, and must be `reset` before its use."""

    __slots__ = ("config", "tables")

    def __init__(self, config: PolicyConfig, tables: PolicyTables) -> None:
        self.config = config
        self.tables: Any = tables

    @classmethod
    def new(cls, config: PolicyConfig, seed: int | None) -> Self:
        shared = table(Shared, 1)
        word, rotation = np.random.SeedSequence(seed).generate_state(2, np.uint64)
        shared["random"]["word"], shared["published"]["rotation"] = word, rotation >> 32
        arms, window = table(Arm, 0), _new_window(config)
        return cls(config, PolicyTables(config.settings, shared, arms, _NO_BELIEFS, window))

    @classmethod
    def load(cls, config: PolicyConfig, stored: StoredPolicy) -> Self:
        shared, arms = storage.load(Shared, stored.shared), storage.load(Arm, stored.arms)
        beliefs = storage.load(Belief, stored.beliefs) if stored.beliefs else _NO_BELIEFS
        window = storage.load(WindowEntry, stored.window) if stored.window else _NO_WINDOW
        return cls(config, PolicyTables(config.settings, shared, arms, beliefs, window))

    def store(self) -> StoredPolicy:
        _, shared, arms, *optional = self.tables
        beliefs, window = (storage.store(rows) if len(rows) else None for rows in optional)
        return StoredPolicy(storage.store(shared), storage.store(arms), beliefs, window)

    def copy(self) -> Self:
        """One that can plan without moving this one."""
        settings, *planned_on, window = self.tables
        return type(self)(self.config, PolicyTables(settings, *map(copy, planned_on), window))  # pyright: ignore

    @property
    def nbytes(self) -> int:
        return sum(rows.nbytes for rows in self.tables[1:])

    def use(self, config: PolicyConfig) -> None:
        """Go on as another policy, which knows what this one has learnt."""
        old, self.config = self.config, config
        self.tables = self.tables._replace(settings=config.settings)
        if (config.is_auto, config.window) != (old.is_auto, len(self.tables.window)):
            beliefs = table(Belief, len(self.tables.arms)) if config.is_auto else _NO_BELIEFS
            self.tables = self.tables._replace(beliefs=beliefs, window=_new_window(config))
            step.change_memory(self.tables)

    def start_from(self, trials: Any, totals: Any, pending: Any) -> None:
        """Take each arm's past from elsewhere. For a new policy that remembers everything."""
        arms, shared = self.tables.arms, self.tables.shared
        arms["preference"] = 1 / max(1, shared["live"][0])
        arms["n"], arms["total"], arms["pending"] = trials, totals, pending
        shared["t"] = shared["remembered"] = trials.sum()

    def grow(self, arms: int) -> None:
        beliefs = grown(Belief, self.tables.beliefs, arms) if self.config.is_auto else _NO_BELIEFS
        self.tables = self.tables._replace(arms=grown(Arm, self.tables.arms, arms), beliefs=beliefs)

    def set_live(self, live: Sequence[bool]) -> None:
        self.tables.arms["live"][: len(live)] = live
        self.tables.shared["live"] = sum(live)

    def reset(self, arm: int) -> None:
        _reset.run(self.tables, arm)

    def clear(self, arm: int) -> None:
        """Make the arm's row new, for another arm to use."""
        self.reset(arm)
        self.tables.arms[arm] = Arm.defaults

    def write_off_pending(self, arms: list[int] | None = None) -> None:
        """Expect no feedback for the pulls so far: those of these arms, or of all."""
        self.tables.arms["pending"][slice(None) if arms is None else arms] = 0

    def weights(self) -> list[float]:
        """As they were last planned."""
        return self.tables.arms["weight"].tolist()

    def indexes(self) -> list[float]:
        """As they were last ranked."""
        return self.tables.arms["index"].tolist()


def _new_window(config: PolicyConfig) -> Any:
    return table(WindowEntry, config.window) if config.window else _NO_WINDOW


#: For kernels, where there is no policy.
NO_POLICY = Recommender.new(PolicyConfig(), 0).tables._replace(shared=table(Shared, 0))
