"""Publishing allocations."""

from hashlib import sha256

from msgspec.structs import replace

from ...client.allocation import Allocation, Chooser
from .definition import Definition
from .records import Deleted, Output


class Allocations:
    __slots__ = ("_experiment", "_out", "_terms", "chooser", "version")

    def __init__(
        self, experiment: str, out: list[Output], version: int, latest: Allocation | None = None
    ) -> None:
        self.version = version  # of the latest allocation
        self.chooser = Chooser(latest) if latest else None  # a monitor has none
        self._experiment, self._out = experiment, out

    def follow(self, definition: Definition) -> None:
        own_salt = salt(self._experiment, definition)
        self._terms = (own_salt, definition.holdout, definition.reward_window)

    def publish(self, recommended: str, weights: dict[str, float], ts: float) -> None:
        """Unless nothing has changed."""
        new = Allocation(self._experiment, self.version + 1, recommended, weights, *self._terms, ts)
        last = self.chooser and self.chooser.allocation
        if not last or new != replace(last, version=new.version, ts=ts):
            self.version, self.chooser = new.version, Chooser(new)
            self._out.append(new)

    def withdraw(self) -> None:
        if self.chooser:
            self.chooser = None
            self._out.append(Deleted(self._experiment))


def salt(experiment: str, definition: Definition) -> str:
    return sha256(f"{definition.seed}\n{experiment}".encode()).hexdigest()[:16]
