"""Alarms that late rewards could still undo. A pipeline that is late is no change in an arm."""

import math
from collections.abc import Callable, Iterator
from typing import Any

from msgspec import Struct

from ...monitoring.monitor import Change

# Shares of an alarm's evidence. They differ, so that an alarm does not go back and forth.
_UNDONE, _STANDS = 0.6, 0.8


class Review(Struct, array_like=True, gc=False):
    """An alarm, for as long as its trials can get rewards."""

    change: Change
    alert: int  # its number, or 0 while it is withheld
    until: float = math.inf  # by the expiry time; the next `pass_time` sets it
    confirmed_at: float | None = None  # the time of a confirmation that is not yet published
    overdue_at: float = math.inf  # it waits until then at most; set like `until`


class Reviews(list[Review]):
    """Those of one experiment. Without a window there are none."""

    __slots__ = ()

    def withhold(self, change: Change, evidence_left: Callable[[Change], float]) -> bool:
        """True if the change is undone already, and so is no alert for now."""
        if undone := evidence_left(change) < _UNDONE:
            self.append(Review(change, 0))
        return undone

    def defers(self, alert: int, verdict: str, ts: float) -> bool:
        """Whether the verdict must wait. Rewards that are only late would confirm a fall, too."""
        for review in self:
            alarm = review.change.alarm
            if review.alert == alert and verdict == "refuted":
                self.remove(review)
            elif review.alert == alert and verdict == "confirmed" and alarm.after < alarm.before:
                review.until, review.overdue_at, review.confirmed_at = math.inf, math.inf, ts
                return True
        return False

    def take_overturned(
        self, stream: int, evidence_left: Callable[[Change], float]
    ) -> list[Review]:
        """After a late reward: the alerts that are undone, and the withheld ones that stand."""
        overturned = []
        for review in self:
            if review.change.stream == stream:
                left = evidence_left(review.change)
                if left < _UNDONE if review.alert else left >= _STANDS:
                    overturned.append(review)
        for review in overturned:
            self.remove(review)
        return overturned

    def pass_time(
        self, overdue_at: float, final_at: float, now: float, rewarded_at: Any
    ) -> Iterator[tuple[int, float]]:
        """The rewards that the monitor has missed so far are overdue at the first time, and can
        come no more at the second. `now` is the expiry time, and `rewarded_at` is by arm. Yields
        each confirmation that need wait no longer, as its alert and its time."""
        for review in self:
            review.until, change = min(review.until, final_at), review.change
            if review.confirmed_at is None:
                continue
            # While no arm gets rewards, the whole feed may have stalled.
            if rewarded_at.max() > change.ts:
                review.overdue_at = min(review.overdue_at, overdue_at)
            if (
                rewarded_at[change.stream] > change.ts
                or min(review.until, review.overdue_at) <= now
            ):
                yield review.alert, review.confirmed_at
                review.confirmed_at, review.overdue_at = None, math.inf
        self[:] = [review for review in self if review.until > now]

    def end(self, stream: int | None) -> list[int]:
        """Drop one stream's, or all. Returns the alerts whose confirmation was still waiting."""
        ended = [review for review in self if stream in (None, review.change.stream)]
        self[:] = [review for review in self if review not in ended]
        return [review.alert for review in ended if review.confirmed_at is not None]

    @property
    def are_confirming(self) -> bool:
        return bool(self) and any(review.confirmed_at is not None for review in self)

    @property
    def next_deadline(self) -> float:
        return min((min(review.until, review.overdue_at) for review in self), default=math.inf)
