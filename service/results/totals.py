"""Each arm's lifetime trials and reward."""

from typing import Any

from ...kernels import storage
from ...kernels.jit import inlined
from ...kernels.storage import StoredTable
from ...kernels.tables import Record, Table, grown, table


class Total(Record):
    trials: float
    reward: float


@inlined
def add(totals: Table[Total], arm: int, reward: float, trials: float) -> None:
    totals[arm].trials += trials
    totals[arm].reward += reward


class Totals:
    __slots__ = ("table",)

    def __init__(self, stored: StoredTable | None = None) -> None:
        self.table = storage.load(Total, stored) if stored else table(Total, 0)

    def __len__(self) -> int:
        return len(self.table)

    def store(self) -> StoredTable:
        return storage.store(self.table)

    def grow(self, arms: int) -> None:
        self.table = grown(Total, self.table, arms)

    def clear(self, arm: int) -> None:
        self.table[arm] = Total.defaults

    @property
    def trials(self) -> Any:
        return self.table["trials"]

    @property
    def rewards(self) -> Any:
        return self.table["reward"]
