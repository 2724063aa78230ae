"""Publishing allocations."""

from collections.abc import Iterator
from contextlib import contextmanager
from hashlib import sha256

from msgspec import Struct
from msgspec.structs import replace

from ...client.allocation import Allocation, Chooser
from .definition import Definition
from .ramps import reslice
from .records import Deleted, Output

# A `configure` or `reset` of a few bytes gives an allocation of all arms. Once those in a row have
# published this many weights, the latest waits for the next tick.
_BURST_WEIGHTS = 5000


class Burst(Struct, gc=False):
    weights: int = 0  # that `configure` and `reset` have published lately
    is_holding: bool = False  # whether the latest allocation has yet to be published


class Allocations:
    __slots__ = (
        "_experiment",
        "_has_split",
        "_is_rationed",
        "_out",
        "_terms",
        "burst",
        "chooser",
        "version",
    )

    def __init__(
        self, experiment: str, out: list[Output], version: int, latest: Allocation | None = None
    ) -> None:
        self.version = version  # of the latest allocation
        self.chooser = Chooser(latest) if latest else None  # a monitor has none
        self.burst, self._is_rationed = Burst(), False
        self._experiment, self._out = experiment, out

    def follow(self, definition: Definition) -> None:
        own_salt = salt(self._experiment, definition)
        self._terms = (own_salt, definition.holdout, definition.reward_window)
        self._has_split = definition.split is not None

    @property
    def latest(self) -> Allocation | None:
        return self.chooser and self.chooser.allocation

    @contextmanager
    def rationed(self) -> Iterator[None]:
        """Allocations made in this block apply to choices at once, but may be held back."""
        self._is_rationed = True
        try:
            yield
        finally:
            self._is_rationed = False

    def publish(
        self, recommended: str, weights: dict[str, float], ranking: list[str] | None, ts: float
    ) -> None:
        """Unless nothing has changed."""
        name, version = self._experiment, self.version + 1
        last, burst, ramp = self.latest, self.burst, None
        if self._has_split and last and last.salt == self._terms[0]:
            ramp = reslice(last.ramp, last.weights, weights)
        new = Allocation(name, version, recommended, weights, *self._terms, ts, ranking, ramp)
        if last and new == replace(last, version=new.version, ts=ts):
            return
        self.version, self.chooser = new.version, Chooser(new)
        burst.is_holding = self._is_rationed and burst.weights >= _BURST_WEIGHTS
        if not burst.is_holding:
            self._out.append(new)
            # Ordinary traffic ends a burst too, since a file has no ticks.
            change = len(weights) if self._is_rationed else -len(weights)
            burst.weights = max(0, burst.weights + change)

    def end_burst(self) -> None:
        if self.burst.is_holding and self.chooser:
            self._out.append(self.chooser.allocation)
        self.burst = Burst()

    def withdraw(self) -> None:
        if self.chooser:
            self.chooser, self.burst.is_holding = None, False
            self._out.append(Deleted(self._experiment))


def salt(experiment: str, definition: Definition) -> str:
    return sha256(f"{definition.seed}\n{experiment}".encode()).hexdigest()[:16]
