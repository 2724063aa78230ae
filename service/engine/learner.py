"""The learning half of an experiment: trials in, allocations and alerts out."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec import Struct

from ...client.allocation import Allocation
from ...detectors.interface import Detection
from ...kernels import storage
from ...kernels.jit import Direct
from ...kernels.pinning import Pinned
from ...kernels.storage import StoredTable
from ...kernels.tables import table
from ...monitoring.monitor import Change, Ending, Monitor, Notice, StoredMonitor
from ...monitoring.step import ENDED
from ...policies import bandit
from ...policies.config import PolicyConfig
from ...policies.recommender import Recommender, StoredPolicy
from ..join.join import Join
from ..results.lift import Holdout
from ..results.totals import Totals
from . import counting
from .alerting import Alerts, Incident
from .allocating import Allocations, salt
from .arms import Arms
from .counting import Parts, Terms, Traffic
from .definition import Algorithms, Definition
from .records import Output
from .reviews import Review
from .status import Counts
from .timeline import Timeline
from .truth import TruthScores

# An allocation's cost grows with its arms. So with 1,000 arms it takes 50 calls for new weights to
# plan one, or else the next tick.
_ARMS_PER_CALL = 20

_pin, _allocate = Direct(counting.pin), Direct(counting.allocate)
_conclude = Direct(bandit.conclude)


class StoredLearner(Struct):
    """The defaults are those of a new experiment."""

    names: list[str | None] = []
    retired: dict[str, float] = {}
    traffic: StoredTable | None = None
    totals: StoredTable | None = None
    holdout: StoredTable | None = None
    truths: StoredTable | None = None
    monitor: StoredMonitor | None = None
    policy: StoredPolicy | None = None
    counts: Counts | None = None
    timeline: Timeline | None = None
    allocation: Allocation | None = None
    version: int = 0
    alerts: int = 0
    reviews: list[Review] = []
    incidents: list[tuple[Incident, int]] = []
    deferred: int = 0


class Learner:
    """Puts the results, the monitor and the policy together, and publishes what they find."""

    __slots__ = (
        "alerts",
        "algorithms",
        "allocations",
        "arms",
        "bandit",
        "counts",
        "deferred",
        "definition",
        "holdout",
        "monitor",
        "name",
        "parts",
        "policy",
        "timeline",
        "totals",
        "traffic",
        "truths",
    )

    def __init__(
        self, name: str, definition: Definition, out: list[Output], stored: StoredLearner
    ) -> None:
        """A new one is ready once `define` has been called."""
        self.name, self.definition = name, definition
        self.algorithms = algorithms = definition.algorithms
        self.arms = Arms(stored.names, stored.retired)
        self.counts, self.timeline = stored.counts or Counts(), stored.timeline or Timeline()
        self.traffic = (
            storage.load(Traffic, stored.traffic) if stored.traffic else table(Traffic, 1)
        )
        self.totals, self.holdout = Totals(stored.totals), Holdout(stored.holdout)
        self.truths = TruthScores(self.counts, stored.truths)
        self.monitor = Monitor(algorithms.monitor, stored.monitor)
        self.policy: Recommender | None = None  # a monitor has none
        if algorithms.policy and stored.policy:
            self.policy = Recommender.load(algorithms.policy, stored.policy)
        self.alerts = Alerts(
            name, out, self.counts, self.monitor, stored.alerts, stored.reviews, stored.incidents
        )
        self.allocations = Allocations(name, out, stored.version, stored.allocation)
        self.allocations.follow(definition)
        self.deferred = stored.deferred  # calls for new weights since the last were planned
        self._gather_parts()

    def store(self) -> StoredLearner:
        chooser = self.allocations.chooser
        return StoredLearner(
            names=self.arms.names,
            retired=self.arms.retired,
            traffic=storage.store(self.traffic),
            totals=self.totals.store(),
            holdout=self.holdout.store(),
            truths=self.truths.store(),
            monitor=self.monitor.store(),
            policy=self.policy.store() if self.policy else None,
            counts=self.counts,
            timeline=self.timeline,
            allocation=chooser.allocation if chooser else None,
            version=self.allocations.version,
            alerts=self.alerts.number,
            deferred=self.deferred,
            reviews=list(self.alerts.reviews),
            incidents=list(self.alerts.open.items()),
        )

    @property
    def nbytes(self) -> int:
        return self.monitor.nbytes + (self.policy.nbytes if self.policy else 0)

    def define(self, definition: Definition, ts: float, join: Join | None) -> None:
        before, self.definition = self.definition, definition
        old, self.algorithms = self.algorithms, definition.algorithms
        self.allocations.follow(definition)
        if self.monitor.has_incidents and self.algorithms.monitor.detector:
            self.alerts.end_retests(None, ts)
        if definition.algorithm_keys != before.algorithm_keys or not self.arms.names:
            self._use_algorithms(self.waiting_choices(join))
        self._set_arms(ts, set(join.arms_in_use() if join else ()))
        if new_range := self._outdates(old):
            self.alerts.end_all(None, ts)
            self._forget(self.arms.slots.values())
        elif self.algorithms.monitor.name != old.monitor.name:
            self.alerts.end_reviews(None, ts)
            self.alerts.end_incidents(None, ts)
        elif self.policy:
            self.alerts.end_incidents(None, ts, "silence")
        if new_lift := (definition.holdout, self.algorithms.scale) != (before.holdout, old.scale):
            self.holdout.start_over()
        if join:
            join.start_over(new_range, new_lift)
            join.grow(len(self.totals))
        self._gather_parts()
        self._reallocate(ts)

    def waiting_choices(self, join: Join | None) -> Any:
        """Each arm's, in open windows."""
        return join.waiting() if join else np.zeros(len(self.totals), int)

    def admit(self, name: str) -> int:
        """Start a monitor's stream for a name that was not declared. Returns its slot."""
        slot = self.arms.append(name)
        if slot == len(self.totals):
            self._grow(slot * 9 // 8 + 1)
        self.monitor.admit(slot)
        return slot

    def reset(self, arm: int | None, ts: float) -> list[int]:
        """Forget what was learnt about one arm, or all. Returns their slots."""
        slots = list(self.arms.slots.values()) if arm is None else [arm]
        self.conclude()
        self.alerts.end_all(arm, ts)
        self._forget(slots)
        self._write_off_pending(slots)
        self._reallocate(ts)
        return slots

    def act(self, actions: int, arm: int, ts: float) -> None:
        """Do what a kernel of `counting` has asked for, after a trial of this arm."""
        if actions & counting.ALARM:
            self.truths.note_alarm(arm, self.totals.trials[arm])
        news = actions // counting.NEWS
        if actions & counting.VERDICT and not news & ENDED:
            self.alerts.end_retests(arm, ts)
        if actions & counting.SCOPE or news & ENDED:
            self._publish_changes(actions & counting.SCOPE, arm if news & ENDED else None, ts)
        if news:
            self.publish_news(self.monitor.take_news(arm, news), ts)
        if actions & counting.SAMPLE:
            self.timeline.sample(ts, self.totals)
            self.traffic["next_sample"] = self.traffic["trials"] + self.timeline.step
        if actions != counting.ALARM:
            self.deferred += 1
            if not self.policy or self.deferred >= len(self.arms.names) // _ARMS_PER_CALL:
                self._reallocate(ts)

    def publish_news(self, news: list[Notice | Ending], ts: float) -> None:
        """Of the spread, and of silences."""
        for each in news:
            if isinstance(each, Ending):
                self.alerts.end_incident(each, ts)
            elif each.kind == "silence" or self._watches_spread(each.alarm):
                arm = None if each.stream is None else self.arms.names[each.stream]
                self.alerts.publish_notice(each, arm, self.algorithms.monitor_scale, each.ts or ts)

    def _watches_spread(self, alarm: Detection) -> bool:
        """A wider one goes both ways. A narrower one goes neither."""
        return alarm.after > alarm.before or self.definition.watch == "both"

    def publish_deferred(self) -> None:
        if self.deferred:
            self._reallocate(self.latest_ts + self._window)

    def rebuild(self) -> None:
        """After an unexpected error, trust nothing that was learnt. The totals stay."""
        self.monitor = Monitor(self.algorithms.monitor)
        config, seed = self.algorithms.policy, int(salt(self.name, self.definition), 16)
        self.policy = Recommender.new(config, seed) if config else None
        self.alerts.follow(self.monitor, self.latest_ts)
        self.holdout.start_over()
        self._grow(max(len(self.totals), len(self.arms.names)))
        for part in self._learning_parts():
            part.set_live(self.arms.live_flags())
        self._forget(range(len(self.arms.names)))

    def conclude(self) -> None:
        """Publish any alarm that waits for its scope, on the evidence so far."""
        if scope := _conclude.run(self.bandit):
            self._publish_changes(scope)

    def note_late_reward(self, arm: int, position: float, gain: float, ts: float) -> None:
        """Weigh the arm's alarms again, after `counting.count_late`."""
        self.monitor.note_late_reward(arm, position, gain)
        for change in self.alerts.review(arm, ts):
            self._publish_change(change)

    @property
    def _window(self) -> float:
        return self.definition.reward_window or 0.0

    @property
    def latest_ts(self) -> float:
        """Of the last trial that was counted."""
        return float(self.traffic["ts"][0])

    def _outdates(self, old: Algorithms) -> bool:
        """Whether what was learnt has no meaning under the new range of rewards."""
        (low, high), (trials, totals) = self.algorithms.accepted, self.monitor.recent_sums()
        if self.algorithms.ranges[1:] != old.ranges[1:] or self.algorithms.accepted == old.accepted:
            return self.algorithms.ranges != old.ranges
        is_kept = not self.algorithms.monitor.detector  # a named one may hold single values
        return not (is_kept and ((low * trials <= totals) & (totals <= high * trials)).all())

    def _use_algorithms(self, waiting: Any) -> None:
        config = self.algorithms.policy
        self.monitor.use(self.algorithms.monitor)
        if not config:
            self.policy = None
        elif self.policy:
            self.policy.use(config)
        else:
            self.policy = self._start_policy(config, waiting)

    def _start_policy(self, config: PolicyConfig, waiting: Any) -> Recommender:
        seed = int(salt(self.name, self.definition), 16)
        if not self.arms.names:
            return Recommender.new(config, seed)
        # A monitor becomes a bandit. Its means pass through a policy that remembers everything.
        policy = Recommender.new(PolicyConfig(), seed)
        policy.grow(len(self.totals))
        policy.set_live(self.arms.live_flags())
        (trials, totals), (low, high) = self.monitor.recent_sums(), self.algorithms.scale
        if self.algorithms.monitor_scale != (low, high):
            totals = (totals - low * trials) / (high - low)
        policy.start_from(trials, totals, waiting)
        policy.use(config)
        return policy

    def _set_arms(self, ts: float, in_use: set[int]) -> None:
        arms = self.arms
        wanted = dict.fromkeys(self.definition.arms or arms.slots)
        for name, slot in arms.live().items():
            if name not in wanted:
                self.alerts.end_all(slot, ts)
                self.monitor.withdraw(slot, is_gone=True)
        arms.retire_others(wanted, ts)
        for slot in arms.free_long_retired(ts, in_use):
            self._clear(slot)
        reused, new = arms.add(wanted)
        if len(arms.names) > len(self.totals):
            self._grow(len(arms.names))
        self._forget(reused)  # EXP3 starts these at an even share of the earlier arms
        live = arms.live_flags()
        for part in self._learning_parts():
            part.set_live(live)
        self._forget(new)

    def _clear(self, slot: int) -> None:
        # The arm's figures move to the experiment's counters, which must never fall.
        self.counts.add("trials", float(self.totals.trials[slot]))
        self.counts.add("reward", float(self.totals.rewards[slot]))
        self.counts.add("streams")
        for part in (self.totals, self.truths, *self._learning_parts()):
            part.clear(slot)

    def _grow(self, slots: int) -> None:
        for part in (self.totals, self.truths, *self._learning_parts()):
            part.grow(slots)
        self._gather_parts()

    def _forget(self, slots: Iterable[int]) -> None:
        parts = self._learning_parts()
        for slot in slots:
            for part in parts:
                part.reset(slot)

    def _learning_parts(self) -> list[Monitor | Recommender]:
        return [self.monitor, self.policy] if self.policy else [self.monitor]

    def _gather_parts(self) -> None:
        """For the kernels. Needed after a new definition, and whenever a part replaces a table."""
        terms = Terms.of(*self.algorithms.ranges, bool(self.definition.reward_window))
        self.bandit = bandit.tables_of(self.monitor, self.policy)
        parts = Parts(terms, self.traffic, self.totals.table, self.holdout.table, self.bandit)
        self.parts = Pinned.of(parts, _pin.run)

    def _write_off_pending(self, slots: list[int]) -> None:
        """Without a window, rewards that never came would stay pending."""
        if self.policy and not self.definition.reward_window:
            self.policy.write_off_pending(slots)

    def _publish_changes(self, scope: int, ended: int | None = None, ts: float = 0.0) -> None:
        """Those of a closed attribution, if any, and then the end of that arm's incident."""
        for change in self.monitor.changes(scope) if scope else ():
            if not (
                self._window and self.alerts.reviews.withhold(change, self.monitor.evidence_left)
            ):
                self._publish_change(change, follows_up=change.stream != ended)
        if ended is not None:
            ending = self.monitor.take_ending(ended)
            if self.alerts.end_incident(ending, ts) and ending.how == "recovered":
                self.truths.score_recovery(ended, ts)
        may_wait = ended is None or scope or self.monitor.is_reversed(ended)
        if may_wait and (scope := self.monitor.attribute_reversals(self.latest_ts)):
            self._publish_changes(scope)

    def _publish_change(self, change: Change, follows_up: bool = True) -> None:
        ts, reset = change.ts + self._window, self._reset_by(change)
        self._write_off_pending(reset)
        arm, *names = (self.arms.names[slot] or "" for slot in (change.stream, *reset))
        self.alerts.publish_change(change, arm, self.algorithms.monitor_scale, ts, names)
        self.counts.add("streams", len(self.arms.slots) if change.shared else len(reset) or 1)
        self.truths.score_alert(change.stream, change.shared, ts)
        if self._window:
            self.alerts.reviews.append(Review(change, self.alerts.number))
        if follows_up:
            self.alerts.follow_up(change.stream, max(ts, self.latest_ts + self._window))

    def _reset_by(self, change: Change) -> list[int]:
        """The arms whose memory the change has cut."""
        config = self.algorithms.policy
        if self.algorithms.monitor.restarts_all:
            return list(self.arms.live().values())
        return change.alarmed if not config or config.forgets_changed_arms else []

    def _reallocate(self, ts: float) -> None:
        self.deferred = 0
        if not self.policy:
            self.allocations.withdraw()
            return
        names, best = self.arms.names, _allocate.run(self.parts, self.definition.floor)
        shares = zip(names, self.policy.weights(), strict=False)
        weights: Any = {name: share for name, share in shares if share}
        if not abs(sum(weights.values()) - 1) < 1e-6:
            raise ArithmeticError("the policy's weights do not add up to 1")
        self.allocations.publish(names[best] or "", weights, ts)
