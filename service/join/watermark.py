"""An experiment's watermark: the event time up to which its windows close.

It follows the slowest partition, and waits for the rewards to catch up. Once the driver has shown
that nothing is on its way, it runs on with the clock. docs/events.md gives the whole rule.

A watermark that is wrong costs only timeliness, since a reward still counts after its window has
closed. What cannot be undone, such as forgetting an id, goes by `expiry_time` instead.
"""

import math
from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

from msgspec import Struct, field

from .. import limits

_IN_FLIGHT = 2.0  # seconds by which an event may always be delayed
_PATIENCE = 4.0  # seconds for which the rest of a burst is waited for
_LONGEST_REWARD_PAUSE = 20.0  # seconds for which the next of some delayed rewards is waited for
CLOCK_ERROR = 60.0  # seconds by which a sender's clock may be off
_LONG_RUN = 100  # events that must agree on a leap that would put open windows past the limit


class Timing(NamedTuple):
    """What a definition says of time, in seconds."""

    window: float  # 0 if there is none
    lateness: float
    memory: float  # of an id
    step: float  # an event may be this far ahead, and is no leap
    patience: float

    @staticmethod
    @lru_cache(maxsize=256)  # so that experiments share them
    def of(window: float, lateness: float) -> Timing:
        span = window or math.inf
        memory = window + max(window, lateness, limits.ID_MEMORY)
        return Timing(window, lateness, memory, min(60.0, span / 10), min(_PATIENCE, span))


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
    heard: dict[int, float] = field(default_factory=dict)  # the arrival of each one's last event
    latest: float = -math.inf
    latest_arrival: float | None = None
    leap: Leap | None = None
    #: No event before this time is on its way to the engine.
    settled: float = -math.inf
    unsettled: Sighting | None = None  # the next time to settle
    offset: float = -math.inf  # event time minus the clock, once a time is settled
    #: After a jump to the present, what came before it goes on ageing by the clock alone.
    before_jump: Sighting | None = None
    ticked: float = 0.0  # the last `until`
    choice_delay: float = 0.0  # of the last choice; a reward that is as late holds nothing up
    latest_reward: float = -math.inf
    rewards_reached: float = -math.inf  # the whole second up to which no reward is waited for
    rewards_expected_until: float = 0.0

    def read(
        self, partition: int, ts: float, arrival: float | None, timing: Timing, on_leap: OnLeap
    ) -> float:
        """Take an event. Returns its time, or the experiment's if it is old, future or wild."""
        time, expected, lowest = ts, self.latest, self.settled
        if arrival is not None:
            if self.latest_arrival is not None and arrival > self.latest_arrival:
                expected += arrival - self.latest_arrival
            if arrival + self.offset > lowest:
                lowest = arrival + self.offset
            if ts > arrival + CLOCK_ERROR and -math.inf < expected < arrival:
                time = expected
            elif ts > arrival - CLOCK_ERROR:  # its arrival bears it out
                time = ts if ts < arrival else arrival
                if time > expected + CLOCK_ERROR:
                    self._note_jump(max(expected, lowest), arrival)
                expected = time
            self.heard[partition] = arrival
        if time > expected + timing.step:
            time = self._read_leap(time, arrival, timing, on_leap)
        else:
            self.leap = None
            if time >= self.latest:
                self._move_to(time, arrival)
        own = self.partitions.get(partition, self.reached)
        own = self.partitions[partition] = time if time > own else own
        return own if own > lowest else lowest

    def _note_jump(self, old_time: float, arrival: float) -> None:
        if -math.inf < old_time < arrival - CLOCK_ERROR and not self.before_jump:
            self.before_jump = Sighting(old_time, arrival)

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
            self.settled = time
        elif self.unsettled is None:
            self.unsettled = Sighting(time, arrival)

    def note_reward(self, ts: float, now: float, arrival: float | None) -> bool:
        """After `read`, which returned `now`. True if the watermark has waited for this reward."""
        if (time := min(ts + max(0.0, self.choice_delay), now)) <= self.latest_reward:
            return False
        self.latest_reward, before = time, self.rewards_reached
        if arrival is not None:  # where even the newest is delayed, so may the next be
            self.rewards_expected_until = arrival + min(now - time, _LONGEST_REWARD_PAUSE)
        self.rewards_reached = max(before, time // 1)
        return before < min(self.rewards_reached, self.reached)

    def advance(self) -> bool:
        """Windows close once in each second of event time. True if a new one has begun."""
        time = max(self.settled, min(self.partitions.values(), default=-math.inf))
        if is_new := time >= self.reached + 1 and time > -math.inf:
            self.reached = time // 1
        return is_new

    def time(self, timing: Timing) -> float:
        """The watermark itself."""
        return min(self.reached, max(self.rewards_reached, self.reached - timing.lateness))

    @property
    def is_live(self) -> bool:
        """Whether the events are about as old as their arrival says."""
        return self.offset > -CLOCK_ERROR

    @property
    def present(self) -> float:
        """The event time that waits for no rewards. A pause in old events does not move it."""
        return max(0.0, self.reached if self.is_live else min(self.reached, self.latest)) // 1

    @property
    def expiry_time(self) -> float:
        """The time by which the allowed lateness runs out, and ids are forgotten."""
        if before := self.before_jump:
            return min(self.settled, before.time + self.ticked - before.arrival)
        return self.settled

    def tick(self, until: float, timing: Timing, on_leap: OnLeap) -> None:
        """All that arrived before `until` has been read."""
        self.ticked = until
        if (leap := self._leap_to_believe()) and until >= leap.arrival + timing.patience:
            self._believe(leap, leap.arrival, on_leap)
        self._settle(until - timing.patience, until < self.rewards_expected_until)
        if self.before_jump and until > self.before_jump.arrival + timing.memory + _IN_FLIGHT:
            self.before_jump = None
        self.settled = max(self.settled, until + self.offset - _IN_FLIGHT)
        if until >= self.rewards_expected_until and self.settled > self.rewards_reached:
            self.rewards_reached = self.settled // 1
        self.advance()

    def _settle(self, arrived_by: float, expects_rewards: bool) -> None:
        """Settle what had arrived by then, as far as all that are still sending have come."""
        sending = [self.partitions[p] for p, arrival in self.heard.items() if arrival > arrived_by]
        slowest = min([self.latest_reward if expects_rewards else math.inf, *sending])
        while (seen := self.unsettled) and seen.arrival <= arrived_by:
            self.settled = max(self.settled, time := min(seen.time, slowest))
            self.offset = max(self.offset, time - seen.arrival)
            self.unsettled = self._latest_sighting() if self.latest > time else None
            if time < seen.time:
                break

    def next_tick(self, closes_at: float, expires_at: float, timing: Timing) -> float:
        """The `until` at which one of these times has passed, or something can be settled."""
        ticks = [_second_after(closes_at) - self.offset + _IN_FLIGHT]
        expires = _second_after(expires_at) - self.offset + _IN_FLIGHT
        if before := self.before_jump:
            ticks.append(before.arrival + timing.memory + _IN_FLIGHT + 1)
            expires = max(expires, _second_after(expires_at) - before.time + before.arrival)
        waiting = filter(None, (self.unsettled, self._leap_to_believe()))
        return min(expires, *ticks, *(each.arrival + timing.patience for each in waiting))

    def resume(self, stopped: float, now: float) -> None:
        """The time for which the driver was away is not idle time."""
        away = max(0.0, now - max(stopped, self.ticked, self.latest_arrival or 0.0))
        self.offset, self.ticked = self.offset - away, now
        if self.latest_arrival is not None:
            self.latest_arrival += away
        if self.unsettled:
            self.unsettled = self._latest_sighting()
        if self.before_jump:
            self.before_jump.arrival += away
        if self.leap:
            self.leap.arrival = now

    def _leap_to_believe(self) -> Leap | None:
        """The leap that silence would bear out: two events agree on it, or none disagrees."""
        leap = self.leap
        return leap if leap and (leap.events > 1 or self.latest == -math.inf) else None

    def _latest_sighting(self) -> Sighting:
        return Sighting(self.latest, self.latest_arrival or 0.0)


def _second_after(time: float) -> float:
    return time // 1 + 1 if math.isfinite(time) else math.inf
