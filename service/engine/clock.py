"""An experiment's event time, which one wild timestamp cannot move."""

import math

from msgspec import Struct

from .. import limits

_GRACE = 2.0  # idle seconds that close nothing: an event may be on its way


class Clock(Struct, gc=False):
    """A jump ahead is believed once the event's arrival time, or the next event, agrees."""

    now: float = -math.inf
    claimed: float = math.inf  # a jump that waits for the next event
    lead: float = -math.inf  # of event time over arrival time
    idle: float = 0.0  # seconds since the last event
    shift: float = 0.0  # added to timestamps, so that `now` never goes back
    behind_since: float | None = None

    def read(self, ts: float, arrival: float | None, tolerance: float) -> float:
        """Move on for an event, and return the time to file it under."""
        time = ts + self.shift
        expected = self.now if arrival is None else max(self.now, arrival + self.lead)
        if time >= self.claimed - tolerance:
            self.now = min(self.claimed, time)
            expected = max(expected, self.claimed)
        self.idle, self.claimed = 0.0, math.inf
        if time > expected + tolerance:
            self.claimed = time
            return time
        if time < self.now:
            self._recover(time)
        else:
            self.now, self.behind_since = time, None
            if arrival is not None:
                self.lead = time - arrival
        return self.now

    def _recover(self, time: float) -> None:
        """A run of wild timestamps can leave `now` far ahead. Once a minute of events all say
        so, go on from their time."""
        if self.now - time < limits.DAY:
            self.behind_since = None
        elif self.behind_since is None:
            self.behind_since = time
        elif time - self.behind_since > 60:
            self.shift += self.now - time
            self.lead, self.behind_since = -math.inf, None

    def after_idling(self, seconds: float, window: float) -> float:
        """How late it must be by now. After a whole window, whatever waits has waited enough."""
        self.idle += seconds
        return math.inf if self.idle - _GRACE >= window else self.now + self.idle - _GRACE
