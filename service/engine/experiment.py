"""The rules of each event: what is refused, what counts once, and what waits in a window."""

import math

from msgspec.structs import replace

from ...client.allocation import NoEligibleArm
from ...detectors.jit import Direct
from .. import limits
from . import join, tally
from .alerting import end_retests
from .definition import Definition
from .events import Choose, Exposure, Name, Reset, Reward, Truth, check_name
from .learner import Learner
from .ledger import Ledger, hash_id
from .records import Cursor, Output, Refusal, Reject
from .truth import note_truth

_DECLARE = "add it to `arms` in the config file, or in a `configure` event"

_count = Direct(tally.count)
_note_served, _note_seen = Direct(join.note_served), Direct(join.note_seen)
_note_reward, _close_windows = Direct(join.note_reward), Direct(join.close_windows)


class Experiment:
    """A refused event changes nothing, except that a late reward still moves the clock."""

    __slots__ = ("cursor", "high", "learner", "ledger", "low", "tolerance", "window")

    def __init__(
        self,
        name: str,
        definition: Definition,
        out: list[Output],
        cursor: Cursor,
    ) -> None:
        self.learner = Learner(name, definition, out)
        self.ledger: Ledger | None = None  # made for the first id
        self.cursor = cursor
        self._read(definition)

    def define(self, definition: Definition, ts: float) -> None:
        if self.ledger and bool(definition.reward_window) != bool(self.window):
            self.close_windows(math.inf)
            self.learner.roster.bandit.arms["pending"] = 0
        self.learner.conclude()
        self._read(definition)
        self.learner.define(definition, ts)

    def _read(self, definition: Definition) -> None:
        self.low, self.high = definition.accepted_range
        self.window = definition.reward_window or 0.0
        self.tolerance = min(60.0, self.window / 10 or 60.0)

    def reward(self, event: Reward, ts: float, arrival: float | None) -> None:
        reward, trials = event.reward, event.trials
        if trials != 1.0 or reward < self.low or reward > self.high:
            self._check_range(event)
        if self.window:
            self._join(event, ts, arrival)
            return
        learner = self.learner
        roster = learner.roster
        arm = roster.slots.get(event.arm)  # pyright: ignore[reportArgumentType]
        if arm is None:
            if event.arm is None:
                raise self._wrong_form(event)
            arm = self._slot(event.arm)
        holdout = event.holdout is True
        if event.id is not None:
            ledger, time = self._file(ts, arrival)
            seen = _note_seen.run(ledger.log, hash_id(event.id), time)
            if seen == tally.REPEAT:
                learner.counts.add("repeats")
                return
            holdout |= seen == tally.HELD_OUT
        count, books, tallies = _count.run, learner.books, roster.tallies
        if outcome := count(books, tallies, roster.bandit, arm, reward, trials, ts, holdout, True):
            self._react(outcome, ts)

    def choose(self, event: Choose, ts: float, arrival: float | None) -> None:
        learner = self.learner
        if not (chooser := learner.chooser):
            raise Refusal("wrong_form", f"{learner.name!r} is a monitor, which makes no choices")
        id, unit = event.id, event.unit
        try:
            choice = chooser.draw(id, unit, event.eligible, ts)
        except NoEligibleArm as error:
            raise Refusal("unknown_arm", f"{error}; {_DECLARE}") from None
        ledger, time = self._file(ts, arrival)
        if learner.chooser and learner.chooser is not chooser:  # closed windows moved the weights
            choice = learner.chooser.draw(id, unit, event.eligible, ts)
        arm = learner.roster.slots[choice.arm]
        outcome = self._serve(
            ledger, id, time, arm, choice.propensity, choice.version, choice.holdout
        )
        if outcome == tally.REPEAT:
            first = ledger.served(hash_id(id))
            choice = replace(
                choice,
                arm=learner.roster.names[first["arm"]] or choice.arm,
                propensity=float(first["value"]) or choice.propensity,
                version=int(first["version"]) or choice.version,
                holdout=bool(first["holdout"]),
            )
        learner.out.append(choice)
        if outcome not in (tally.NOTHING, tally.REPEAT):
            self._react(outcome, ts)

    def expose(self, event: Exposure, ts: float, arrival: float | None) -> None:
        arm = self._slot(event.arm)
        ledger, time = self._file(ts, arrival)
        logged = (event.propensity or 0.0, event.version or 0, bool(event.holdout))
        outcome = self._serve(ledger, event.id, time, arm, *logged)
        if outcome not in (tally.NOTHING, tally.REPEAT):
            self._react(outcome, ts)

    def reset(self, event: Reset, ts: float) -> None:
        roster = self.learner.roster
        slots = list(roster.slots.values()) if event.arm is None else [self._known_slot(event.arm)]
        self.learner.conclude()
        end_retests(
            self.learner, slice(slots[0], slots[0] + 1) if len(slots) == 1 else slice(None), ts
        )
        roster.forget(slots)
        roster.tallies["reset_at"][slots] = self.ledger.marks.end if self.ledger else 0
        if not self.window:
            roster.bandit.arms["pending"][slots] = 0
        self.learner.reallocate(ts)

    def truth(self, event: Truth, ts: float) -> None:
        note_truth(self.learner, None if event.arm is None else self._slot(event.arm), ts)

    @property
    def waiting(self) -> bool:
        """Whether a window or an inquiry is open, so that idle time matters."""
        return self._has_open_windows() or self.learner.inquiring

    def idle(self, seconds: float) -> None:
        if self.ledger and self.window:
            self.close_windows(self.ledger.pass_idle(seconds, self.window + self.learner.patience))
        else:
            self.learner.idle(seconds)

    def finish(self) -> None:
        self.close_windows(math.inf)
        self.learner.conclude()

    def _has_open_windows(self) -> bool:
        marks = self.ledger.marks if self.window and self.ledger else None
        return marks is not None and marks.open < marks.end

    def close_windows(self, now: float) -> None:
        if ledger := self.ledger:
            while self.window and (outcome := self._close_until_outcome(ledger, now)):
                if outcome == tally.UNMATCHED:
                    self._reject_unmatched(ledger)
                else:
                    self.learner.react(outcome, float(self.learner.books["ts"][0]) + self.window)
            ledger.forget(self.window)

    def _close_until_outcome(self, ledger: Ledger, now: float) -> int:
        if ledger.room <= 0:
            ledger.make_room()
        books, roster = self.learner.books, self.learner.roster
        return _close_windows.run(
            ledger.log, books, roster.tallies, roster.bandit, now, self.window, ledger.shift
        )

    def _reject_unmatched(self, ledger: Ledger) -> None:
        ledger.room -= 1  # the kernel may have added an entry
        self.learner.counts.add("unmatched")
        reason = "unmatched reward: no choice or exposure with its id came in the window"
        kept = ledger.early(ledger.marks.open - 1)
        self.learner.out.append(Reject.of(Refusal("unmatched", reason), *kept))

    def expect(self, sources: list[int]) -> None:
        """Hold the windows open for partitions whose events are still to come."""
        self.ledger = self.ledger or Ledger()
        self.ledger.clocks.expect(sources)

    def _known_slot(self, arm: Name) -> int:
        slot = self.learner.roster.slots.get(str(arm))
        if slot is None:
            raise Refusal(
                "unknown_arm", f"unknown arm {arm!r} in {self.learner.name!r}; {_DECLARE}"
            )
        return slot

    def _slot(self, arm: Name) -> int:
        roster = self.learner.roster
        if self.learner.definition.arms or str(arm) in roster.slots:
            return self._known_slot(arm)
        if len(roster.slots) >= limits.MONITOR_ARMS:
            raise Refusal("limit", f"the monitor is at its limit of {limits.MONITOR_ARMS:,} arms")
        return roster.admit(check_name("arm", str(arm)))

    def _join(self, event: Reward, ts: float, arrival: float | None) -> None:
        if event.choice is None or event.trials != 1:
            raise self._wrong_form(event)
        ledger, time = self._file(ts, arrival)
        reward = float(event.reward)
        outcome = _note_reward.run(ledger.log, hash_id(event.choice), time, reward, self.window)
        if outcome == tally.EARLY:
            ledger.keep_early(*self.cursor.event())
        elif outcome == tally.REPEAT:
            self.learner.counts.add("repeats")
        elif outcome == tally.LATE:
            self.learner.counts.add("late")
            reason = f"late reward: the {self.window:g} s window of {event.choice!r} has closed"
            raise Refusal("late", reason)

    def _file(self, ts: float, arrival: float | None) -> tuple[Ledger, float]:
        """Bring the ledger to the event's time, and reserve an entry."""
        ledger = self.ledger = self.ledger or Ledger()
        time = ledger.read_time(self.cursor.partition, ts, arrival, self.tolerance)
        if time >= ledger.swept + 1.0 and ledger.start_sweep():
            self.close_windows(ledger.swept)
        ledger.reserve(self.window)
        return ledger, time

    def _serve(
        self,
        ledger: Ledger,
        id: Name,
        time: float,
        arm: int,
        propensity: float,
        version: int,
        holdout: bool,
    ) -> int:
        books, bandit = self.learner.books, self.learner.roster.bandit
        outcome = _note_served.run(
            ledger.log, books, bandit, hash_id(id), time, arm, propensity, version, holdout
        )
        if outcome == tally.REPEAT:
            self.learner.counts.add("repeats")
        return outcome

    def _react(self, outcome: int, ts: float) -> None:
        learner = self.learner
        learner.react(outcome, ts)
        if outcome == tally.ONLY_CLICKS:
            reason = (
                f"{learner.name!r} gets far fewer rewards than choices, and none is 0, so it "
                "keeps an even split. Set `reward_window` to send only clicks, or send zeros"
            )
            learner.out.append(Reject.of(Refusal("clicks_only", reason), *self.cursor.event()))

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
