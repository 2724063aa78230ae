"""What goes into the engine, and what comes out."""

from bisect import bisect_left
from collections.abc import Iterator
from itertools import accumulate
from typing import Literal

from msgspec import Struct

from ...client.allocation import Allocation, Choice
from ..refusals import RAW_BYTES, Cause, Refusal, Source

TICK_SECONDS = 1.0

Kind = Literal["level", "spread", "silence", "guardrail", "imbalance"]


class Batch(Struct, tag=0, array_like=True, gc=False):
    """Raw events from one place."""

    values: list[bytes]
    arrivals: list[float] | None  # epoch seconds; a file has none
    positions: list[int]
    counted_as: str = "line"  # what a position is
    origin: Source = {}
    read_after: float = 0.0  # the `until` of the latest tick: no event truly arrived before it

    @property
    def partition(self) -> int:
        return int(self.origin.get("partition", 0))

    def source(self, index: int) -> Source:
        return {**self.origin, self.counted_as: self.positions[index]}

    def select(self, indexes: list[int], size: int) -> Iterator[Batch]:
        """The events at `indexes`, in batches that stop once they hold about `size` bytes."""
        values, positions = [self.values[i] for i in indexes], [self.positions[i] for i in indexes]
        arrivals = self.arrivals and [self.arrivals[i] for i in indexes]
        start, held = 0, [0, *accumulate([len(value) + 24 for value in values])]
        while start < len(values):
            part = slice(start, start := bisect_left(held, held[start] + size))
            times = arrivals and arrivals[part]
            yield Batch(values[part], times, positions[part], self.counted_as, self.origin)


class Cursor:
    """The event that the engine is reading."""

    __slots__ = ("batch", "index", "partition", "read_after")

    def move_to(self, batch: Batch) -> None:
        self.batch, self.index, self.partition = batch, 0, batch.partition
        self.read_after = batch.read_after

    def event(self) -> tuple[Source, bytes]:
        return self.batch.source(self.index), self.batch.values[self.index]


class Tick(Struct, tag=1, array_like=True):
    """The driver has read all that arrived before this time, and nothing older is on its way."""

    until: float


class Resume(Struct, tag=2, array_like=True):
    """The driver has started again. The time between is not idle time: senders may have been
    turned away."""

    stopped: float  # the last time that it is known to have run
    now: float


Step = Batch | Tick | Resume


class Alert(Struct, tag="alert", frozen=True, omit_defaults=True):
    """A change in the level or the spread of an arm's rewards, or its silence; or that of all. Or
    an arm of a test that breaks a guardrail, or is out of balance."""

    experiment: str
    id: str
    kind: Kind
    arm: str | None
    scope: Literal["arm", "all"]
    direction: Literal["up", "down"]
    before: float
    after: float
    ts: float
    change_ts: float
    delay_samples: int
    statistic: float
    threshold: float
    reset: list[str]  # the arms whose memory was cut
    metric: str | None = None  # only a guardrail's alert has it


class Verdict(Struct, tag="verdict", frozen=True):
    """What fresh trials say of an alert: `confirmed`, `refuted` or `unknown`."""

    experiment: str
    alert: str
    verdict: str
    ts: float


class Resolved(Struct, tag="resolved", frozen=True):
    """The end of an alert's incident. If it is `accepted`, the new state now counts as normal."""

    experiment: str
    alert: str
    how: Literal["recovered", "accepted", "refuted"]
    ts: float


class Outcome(Struct, tag="outcome", frozen=True, gc=False):
    """A closed trial. A later record with the same `number` takes its place."""

    experiment: str
    sequence: int  # counts the experiment's records from 0
    number: int
    id: str | None
    unit: str | None
    arm: str
    propensity: float | None
    holdout: bool
    ts: float
    served: bool  # whether it is a choice or an exposure
    trials: float  # 0 where it has only further metrics
    reward: float
    metrics: dict[str, float]
    compared: bool  # whether the results count it
    split: int | None  # tells one split from the next; null under moving weights


class Reject(Struct, tag="reject", frozen=True):
    """An event that was not taken."""

    reason: str
    cause: Cause
    source: Source
    raw: str

    @property
    def is_immediate(self) -> bool:
        """Whether it refuses the event that was being read, and not an earlier one or none."""
        return bool(self.source) and self.cause not in ("unmatched", "clicks_only")

    @classmethod
    def of(cls, refusal: Refusal, source: Source, raw: bytes) -> Reject:
        return cls(
            refusal.reason[:1024], refusal.cause, source, raw[:RAW_BYTES].decode(errors="replace")
        )


class Receipt(Struct, frozen=True):
    """For drivers: what became of an operating event that had a token."""

    request: str
    cause: Cause | None = None  # of its reject
    reason: str = ""


class Deleted(Struct, frozen=True):
    """For drivers: the experiment's allocation is gone."""

    experiment: str


class Misrouted(Struct, frozen=True):
    """For drivers: the batch's events at `indexes` belong to another engine."""

    experiment: str
    indexes: list[int]


Published = Choice | Allocation | Alert | Verdict | Resolved | Outcome | Reject
Output = Published | Deleted | Misrouted


def is_alert(record: Output) -> bool:
    """Whether the record goes with the alerts."""
    return isinstance(record, Alert | Verdict | Resolved)
