"""Alarms that late rewards could still undo. A pipeline that is late is no change in an arm."""

import math
from collections.abc import Callable, Iterator

from msgspec import Struct

from ...monitoring.monitor import Change

# Shares of an alarm's evidence. They differ, so that an alarm does not go back and forth.
_UNDONE, _STANDS = 0.6, 0.8


class Review(Struct, array_like=True, gc=False):
    """An alarm, for as long as its trials can get rewards."""

    change: Change
    alert: int  # its number, or 0 while it is withheld
    until: float = math.inf  # by the confirmed time; the next `pass_time` sets it
    #: The time of the trial that has confirmed a fall, while that verdict waits for the rewards.
    confirmed_by: float = math.inf


class Reviews(list[Review]):
    """Those of one experiment. Without a window there are none."""

    __slots__ = ()

    def withhold(self, change: Change, evidence_left: Callable[[Change], float]) -> bool:
        """True if the change is undone already, and so is no alert for now."""
        if undone := evidence_left(change) < _UNDONE:
            self.append(Review(change, 0))
        return undone

    def defers(self, alert: int, verdict: str, trial_ts: float) -> bool:
        """Whether the verdict must wait. Rewards that are only late would confirm a fall, too."""
        for review in self:
            alarm = review.change.alarm
            if review.alert == alert and verdict == "refuted":
                self.remove(review)
            elif review.alert == alert and verdict == "confirmed" and alarm.after < alarm.before:
                review.until, review.confirmed_by = math.inf, trial_ts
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
        self, final_at: float, confirmed: float, latest_reward: float
    ) -> Iterator[tuple[int, float]]:
        """The trials so far are final at the time `final_at`. Yields each alert whose confirmation
        need wait no longer, with the time of its trial."""
        for review in self:
            review.until = min(review.until, final_at)
            is_due = review.confirmed_by <= latest_reward or review.until <= confirmed
            if is_due and review.confirmed_by < math.inf:
                yield review.alert, review.confirmed_by
                review.confirmed_by = math.inf
        self[:] = [review for review in self if review.until > confirmed]

    @property
    def next_deadline(self) -> float:
        return min((review.until for review in self), default=math.inf)
