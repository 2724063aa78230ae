"""The learning half of an experiment: its parts, and the allocation that they come to."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from msgspec import Struct

from ...client.allocation import Allocation
from ...kernels import storage
from ...kernels.jit import Direct
from ...kernels.pinning import Pinned
from ...kernels.storage import StoredTable
from ...kernels.tables import table
from ...monitoring.monitor import Monitor, StoredMonitor
from ...policies import bandit
from ...policies.config import PolicyConfig
from ...policies.recommender import Recommender, StoredPolicy
from ..join.join import Join
from ..join.maturity.maturity import NO_MATURITY, Maturity, StoredMaturity
from ..results.results import ReadSegment, Results, StoredResults
from ..results.totals import Totals
from ..timeline.timeline import StoredTimeline, Timeline
from . import comparing, counting, pausing, planning, windowed
from .alerting import Alerts, Subject
from .allocating import Allocations, salt
from .arms import Arms
from .checks import Checks, StoredChecks
from .counting import Parts, Terms, Traffic
from .definition import Algorithms, Definition
from .incidents import IncidentLog, StoredIncidents
from .outcomes import Outcomes, OutcomeState
from .records import Output
from .reviews import Review
from .status import Counts
from .truth import TruthScores

_pin, _allocate = Direct(counting.pin), Direct(planning.allocate)
_hand_over = Direct(windowed.hand_over)


class StoredLearner(Struct):
    """The defaults are those of a new experiment."""

    names: list[str | None] = []
    retired: dict[str, float] = {}
    paused: list[str] = []
    traffic: StoredTable | None = None
    totals: StoredTable | None = None
    results: StoredResults | None = None
    checks: StoredChecks | None = None
    truths: StoredTable | None = None
    monitor: StoredMonitor | None = None
    policy: StoredPolicy | None = None
    maturity: StoredMaturity | None = None
    counts: Counts | None = None
    timeline: StoredTimeline | None = None
    allocation: Allocation | None = None
    version: int = 0
    alerts: int = 0
    reviews: list[Review] = []
    incidents: list[tuple[Subject, int]] = []
    incident_log: StoredIncidents | None = None
    sampled_at: dict[int, float] = {}
    deferred: int = 0
    outcomes: OutcomeState | None = None


class Learner:
    """Puts the results, the monitor and the policy together, and keeps them to the definition."""

    __slots__ = (
        "_out",
        "alerts",
        "algorithms",
        "allocations",
        "arms",
        "bandit",
        "checks",
        "counts",
        "declared",
        "deferred",
        "definition",
        "maturity",
        "monitor",
        "name",
        "outcome_state",
        "outcomes",
        "parts",
        "policy",
        "results",
        "sampled_at",
        "timeline",
        "totals",
        "traffic",
        "truths",
    )

    def __init__(
        self,
        name: str,
        definition: Definition,
        out: list[Output],
        stored: StoredLearner,
        read: ReadSegment | None = None,
    ) -> None:
        """A new one is ready once `define` has been called."""
        self.name, self.declared, self._out = name, definition, out
        self.definition = definition = pausing.in_force(definition, stored.paused)
        self.algorithms = algorithms = definition.algorithms
        self.arms = Arms(stored.names, stored.retired, stored.paused)
        self.counts = stored.counts or Counts()
        self.traffic = (
            storage.load(Traffic, stored.traffic) if stored.traffic else table(Traffic, 1)
        )
        self.totals, self.results = Totals(stored.totals), Results()
        self.timeline = Timeline(stored.timeline, len(self.totals))
        if stored.results and read:
            self.results.load(stored.results, read)
        self.truths = TruthScores(self.counts, stored.truths)
        self.monitor = Monitor(algorithms.monitor, stored.monitor)
        self.policy: Recommender | None = None  # a monitor has none
        if algorithms.policy and stored.policy:
            self.policy = Recommender.load(algorithms.policy, stored.policy)
        self.maturity: Maturity | None = None  # only with a window
        if self.window:
            self._start_maturity(stored.maturity)
        log = IncidentLog(stored.incident_log or StoredIncidents())
        past = (stored.alerts, stored.reviews, stored.incidents, log)
        self.alerts = Alerts(name, out, self.counts, self.monitor, *past)
        log.follow(definition)
        self.sampled_at = stored.sampled_at  # the time of the latest `sample`, by slot
        self.allocations = Allocations(name, out, stored.version, stored.allocation)
        self.allocations.follow(definition)
        self.checks = Checks(
            definition, self.results, self.alerts, self.arms, stored.allocation, stored.checks
        )
        if self.arms.names and not self.results.main:  # 0.1.0 had no results
            comparing.redefine(self.results, definition, definition, self.arms)
        self.outcome_state = stored.outcomes  # its counts outlast `outcomes`
        self.outcomes: Outcomes | None = None
        self._follow_outcomes()
        self.deferred = stored.deferred  # calls for new weights since the last were planned
        self._gather_parts()

    def store(self) -> StoredLearner:
        return StoredLearner(
            names=self.arms.names,
            retired=self.arms.retired,
            paused=list(self.arms.paused),
            outcomes=self.outcome_state,
            traffic=storage.store(self.traffic),
            totals=self.totals.store(),
            results=self.results.store(),
            checks=self.checks.store(),
            truths=self.truths.store(),
            monitor=self.monitor.store(),
            policy=self.policy.store() if self.policy else None,
            maturity=self.maturity.store() if self.maturity else None,
            counts=self.counts,
            timeline=self.timeline.store(),
            allocation=self.allocations.latest,
            version=self.allocations.version,
            alerts=self.alerts.number,
            deferred=self.deferred,
            reviews=list(self.alerts.reviews),
            incidents=list(self.alerts.open.items()),
            incident_log=self.alerts.log.store(),
            sampled_at=self.sampled_at,
        )

    @property
    def nbytes(self) -> int:
        parts = (self.monitor, self.policy, self.maturity, self.results, self.timeline)
        return sum(part.nbytes for part in parts if part)

    def define(self, declared: Definition, paused: list[str], ts: float, join: Join | None) -> None:
        self.declared, definition = declared, pausing.in_force(declared, paused)
        before, self.definition = self.definition, definition
        self._follow_outcomes()
        old, self.algorithms = self.algorithms, definition.algorithms
        self.allocations.follow(definition)
        self.alerts.log.follow(definition)
        if self.monitor.has_incidents and self.algorithms.monitor.detector:
            self.alerts.end_retests(None, ts)
        if definition.algorithm_keys != before.algorithm_keys or not self.arms.names:
            if join and self.maturity and _plans_ahead(old) != _plans_ahead(self.algorithms):
                _hand_over.run(self.parts, join.observed)
            self._use_algorithms(join.unobserved() if join else np.zeros(len(self.totals)))
        self._set_arms(paused, ts, set(join.arms_in_use() if join else ()))
        if new_range := self._outdates(old):
            self.alerts.end_all(None, ts)
            self._forget(self.arms.slots.values())
        elif self.algorithms.monitor.name != old.monitor.name:
            self.alerts.end_reviews(None, ts)
            self.alerts.end_incidents(None, ts)
        elif self.policy:
            self.alerts.end_incidents(None, ts, "silence")
        comparing.redefine(self.results, before, definition, self.arms)
        self.checks.define(definition, ts)
        if not self.window:
            self.maturity = None
        elif new_range or not self.maturity:
            self._start_maturity()
        else:
            self.maturity.set_live(self.arms.live_flags())
        if join:
            if new_range:
                join.start_over()
            join.grow(len(self.totals))
        self._gather_parts()
        self.reallocate(ts)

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
        self.alerts.end_all(arm, ts)
        self._forget(slots)
        if self.maturity:
            self.maturity.clear(slots)
        self.write_off_pending(slots)
        is_all = comparing.reset(self.results, arm, self.definition, self.arms)
        self.checks.forget(None if is_all else arm, ts)
        self._gather_parts()
        self.reallocate(ts)
        return slots

    def restart_results(self, metrics: list[str]) -> None:
        comparing.restart(self.results, metrics, self.definition, self.arms)
        self._gather_parts()

    def expect_units(self) -> None:
        self.results.expect_units()
        self._gather_parts()

    def make_room(self, join: Join | None) -> None:
        """When a kernel has filled a comparison's tables, or the timeline's."""
        self.timeline.grow(len(self.totals))
        self.results.make_room(join.oldest_correctable if join else 0)
        self._gather_parts()

    def restart_monitor(self, ts: float) -> None:
        """It sees another share of the rewards from now on, which is no change in the arms."""
        self.alerts.end_all(None, ts)
        for slot in self.arms.slots.values():
            self.monitor.reset(slot)

    def rebuild(self) -> None:
        """After an unexpected error, trust nothing that was learnt. The totals stay."""
        self.monitor = Monitor(self.algorithms.monitor)
        config, seed = self.algorithms.policy, int(salt(self.name, self.definition), 16)
        self.policy = Recommender.new(config, seed) if config else None
        self.alerts.follow(self.monitor, self.latest_ts)
        self.results.restart_lift(self.definition.has_lift)
        self.results.drop(self.results.metrics)
        self.maturity = Maturity() if self.window else None
        self._grow(max(len(self.totals), len(self.arms.names)))
        for part in self._learning_parts():
            part.set_live(self.arms.live_flags())
        self._forget(range(len(self.arms.names)))

    @property
    def window(self) -> float:
        return self.definition.reward_window or 0.0

    @property
    def wait(self) -> float:
        """Seconds from a trial until the monitor sees it."""
        return self.maturity.wait(self.window) if self.maturity else 0.0

    @property
    def now(self) -> float:
        """The experiment's event time."""
        return self.maturity.now if self.maturity else self.latest_ts

    @property
    def latest_ts(self) -> float:
        """Of the last trial that the monitor has seen."""
        return float(self.traffic["ts"][0])

    def _follow_outcomes(self) -> None:
        if self.definition.outcomes and not self.outcomes:
            self.outcomes = Outcomes(self.name, self._out, self.outcome_state)
            self.outcome_state = self.outcomes.state
        elif self.outcomes and not self.definition.outcomes:
            self.outcomes.forget(self.outcomes.state.end)
            self.outcomes = None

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

    def _set_arms(self, paused: list[str], ts: float, in_use: set[int]) -> None:
        arms = self.arms
        wanted = dict.fromkeys(self.definition.arms or arms.slots)
        live, arms.paused = arms.live(), dict.fromkeys(paused)
        for name, slot in live.items():
            if name not in wanted or name in arms.paused:
                self.alerts.end_all(slot, ts)
                self.monitor.withdraw(slot, is_gone=True)
        arms.retire_others(wanted, ts)
        for slot in arms.free_long_retired(ts, in_use):
            self._clear(slot)
            self.results.clear(slot)
            self.checks.forget(slot, ts)
        reused, new = arms.add(wanted)
        if len(arms.names) > len(self.totals):
            self._grow(len(arms.names))
        self._forget(reused)  # EXP3 starts these at an even share of the earlier arms
        flags = arms.live_flags()
        for part in self._learning_parts():
            part.set_live(flags)
        self._forget(new)

    def _clear(self, slot: int) -> None:
        # The arm's figures move to the experiment's counters, which must never fall.
        self.counts.add("trials", float(self.totals.trials[slot]))
        self.counts.add("reward", float(self.totals.rewards[slot]))
        self.counts.add("streams")
        self.sampled_at.pop(slot, None)
        for part in self._parts_with_rows():
            part.clear(slot)

    def _grow(self, slots: int) -> None:
        for part in self._parts_with_rows():
            part.grow(slots)
        self._gather_parts()

    def _forget(self, slots: Iterable[int]) -> None:
        parts = self._learning_parts()
        for slot in slots:
            for part in parts:
                part.reset(slot)

    def _start_maturity(self, stored: StoredMaturity | None = None) -> None:
        self.maturity = Maturity(stored)
        self.maturity.grow(len(self.totals))

    def _parts_with_rows(self) -> list[Any]:
        """Each has a row for each arm, and can `grow` and `clear` them."""
        own = [self.totals, self.truths, self.timeline, *self._learning_parts()]
        return [*own, self.maturity] if self.maturity else own

    def _learning_parts(self) -> list[Monitor | Recommender]:
        return [self.monitor, self.policy] if self.policy else [self.monitor]

    def _gather_parts(self) -> None:
        """For the kernels. Needed after a new definition, and whenever a part replaces a table."""
        terms = Terms.of(*self.algorithms.ranges, self.window)
        self.bandit = bandit.tables_of(self.monitor, self.policy)
        maturity = self.maturity.tables if self.maturity else NO_MATURITY
        sums = (self.traffic, self.totals.table, *self.results.tables, self.timeline.tables)
        self.parts = Pinned.of(Parts(terms, *sums, maturity, self.bandit), _pin.run)

    def write_off_pending(self, slots: list[int]) -> None:
        """Without a window, rewards that never came would stay pending."""
        if self.policy and not self.definition.reward_window:
            self.policy.write_off_pending(slots)

    def reallocate(self, ts: float) -> None:
        self.deferred = 0
        if not self.policy:
            self.allocations.withdraw()
            return
        is_early = self.maturity and _plans_ahead(self.algorithms)
        names, spare = self.arms.names, self.policy.copy() if is_early else self.policy
        best, is_ranked = _allocate.run(self.parts, spare.tables, self.definition.floor)
        shares = zip(names, self.policy.weights(), strict=False)
        weights: Any = {name: share for name, share in shares if share}
        if not abs(sum(weights.values()) - 1) < 1e-6:
            raise ArithmeticError("the policy's weights do not add up to 1")
        ranking = None
        if is_ranked:
            indexes = dict(zip(names, self.policy.indexes(), strict=False))
            ranking = sorted(weights, key=indexes.__getitem__, reverse=True)
        recommended = names[best] or "" if best >= 0 else ""
        if self.definition.split:  # the policy has planned all the same, since it goes on learning
            recommended, weights, ranking = "", self.definition.fixed_shares, None
        self.allocations.publish(recommended, weights, ranking, ts)
        self.checks.follow(self.allocations.latest)


def _plans_ahead(algorithms: Algorithms) -> bool:
    return bool(algorithms.policy and algorithms.policy.is_auto)
