"""An experiment's watermark: the event time up to which its windows close.

It follows the slowest partition, and waits for the rewards to catch up. Once the driver has shown
that nothing is on its way, it runs on with the clock. docs/events.md gives the whole rule.

A watermark that is wrong costs only timeliness, since a reward still counts after its window has
closed. What cannot be undone, such as forgetting an id, goes by the `confirmed` time instead.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct, field

_IN_FLIGHT = 2.0  # seconds by which an event may always be delayed
_PATIENCE = 4.0  # seconds for which the rest of a burst is waited for
_LONGEST_REWARD_PAUSE = 20.0  # seconds for which the next of some delayed rewards is waited for
_CLOCK_ERROR = 60.0  # seconds by which a sender's clock may be off
_LONG_RUN = 100  # events that must agree on a leap that would put open windows past the limit


class Timing(NamedTuple):
    """What a definition says of time, in seconds."""

    window: float  # 0 if there is none
    lateness: float
    step: float  # an event may be this far ahead, and is no leap
    patience: float

    @staticmethod
    @lru_cache(maxsize=256)  # so that experiments share them
    def of(window: float, lateness: float) -> "Timing":
        span = window or math.inf
        return Timing(window, lateness, min(60.0, span / 10), min(_PATIENCE, span))


class Sighting(Struct, array_like=True, gc=False):
    """An event time, and when it was seen."""

    time: float
    arrival: float


class Leap(Struct, array_like=True, gc=False):
    """A run of events that are far ahead of all others, and not yet believed."""

    events: int
    last: float  # the time of its last event
    agreed: float  # the earlier of its last two times
    arrival: float  # of its last event


#: Called when a leap is believed, with the number of its events and the time that they agree on.
OnLeap = Callable[[int, float], None]


class Watermark(Struct, gc=False):
    """Times are event time. Arrivals and `until` are the driver's clock, which a file lacks."""

    reached: float = -math.inf  # the whole second that all partitions had reached when last asked
    partitions: dict[int, float] = field(default_factory=dict)  # the latest time in each
    latest: float = -math.inf
    latest_arrival: float | None = None
    leap: Leap | None = None
    #: No event before this time is on its way to the engine.
    confirmed: float = -math.inf
    unconfirmed: Sighting | None = None  # the next time to confirm
    offset: float = -math.inf  # event time minus the clock, once a time is confirmed
    ticked: float = 0.0  # the last `until`
    latest_reward: float = -math.inf
    rewards_reached: float = -math.inf  # the whole second up to which no reward is waited for
    rewards_expected_until: float = 0.0

    def read(
        self, partition: int, ts: float, arrival: float | None, timing: Timing, on_leap: OnLeap
    ) -> float:
        """Take an event. Returns its time, or the experiment's if it is old, future or wild."""
        time, expected, lowest = ts, self.latest, self.confirmed
        if arrival is not None:
            if self.latest_arrival is not None and arrival > self.latest_arrival:
                expected += arrival - self.latest_arrival
            if ts > arrival + _CLOCK_ERROR and -math.inf < expected < arrival:
                time = expected
            elif ts > arrival - _CLOCK_ERROR:  # its arrival bears it out
                time = expected = ts if ts < arrival else arrival
            if arrival + self.offset > lowest:
                lowest = arrival + self.offset
        if time > expected + timing.step:
            time = self._read_leap(time, arrival, timing, on_leap)
        else:
            self.leap = None
            if time >= self.latest:
                self._move_to(time, arrival)
        own = self.partitions.get(partition, self.reached)
        own = self.partitions[partition] = time if time > own else own
        return own if own > lowest else lowest

    def _read_leap(
        self, time: float, arrival: float | None, timing: Timing, on_leap: OnLeap
    ) -> float:
        """Returns the time that is believed."""
        run = self.leap or Leap(0, time, time, 0.0)
        self.leap = leap = Leap(run.events + 1, time, min(run.last, time), arrival or 0.0)
        is_long = timing.lateness < leap.agreed - self.latest < math.inf
        if leap.events >= (_LONG_RUN if is_long else 2):
            self._believe(leap, arrival, on_leap)
            if time <= leap.agreed + timing.step:
                self.latest = time
            else:  # this event has leapt further
                self.leap = Leap(1, time, time, leap.arrival)
        return self.latest

    def _believe(self, leap: Leap, arrival: float | None, on_leap: OnLeap) -> None:
        self.leap = None
        self._move_to(leap.agreed, arrival)
        on_leap(leap.events, leap.agreed)

    def _move_to(self, time: float, arrival: float | None) -> None:
        self.latest, self.latest_arrival = time, arrival
        if arrival is None:  # in a file, nothing is on its way
            self.confirmed = time
        elif self.unconfirmed is None:
            self.unconfirmed = Sighting(time, arrival)

    def note_reward(self, ts: float, now: float, arrival: float | None) -> bool:
        """After `read`, which returned `now`. True if the watermark has waited for this reward."""
        if (time := min(ts, now)) <= self.latest_reward:
            return False
        self.latest_reward, before = time, self.rewards_reached
        if arrival is not None:  # where even the newest reward is delayed, so may the next be
            self.rewards_expected_until = arrival + min(now - time, _LONGEST_REWARD_PAUSE)
        self.rewards_reached = max(before, time // 1)
        return before < min(self.rewards_reached, self.reached)

    def advance(self) -> bool:
        """Windows close once in each second of event time. True if a new one has begun."""
        time = max(self.confirmed, min(self.partitions.values(), default=-math.inf))
        if is_new := time >= self.reached + 1 and time > -math.inf:
            self.reached = time // 1
        return is_new

    def time(self, timing: Timing) -> float:
        """The watermark itself."""
        return min(self.reached, max(self.rewards_reached, self.reached - timing.lateness))

    def tick(self, until: float, timing: Timing, on_leap: OnLeap) -> None:
        """All that arrived before `until` has been read."""
        self.ticked = until
        if (leap := self._leap_to_believe()) and until >= leap.arrival + timing.patience:
            self._believe(leap, leap.arrival, on_leap)
        while (seen := self.unconfirmed) and until >= seen.arrival + timing.patience:
            self.confirmed = max(self.confirmed, seen.time)
            self.offset = max(self.offset, seen.time - seen.arrival)
            self.unconfirmed = self._latest_sighting() if self.latest > seen.time else None
        self.confirmed = max(self.confirmed, until + self.offset - _IN_FLIGHT)
        if until >= self.rewards_expected_until and self.confirmed > self.rewards_reached:
            self.rewards_reached = self.confirmed // 1
        self.advance()

    def next_tick(self, wanted: float, timing: Timing) -> float:
        """The `until` at which it passes the time `wanted`, or has something to confirm."""
        passes = wanted // 1 + 1 if math.isfinite(wanted) else math.inf
        waiting = filter(None, (self.unconfirmed, self._leap_to_believe()))
        confirmations = (each.arrival + timing.patience for each in waiting)
        return min([passes - self.offset + _IN_FLIGHT, *confirmations])

    def resume(self, stopped: float, now: float) -> None:
        """The time for which the driver was away is not idle time."""
        away = max(0.0, now - max(stopped, self.ticked, self.latest_arrival or 0.0))
        self.offset, self.ticked = self.offset - away, now
        if self.latest_arrival is not None:
            self.latest_arrival += away
        if self.unconfirmed:
            self.unconfirmed = self._latest_sighting()
        if self.leap:
            self.leap.arrival = now

    def _leap_to_believe(self) -> Leap | None:
        """The leap that silence would bear out: two events agree on it, or none disagrees."""
        leap = self.leap
        return leap if leap and (leap.events > 1 or self.latest == -math.inf) else None

    def _latest_sighting(self) -> Sighting:
        return Sighting(self.latest, self.latest_arrival or 0.0)
