"""An experiment's event time, which neither a wild timestamp nor a fast partition can rush."""

import math

from msgspec import Struct, field

from .. import limits

_GRACE = 2.0  # idle seconds that close nothing: an event may be on its way
_QUIET = 30.0  # idle seconds after which a source has surely nothing under way
_FAST_CLOCKS, _RISE = 3, 300.0  # so many leads in a row, so far apart, may still be fast clocks


class SkewGuard(Struct, gc=False):
    """While an experiment's events are those of today, none comes from the future: its sender's
    clock is fast. Only a simulation, whose lead keeps growing, leaves the present."""

    lead: float = -math.inf  # of event time over arrival time, in the events that are believed
    top_lead: float = 0.0  # in the current run of those that are not
    rises: int = 0  # of `top_lead`

    def correct(self, ts: float, arrival: float, tolerance: float) -> float:
        lead = ts - arrival
        if lead <= tolerance and lead >= -tolerance:
            self.lead, self.rises = lead, 0
            return ts
        if lead > max(0.0, self.lead) + tolerance and -limits.DAY < self.lead <= tolerance:
            if not self.rises or lead > self.top_lead + _RISE:
                self.top_lead, self.rises = lead, self.rises + 1
            if self.rises <= _FAST_CLOCKS:
                return arrival + self.lead
        self.lead, self.rises = max(self.lead, lead), 0
        return ts


class SourceTime(Struct, gc=False):
    """One source's time. A jump is believed once the arrival time, or the next event, agrees."""

    now: float = -math.inf
    claimed: float = math.inf  # a jump that waits for the next event
    claimed_entry: int = -1  # the log entry that was filed under it
    lead: float = -math.inf  # of event time over arrival time
    idle: float = 0.0  # seconds since the last event
    shift: float = 0.0  # added to timestamps, so that `now` never goes back
    behind_since: float | None = None

    def read(self, ts: float, arrival: float | None, tolerance: float) -> float:
        """Move on for an event, and return the time to file it under."""
        time, expected = ts + self.shift, self.now
        if arrival is not None and arrival + self.lead > expected:
            expected = arrival + self.lead
        if time >= self.claimed - tolerance:
            self.now = max(self.now, min(self.claimed, time))
            expected = max(expected, self.claimed)
        self.idle, self.claimed = 0.0, math.inf
        if time > expected + tolerance:
            self.claimed = time
            return time
        if time < self.now:
            self._recover(time, arrival, tolerance)
        else:
            self.now, self.behind_since = time, None
            if arrival is not None:
                self.lead = time - arrival
        return self.now

    def _recover(self, time: float, arrival: float | None, tolerance: float) -> None:
        """A run of wild timestamps can leave `now` far ahead. Once a minute of events all say
        so, go on from their time."""
        present = math.inf if arrival is None else arrival + self.shift + tolerance
        if self.now - time < limits.DAY and not time <= present < self.now:
            self.behind_since = None
        elif self.behind_since is None:
            self.behind_since = time
        elif time - self.behind_since > 60:
            self.shift += self.now - time
            self.lead, self.behind_since = -math.inf, None


class EventTime(Struct, gc=False):
    """Kafka keeps no order between partitions. So where an experiment's events come through
    several, each has a clock, and windows close by the slowest."""

    by_source: dict[int, SourceTime] = field(default_factory=dict)
    skew_guard: SkewGuard = field(default_factory=SkewGuard)

    def expect(self, sources: list[int]) -> None:
        for source in sources:
            self.by_source.setdefault(source, SourceTime()).idle = 0.0

    def watermark(self) -> float:
        return min([clock.now for clock in self.by_source.values()])

    def pass_idle(self, seconds: float) -> list[SourceTime]:
        """Returns the sources that have been quiet for long enough to be taken along."""
        clocks = self.by_source
        for clock in clocks.values():
            clock.idle += seconds
        latest = min(clocks.values(), key=lambda clock: clock.idle)
        quiet = [clock for clock in clocks.values() if clock.idle > latest.idle + _QUIET]
        for clock in quiet:
            clock.now, clock.claimed = max(clock.now, latest.now), math.inf
        self.by_source = {s: c for s, c in clocks.items() if c.idle < latest.idle + limits.DAY}
        return quiet

    def idle_watermark(self, window: float) -> float:
        """How late it must be by now. After an idle window, whatever waits has waited enough."""
        idle = min(clock.idle for clock in self.by_source.values()) - _GRACE
        time = math.inf if idle >= window else self.watermark() + idle
        return time // 1 if math.isfinite(time) else time
