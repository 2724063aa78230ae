"""The rules of each event: what is refused, what counts once, and what waits in a window."""

import math
from typing import Any

import numpy as np
from msgspec.structs import replace

from ...client.allocation import NoEligibleArm
from ...kernels.jit import Direct
from .. import limits
from ..join import windows
from ..join.join import Join, hash_id
from ..refusals import Refusal
from . import counting
from .definition import Definition
from .events import Choose, Exposure, Name, Reset, Reward, Truth, check_name
from .learner import Learner
from .records import Cursor, Output, Reject

_DECLARE = "add it to `arms` in the config file, or in a `configure` event"

_count, _count_served = Direct(counting.count), Direct(counting.count_served)
_count_closed = Direct(counting.count_closed)


class Experiment:
    """Passes events through the join to the learner.

    A refused event changes nothing, except that a late reward still moves event time on.
    """

    __slots__ = ("_cursor", "_out", "high", "join", "learner", "low", "tolerance", "window")

    def __init__(self, learner: Learner, out: list[Output], cursor: Cursor) -> None:
        self.learner = learner
        self.join: Join | None = None  # made for the first id
        self._out, self._cursor = out, cursor
        self._read(learner.definition)

    def define(self, definition: Definition, ts: float) -> None:
        learner = self.learner
        if self.join and bool(definition.reward_window) != bool(self.window):
            self._close_windows(math.inf)
            if learner.policy:
                learner.policy.write_off_pending()
        learner.conclude()
        self._read(definition)
        learner.define(definition, ts, self.waiting_choices())
        self._fit_join()

    def _read(self, definition: Definition) -> None:
        self.low, self.high = definition.algorithms.accepted
        self.window = definition.reward_window or 0.0
        self.tolerance = min(60.0, self.window / 10 or 60.0)

    def reward(self, event: Reward, ts: float, arrival: float | None) -> None:
        reward, trials = event.reward, event.trials
        if trials != 1.0 or reward < self.low or reward > self.high:
            self._check_range(event)
        if self.window:
            self._join_reward(event, ts, arrival)
            return
        learner = self.learner
        arm = learner.arms.slots.get(event.arm)  # pyright: ignore[reportArgumentType]
        if arm is None:
            if event.arm is None:
                raise self._wrong_form(event)
            arm = self._slot(event.arm)
        holdout = event.holdout is True
        if event.id is not None:
            join, time = self._advance_join(ts, arrival)
            seen = join.note_seen(event.id, time)
            if seen == windows.REPEAT:
                learner.counts.add("repeats")
                return
            holdout |= seen == windows.HELD_OUT
        if actions := _count.run(learner.parts, arm, reward, trials, ts, holdout, True):
            self._act(actions, arm, ts)

    def choose(self, event: Choose, ts: float, arrival: float | None) -> None:
        learner, allocations = self.learner, self.learner.allocations
        if not (chooser := allocations.chooser):
            raise Refusal("wrong_form", f"{learner.name!r} is a monitor, which makes no choices")
        id, unit = event.id, event.unit
        try:
            choice = chooser.draw(id, unit, event.eligible, ts)
        except NoEligibleArm as error:
            raise Refusal("unknown_arm", f"{error}; {_DECLARE}") from None
        join, time = self._advance_join(ts, arrival)
        if (newer := allocations.chooser) and newer is not chooser:  # windows have just closed
            choice = newer.draw(id, unit, event.eligible, ts)
        arm = learner.arms.slots[choice.arm]
        actions = self._serve(
            join, id, time, arm, choice.propensity, choice.version, choice.holdout
        )
        if actions == counting.REPEAT:
            first = join.served(id)
            choice = replace(
                choice,
                arm=learner.arms.names[first.arm] or choice.arm,
                propensity=first.propensity or choice.propensity,
                version=first.version or choice.version,
                holdout=first.holdout,
            )
        self._out.append(choice)
        if actions:
            self._act(actions, arm, ts)

    def expose(self, event: Exposure, ts: float, arrival: float | None) -> None:
        arm = self._slot(event.arm)
        join, time = self._advance_join(ts, arrival)
        logged = (event.propensity or 0.0, event.version or 0, bool(event.holdout))
        if actions := self._serve(join, event.id, time, arm, *logged):
            self._act(actions, arm, ts)

    def reset(self, event: Reset, ts: float) -> None:
        slots = self.learner.reset(None if event.arm is None else self._known_slot(event.arm), ts)
        if self.join:
            self.join.reset(slots)

    def truth(self, event: Truth, ts: float) -> None:
        arm = None if event.arm is None else self._slot(event.arm)
        trials = self.learner.totals.trials + self.waiting_choices()
        self.learner.truths.note_change(arm, ts, trials)

    def waiting_choices(self) -> Any:
        """Each arm's, in open windows."""
        return self.join.waiting() if self.join else np.zeros(len(self.learner.totals), int)

    @property
    def wants_ticks(self) -> bool:
        """Whether a window is open, or an alarm waits for its scope."""
        open_windows = self.window and self.join and self.join.has_open_windows
        return bool(open_windows) or self.learner.monitor.is_attributing

    def pass_idle(self, seconds: float) -> None:
        monitor = self.learner.monitor
        if self.join and self.window:
            self._close_windows(self.join.pass_idle(seconds, self.window + monitor.idle_timeout))
        elif monitor.pass_idle(seconds):
            self.learner.conclude()

    def finish(self) -> None:
        self._close_windows(math.inf)
        self.learner.conclude()

    def expect(self, sources: list[int]) -> None:
        """Hold the windows open for partitions whose events are still to come."""
        (self.join or self._start_join()).expect(sources)

    def _start_join(self) -> Join:
        join = self.join = Join()
        self._fit_join()
        return join

    def _fit_join(self) -> None:
        if self.join:
            self.join.grow(len(self.learner.totals))

    def _close_windows(self, watermark: float) -> None:
        if self.join:
            while self.window and self._close_until_actions(self.join, watermark):
                pass
            self.join.forget(self.window)

    def _close_until_actions(self, join: Join, watermark: float) -> bool:
        """False once no more windows are due."""
        learner, window, tables = self.learner, self.window, join.ready_to_close()
        actions, arm = _count_closed.run(learner.parts, tables, watermark, window, join.shift)
        if actions == counting.UNMATCHED:
            self._reject_unmatched(join)
        elif actions:
            learner.act(actions, arm, learner.latest_ts + window)
        return bool(actions)

    def _reject_unmatched(self, join: Join) -> None:
        self.learner.counts.add("unmatched")
        reason = "unmatched reward: no choice or exposure with its id came in the window"
        self._out.append(Reject.of(Refusal("unmatched", reason), *join.take_unmatched()))

    def _known_slot(self, arm: Name) -> int:
        slot = self.learner.arms.slots.get(str(arm))
        if slot is None:
            raise Refusal(
                "unknown_arm", f"unknown arm {arm!r} in {self.learner.name!r}; {_DECLARE}"
            )
        return slot

    def _slot(self, arm: Name) -> int:
        learner = self.learner
        if learner.definition.arms or str(arm) in learner.arms.slots:
            return self._known_slot(arm)
        if len(learner.arms.slots) >= limits.MONITOR_ARMS:
            raise Refusal("limit", f"the monitor is at its limit of {limits.MONITOR_ARMS:,} arms")
        slot = learner.admit(check_name("arm", str(arm)))
        self._fit_join()
        return slot

    def _join_reward(self, event: Reward, ts: float, arrival: float | None) -> None:
        if event.choice is None or event.trials != 1:
            raise self._wrong_form(event)
        join, time = self._advance_join(ts, arrival)
        outcome = join.note_reward(event.choice, time, float(event.reward), self.window)
        if outcome == windows.EARLY:
            join.keep_early(*self._cursor.event())
        elif outcome == windows.REPEAT:
            self.learner.counts.add("repeats")
        elif outcome == windows.LATE:
            self.learner.counts.add("late")
            reason = f"late reward: the {self.window:g} s window of {event.choice!r} has closed"
            raise Refusal("late", reason)

    def _advance_join(self, ts: float, arrival: float | None) -> tuple[Join, float]:
        """Bring the join to the event's time, and reserve an entry."""
        join = self.join or self._start_join()
        time = join.read_time(self._cursor.partition, ts, arrival, self.tolerance)
        if join.is_due(time):
            self._close_windows(join.closed_to)
        join.reserve(self.window)
        return join, time

    def _serve(
        self,
        join: Join,
        id: Name,
        time: float,
        arm: int,
        propensity: float,
        version: int,
        holdout: bool,
    ) -> int:
        parts, tables, window = self.learner.parts, join.tables, self.window
        return _count_served.run(
            parts, tables, hash_id(id), time, window, arm, propensity, version, holdout
        )

    def _act(self, actions: int, arm: int, ts: float) -> None:
        learner = self.learner
        if actions == counting.REPEAT:
            learner.counts.add("repeats")
            return
        learner.act(actions, arm, ts)
        if actions & counting.ONLY_CLICKS:
            reason = (
                f"{learner.name!r} gets far fewer rewards than choices, and none is 0, so it "
                "keeps an even split. Set `reward_window` to send only clicks, or send zeros"
            )
            self._out.append(Reject.of(Refusal("clicks_only", reason), *self._cursor.event()))

    def _check_range(self, event: Reward) -> None:
        reward, trials = event.reward, event.trials
        if trials % 1:
            raise Refusal("malformed", f"`trials` must be a whole number, not {trials}")
        if not self.low * trials <= reward <= self.high * trials:
            each = f" for each of {trials:.0f} trials" if trials > 1 else ""
            reason = f"reward {reward:g} is out of range [{self.low:g}, {self.high:g}]{each}"
            raise Refusal("out_of_range", f"{reason}; `range` sets it")

    def _wrong_form(self, event: Reward) -> Refusal:
        name = self.learner.name
        if self.window:
            how = "give each reward its choice's id in the field `choice`, and no `trials`"
            reason = f"{name!r} has a `reward_window`, so {how}"
        elif event.choice is not None:
            reason = f"{name!r} has no `reward_window`, so it takes rewards by `arm`, not `choice`"
        else:
            reason = "a reward needs an `arm`"
        return Refusal("wrong_form", reason)
