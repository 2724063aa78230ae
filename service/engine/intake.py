"""The rules of traffic: what is refused, what counts once, and what waits in a window."""

import math

from msgspec.structs import replace

from ...client.allocation import Choice, NoEligibleArm
from ...kernels.jit import Direct
from .. import limits
from ..join.join import Join, hash_id, hash_unit
from ..join.watermark import Timing
from ..refusals import Refusal
from ..results.results import MAIN
from ..results.state import UNCOMPARED
from . import acting, closing, counting, forms, joining, windowed
from .definition import Definition, check_size
from .events import NAME_TYPES, Choose, Exposure, Name, Reward, Sample, Truth, check_name
from .joining import JoinedReward
from .learner import Learner
from .records import Cursor, Output, Reject

_DECLARE = "add it to `arms` in the config file, or in a `configure` event"

_SAMPLE_LEAD = 600.0  # seconds by which a sender's clock may be fast

_CHOICE, _REWARD, _METRIC = range(3)  # the feeds, whose times the watermark follows differently

_count, _count_served = Direct(counting.count), Direct(windowed.count_served)


class Intake:
    """Passes events through the join to the learner.

    A refused event changes nothing, except that a late reward still moves event time on.
    """

    __slots__ = (
        "_cursor",
        "_out",
        "high",
        "join",
        "learner",
        "low",
        "timing",
        "window",
    )

    def __init__(self, learner: Learner, out: list[Output], cursor: Cursor) -> None:
        self.learner = learner
        self.join: Join | None = None  # made for the first id
        self._out, self._cursor = out, cursor
        self._read(learner.definition)

    def _read(self, definition: Definition) -> None:
        self.low, self.high = definition.algorithms.accepted
        self.window = definition.reward_window or 0.0
        self.timing = Timing.of(self.window, definition.allowed_lateness)

    def reward(self, event: Reward, ts: float, arrival: float | None) -> None:
        learner, reward, trials = self.learner, event.reward, event.trials
        if event.metric is not None and event.metric != MAIN and learner.results.main:
            forms.check_further(event, learner.name, learner.definition)
            self._join_reward(event, ts, arrival, str(event.metric))
            return
        if trials != 1.0 or reward < self.low or reward > self.high:
            forms.check_range(event, self.low, self.high)
        if self.window:
            self._join_reward(event, ts, arrival)
            return
        arm = learner.arms.slots.get(event.arm)  # pyright: ignore[reportArgumentType]
        if arm is None:
            if event.arm is None:
                raise forms.wrong_form(event, self.learner.name, self.window)
            arm = self._slot(event.arm)
        holdout, design = event.holdout is True, learner.results.design
        unit = self._unit(event.unit) if type(event.unit) in NAME_TYPES else 0
        if event.id is not None:
            join, time, _ = self._advance_join(ts, arrival)
            is_repeat, held_out, own_unit, own_design = join.note_seen(event.id, ts, time)
            if is_repeat:
                learner.counts.add("repeats")
                return
            holdout, unit = holdout or held_out, unit or own_unit
            if own_design >= 0 and own_design != design:  # its period is over, or it had none
                design = UNCOMPARED
        if learner.outcomes and trials:
            join, id = self.join, event.id
            entry = join.number_of(hash_id(id)) if join and id is not None else -1
            learner.outcomes.count(entry, event, holdout, ts, design)
        if actions := _count.run(learner.parts, arm, reward, trials, ts, holdout, unit, design):
            self._act(actions, arm, ts)

    def sample(self, event: Sample, ts: float, arrival: float | None) -> None:
        learner, log = self.learner, self.learner.alerts.log
        if self.window or event.arm is None:
            raise forms.wrong_form(event, learner.name, self.window)
        if arrival is not None and ts > arrival + _SAMPLE_LEAD:
            reason = "the sample is dated in the future, and would shut out all before that time"
            raise Refusal("malformed", reason)
        slots, name, was_backfilling = learner.arms.slots, str(event.arm), log.is_backfilling
        if ts > learner.sampled_at.get(slots.get(name, -1), -math.inf):
            log.is_backfilling = event.backfill
            try:
                self.reward(event, ts, arrival)
            except Refusal:
                log.is_backfilling = was_backfilling
                raise
            if name in slots:
                learner.sampled_at[slots[name]] = ts
        else:
            learner.counts.add("repeats")
        # A repeat ends it too, since the sender may have nothing newer.
        if was_backfilling and not event.backfill:
            log.end_backfill(ts)

    def choose(self, event: Choose, ts: float, arrival: float | None) -> None:
        learner, allocations = self.learner, self.learner.allocations
        if not (chooser := allocations.chooser):
            raise Refusal("wrong_form", f"{learner.name!r} is a monitor, which makes no choices")
        id, unit = event.id, event.unit
        try:
            choice = chooser.draw(id, unit, event.eligible, ts)
        except NoEligibleArm as error:
            reason = f"{error}; resume one if it is paused, or {_DECLARE}"
            raise Refusal("unknown_arm", reason) from None
        join, time, _ = self._advance_join(ts, arrival)
        if (newer := allocations.chooser) and newer is not chooser:  # windows have just closed
            choice = newer.draw(id, unit, event.eligible, ts)
        arm = learner.arms.slots[choice.arm]
        design = UNCOMPARED if choice.restricted else learner.results.design
        unit = 0 if unit is None else self._unit(unit)
        logged = (arm, choice.propensity, choice.version, choice.holdout, unit, design)
        if self._serve(join, id_hash := hash_id(id), ts, time, logged, choice):
            self._follow_up(join, choice, id_hash, ts, time, arm, unit, design)

    def expose(self, event: Exposure, ts: float, arrival: float | None) -> None:
        learner, arm, id_hash = self.learner, self._slot(event.arm), hash_id(event.id)
        join, time, _ = self._advance_join(ts, arrival)
        shares, is_restricted = learner.checks.how_drawn(event, arm, ts)
        design = UNCOMPARED if is_restricted else learner.results.design
        unit = 0 if event.unit is None else self._unit(event.unit)
        logged = (
            arm,
            event.propensity or 0.0,
            event.version or 0,
            bool(event.holdout),
            unit,
            design,
        )
        if self._serve(join, id_hash, ts, time, logged, None):
            visit = self._follow_up(join, event, id_hash, ts, time, arm, unit, design)
            if shares and time > -math.inf and (balance := learner.checks.balance):
                balance.add(shares, arm, event.propensity, min(ts, time), visit)

    def _serve(
        self,
        join: Join,
        id_hash: int,
        ts: float,
        time: float,
        logged: tuple[int, float, int, bool, int, int],
        choice: Choice | None,
    ) -> bool:
        """Count one showing of an arm, unless it is a repeat. `logged` has the fields of `Served`.
        A `choice` is published before the records that it causes."""
        learner = self.learner
        actions = _count_served.run(learner.parts, join.tables, id_hash, ts, time, *logged)
        if choice:
            if actions == counting.REPEAT:
                first = join.served(id_hash)
                choice = replace(
                    choice,
                    arm=learner.arms.names[first.arm] or choice.arm,
                    propensity=first.propensity or choice.propensity,
                    version=first.version or choice.version,
                    holdout=first.holdout,
                )
            self._out.append(choice)
        if actions:
            self._act(actions, logged[0], ts)
        return actions != counting.REPEAT

    def _follow_up(
        self,
        join: Join,
        served: Choice | Exposure,
        id_hash: int,
        ts: float,
        time: float,
        arm: int,
        unit: int,
        design: int,
    ) -> int:
        """Let rewards find the choice that was just served. Returns its unit's visits so far."""
        learner, visit = self.learner, 1
        if learner.outcomes:
            believed = min(ts, time) if time > -math.inf else ts
            learner.outcomes.serve(join.last_number, served, believed, design, learner.definition)
        if unit or learner.results.further:
            number = join.last_number
            if unit:
                visit = join.known_units().note(unit, id_hash, number, arm, design, ts)
            if learner.results.further:
                learner.results.add_visit(number, arm, unit, design, ts)
                learner.checks.note_event(min(ts, time))
        if join.early and join.early.by_choice:
            for awaited in (id_hash, unit):
                joining.take_early(join, learner, self.timing, self._out, awaited, time)
        return visit

    def truth(self, event: Truth, ts: float) -> None:
        arm = None if event.arm is None else self._slot(event.arm)
        trials = self.learner.totals.trials + self.learner.waiting_choices(self.join)
        self.learner.truths.note_change(arm, ts, trials)

    def _known_slot(self, arm: Name, advice: str = "`driftarm show` lists its arms") -> int:
        slot = self.learner.arms.slots.get(str(arm))
        if slot is None:
            raise Refusal("unknown_arm", f"unknown arm {arm!r} in {self.learner.name!r}; {advice}")
        return slot

    def _slot(self, arm: Name) -> int:
        learner = self.learner
        if learner.definition.arms or str(arm) in learner.arms.slots:
            return self._known_slot(arm, _DECLARE)
        if len(learner.arms.slots) >= limits.MONITOR_ARMS:
            raise Refusal("limit", f"the monitor is at its limit of {limits.MONITOR_ARMS:,} arms")
        check_size(learner.definition, len(learner.arms.names) + 1)
        slot = learner.admit(check_name("arm", str(arm)))
        if self.join:
            self.join.grow(len(learner.totals))
        return slot

    def _unit(self, unit: Name) -> int:
        """Its hash, or 0 in a monitor that compares nothing."""
        results = self.learner.results
        if not (results.main or results.lift):
            return 0
        if not results.has_units:
            self.learner.expect_units()
        return hash_unit(unit)

    def _join_reward(
        self, event: Reward, ts: float, arrival: float | None, metric: str | None = None
    ) -> None:
        by_unit, name = event.choice is None, event.unit if event.choice is None else event.choice
        if (
            type(name) not in NAME_TYPES
            or event.trials != 1
            or (by_unit and not self.learner.results.main)
        ):
            raise forms.wrong_form(event, self.learner.name, self.window)
        join, time, arrival = self._advance_join(ts, arrival, _METRIC if metric else _REWARD)
        id_hash = hash_unit(name) if by_unit else hash_id(name)
        arrival = math.inf if arrival is None else arrival
        reward = JoinedReward(id_hash, ts, arrival, float(event.reward), by_unit, metric)
        if (by_unit or metric) and event.id is not None:
            reward.own_id = hash_id(f"{id_hash}\n{metric or MAIN}\n{event.id}")
        joining.take_reward(
            join, self.learner, self.timing, self._out, self._cursor, reward, name, time
        )

    def _advance_join(
        self, ts: float, arrival: float | None, feed: int = _CHOICE
    ) -> tuple[Join, float, float | None]:
        """Bring the join to the event's time, and reserve an entry. Also returns that time, and
        the arrival, which cannot lie before the latest tick."""
        join, cursor = self.join or self._start_join(), self._cursor
        if arrival is not None and arrival < cursor.read_after:
            arrival = cursor.read_after
        watermark = join.watermark
        time = watermark.read(cursor.partition, ts, arrival, self.timing, join.move_leap)
        if watermark.leap:
            join.note_leap()
        if feed == _CHOICE:
            watermark.choice_delay = time - ts
        was_awaited = feed == _REWARD and watermark.note_reward(ts, time, arrival)
        if (time >= watermark.reached + 1.0 and watermark.advance()) or was_awaited:
            closing.catch_up(join, self.learner, self.timing, self._out)
        join.reserve()
        return join, time, arrival

    def _start_join(self) -> Join:
        join = self.join = Join()
        join.grow(len(self.learner.totals))
        return join

    def _act(self, actions: int, arm: int, ts: float) -> None:
        learner = self.learner
        if actions == counting.REPEAT:
            learner.counts.add("repeats")
            return
        acting.act(learner, self.join, actions, arm, ts)
        if actions & counting.ONLY_CLICKS:
            reason = (
                f"{learner.name!r} gets far fewer rewards than choices, and none is 0, so it "
                "keeps an even split. Set `reward_window` to send only clicks, or send zeros"
            )
            self._out.append(Reject.of(Refusal("clicks_only", reason), *self._cursor.event()))
