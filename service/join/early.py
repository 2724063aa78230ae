"""Rewards that have come before their choices or exposures, and wait for them."""

from collections import OrderedDict
from collections.abc import Iterator

from msgspec import Struct

from .. import limits
from ..refusals import RAW_BYTES, Source

_MOST_WITH_TEXT = limits.WAITING // 20


class EarlyReward(Struct, array_like=True, gc=False):
    id_hash: int  # of its choice, or of its unit
    ts: float
    arrival: float
    reward: float
    source: Source  # this and `raw` are for its reject
    raw: bytes
    by_unit: bool = False
    metric: str | None = None  # a further one
    own_id: int = 0  # a hash


class EarlyRewards:
    """Each has an entry in the id log, whose number gives its order and its place in storage."""

    __slots__ = ("by_choice", "by_number")

    def __init__(self) -> None:
        self.by_number = OrderedDict[int, EarlyReward]()
        self.by_choice: dict[int, list[int]] = {}

    def add(self, number: int, early: EarlyReward) -> None:
        early.raw = early.raw[:RAW_BYTES] if len(self.by_number) < _MOST_WITH_TEXT else b""
        self.by_number[number] = early
        self.by_choice.setdefault(early.id_hash, []).append(number)

    def is_repeat(self, early: EarlyReward) -> bool:
        """Whether the choice's last reward is as large, and as sure to lie in its window."""
        if not (numbers := self.by_choice.get(early.id_hash)):
            return False
        last = self.by_number[numbers[-1]]
        is_main = not (early.by_unit or early.metric or last.metric)
        return is_main and last.reward >= early.reward and last.ts <= early.ts

    def take(self, id_hash: int) -> list[EarlyReward]:
        return [self.by_number.pop(number) for number in self.by_choice.pop(id_hash, ())]

    def take_before(self, number: int) -> Iterator[EarlyReward]:
        while self.by_number and next(iter(self.by_number)) < number:
            _, early = self.by_number.popitem(last=False)
            numbers = self.by_choice[early.id_hash]
            del numbers[0]
            if not numbers:
                del self.by_choice[early.id_hash]
            yield early
