"""An experiment's life: what operators and the passing of time do to it."""

import math

from ...monitoring.monitor import Ending, Notice
from . import acting, closing, pausing
from .definition import Definition, check_size
from .events import Reset
from .intake import Intake
from .learner import Learner
from .records import Cursor, Output

_STALL_SECONDS = 30.0  # with no sample of a backfill; half of the shortest silence


class Experiment(Intake):
    __slots__ = ("failure", "stored_segments")

    def __init__(self, learner: Learner, out: list[Output], cursor: Cursor) -> None:
        super().__init__(learner, out, cursor)
        self.failure: str | None = None  # the unexpected error that has stopped it
        self.stored_segments: dict[str, range] = {}  # by log

    def define(self, definition: Definition, ts: float, paused: list[str] | None = None) -> None:
        learner = self.learner
        paused = list(learner.arms.paused) if paused is None else paused
        pausing.check(definition, paused)
        check_size(definition, len(learner.arms.slots.keys() | (definition.arms or ())))
        with learner.allocations.rationed():
            if self.join and bool(definition.reward_window) != bool(self.window):
                self._settle()
                if learner.policy:
                    learner.policy.write_off_pending()
            acting.conclude(learner)
            self._read(definition)
            learner.define(definition, paused, ts, self.join)

    def set_paused(self, arm: str, is_paused: bool, ts: float) -> bool:
        """False if it was so already."""
        paused = self.learner.arms.paused
        if arm not in paused:
            self._known_slot(arm)
        if is_paused == (arm in paused):
            return False
        others = [each for each in paused if each != arm]
        self.define(self.learner.declared, ts, [*others, arm] if is_paused else others)
        return True

    def reset(self, event: Reset, ts: float) -> None:
        self.failure = None
        arm = None if event.arm is None else self._known_slot(event.arm)
        with self.learner.allocations.rationed():
            acting.conclude(self.learner)
            slots = self.learner.reset(arm, ts)
        if self.join:
            self.join.reset(slots)

    def fail(self, error: Exception) -> None:
        """Stop until a reset. The error may have left tables half changed, so they start anew."""
        self.failure = repr(error)[:200]
        self.learner.allocations.end_burst()
        self.learner.rebuild()
        self._read(self.learner.definition)
        if self.join:
            self.join.grow(len(self.learner.totals))

    def next_tick(self) -> float:
        """The earliest `until` at which a tick changes something."""
        join, learner = self.join, self.learner
        if learner.deferred or learner.allocations.burst.is_holding:
            return 0.0
        monitor = learner.monitor
        idle = math.inf if self.window else min(monitor.idle_deadline, monitor.silence_deadline)
        idle = min(idle, learner.alerts.log.deadline)
        return min(idle, closing.next_tick(join, learner, self.timing)) if join else idle

    def tick(self, until: float) -> None:
        if join := self.join:
            join.watermark.tick(until, self.timing, join.move_leap)
            closing.catch_up(join, self.learner, self.timing, self._out)
        monitor, log = self.learner.monitor, self.learner.alerts.log
        if not self.window and monitor.is_attributing and monitor.pass_idle(until):
            acting.conclude(self.learner)
        if not self.window and (silences := monitor.pass_silence(until)):
            self._publish_silences(silences)
        log.lapse(until)
        acting.publish_deferred(self.learner)
        self.learner.allocations.end_burst()

    def _publish_silences(self, silences: list[Notice | Ending]) -> None:
        """Those that the clock has found. A backfill that has stalled must not hide them. But
        between two requests of a running one, the clock also finds silences of the past."""
        log, latest = self.learner.alerts.log, self.learner.latest_ts
        was_backfilling = log.is_backfilling
        for silence in silences:
            has_stalled = (silence.ts or latest) > latest + _STALL_SECONDS
            log.is_backfilling = was_backfilling and not has_stalled
            acting.publish_news(self.learner, [silence], latest)
        log.is_backfilling = was_backfilling

    @property
    def keeps_time(self) -> bool:
        return bool(self.join) or self.learner.monitor.silence_deadline < math.inf

    def resume(self, stopped: float, now: float) -> None:
        self.learner.monitor.skip_downtime(now - stopped)
        if self.join:
            self.join.watermark.resume(stopped, now)

    def finish(self) -> None:
        """At the end of a file."""
        self._settle()
        if join := self.join:
            self.learner.checks.judge_guardrails(max(0.0, join.watermark.latest))
            self.learner.checks.judge_balance(math.inf)
            if self.learner.outcomes:
                self.learner.outcomes.forget(join.last_number + 1)
        self.learner.allocations.end_burst()

    def _settle(self) -> None:
        """No more rewards will come for the choices so far."""
        if self.join and (self.window or self.join.early):
            closing.finish(self.join, self.learner, self.timing, self._out)
        else:
            acting.conclude(self.learner)
        acting.publish_deferred(self.learner)
