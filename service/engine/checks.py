"""The alerts of a test: an arm that is surely worse on a guardrail, and one out of balance."""

import math

import numpy as np
from msgspec import Struct, field

from ...client.allocation import Allocation
from ..results.balance import Balance, Shares, StoredBalance
from ..results.estimate import Estimate
from ..results.imbalance import Imbalance
from ..results.results import Results
from .alerting import Alerts, Finding
from .arms import Arms
from .definition import Definition
from .events import Exposure

# The guardrails' intervals together miss with this chance, and half of that is on the bad side.
_ALPHA = 0.01
_EVENTS_PER_ARM = 50  # from one look at the guardrails to the next


class CheckState(Struct, gc=False):
    events: int = 0  # since the last look
    breaches: dict[str, dict[int, int]] = field(default_factory=dict)  # alerts, by metric and slot
    imbalance: tuple[int, int] | None = None  # the slot, and its alert


class StoredChecks(Struct):
    state: CheckState = field(default_factory=CheckState)
    balance: StoredBalance | None = None


class Checks:
    __slots__ = (
        "_alerts",
        "_arms",
        "_definition",
        "_is_fixed",
        "_latest",
        "_results",
        "balance",
        "state",
    )

    def __init__(
        self,
        definition: Definition,
        results: Results,
        alerts: Alerts,
        arms: Arms,
        latest: Allocation | None,
        stored: StoredChecks | None,
    ) -> None:
        self._definition, self._results, self._alerts, self._arms = (
            definition,
            results,
            alerts,
            arms,
        )
        self._is_fixed = definition.fixed_shares is not None
        self._latest, self.state = latest, stored.state if stored else CheckState()
        # It is made for the first exposure that it can check.
        self.balance = Balance(stored.balance) if stored and stored.balance else None

    def store(self) -> StoredChecks:
        return StoredChecks(self.state, self.balance and self.balance.store())

    def define(self, definition: Definition, ts: float) -> None:
        """An arm that gets no more traffic can do no more harm."""
        before, self._definition = self._definition, definition
        if self._is_fixed != (definition.fixed_shares is not None):
            self._is_fixed, self._latest = not self._is_fixed, None  # its weights may be the same
        served, guarded = self._served(), definition.guardrails
        for metric, breaches in self.state.breaches.items():
            is_kept = metric in guarded and definition.metrics[metric] == before.metrics[metric]
            is_kept &= definition.control_arm == before.control_arm
            for slot in [slot for slot in breaches if not (is_kept and slot in served)]:
                self._alerts.resolve(breaches.pop(slot), "accepted", ts)
        self.state.breaches = {name: each for name, each in self.state.breaches.items() if each}
        if definition.mode == "monitor" or (
            self.state.imbalance and self.state.imbalance[0] not in served
        ):
            self._forget_balance(None, ts)
        if definition.mode == "monitor":
            self.balance = self._latest = None

    def forget(self, slot: int | None, ts: float) -> None:
        """One arm's evidence, or all."""
        for breaches in self.state.breaches.values():
            for each in [each for each in breaches if slot in (None, each)]:
                self._alerts.resolve(breaches.pop(each), "accepted", ts)
        self._forget_balance(slot, ts)

    def follow(self, allocation: Allocation | None) -> None:
        is_new, self._latest = allocation is not self._latest, allocation
        if self.balance and allocation and is_new:
            self._follow_latest(self.balance, allocation)

    def how_drawn(self, event: Exposure, arm: int, ts: float) -> tuple[Shares | None, bool]:
        """The shares that an exposure should fit, if any; and whether its request has ruled out
        some arms."""
        if event.restricted is True or event.propensity == 1:
            return None, True
        if not self.balance:
            if not self._latest or (event.version is None and not self._is_fixed):
                return None, False
            self.balance = Balance()
            self._follow_latest(self.balance, self._latest)
        if event.holdout or (event.holdout is None and self._definition.holdout):
            return None, False
        shares = self.balance.look_up(event.version, ts)
        if shares and event.propensity and shares.are_restricted(arm, event.propensity):
            return None, True
        return shares, False

    @property
    def deadline(self) -> float:
        """The event time past which there are exposures to judge."""
        lateness = self._definition.allowed_lateness
        return self.balance.deadline(lateness) if self.balance else math.inf

    def judge_balance(self, now: float) -> None:
        balance = self.balance
        for found in balance.judge(now, self._definition.allowed_lateness) if balance else ():
            ts = balance.latest if balance else now
            if found:
                self.state.imbalance = (found.arm, self._publish_imbalance(found, ts))
            elif self.state.imbalance:
                self._alerts.resolve(self.state.imbalance[1], "recovered", ts)
                self.state.imbalance = None

    def note_event(self, ts: float) -> None:
        """The further metrics have had a trial or a reward."""
        self.state.events += 1
        if self.state.events >= _EVENTS_PER_ARM * len(self._arms.slots):
            self.judge_guardrails(ts)

    def judge_guardrails(self, ts: float) -> None:
        self.state.events, guarded = 0, self._definition.guardrails
        for metric in guarded:
            comparison = self._results.further[metric]
            rows = comparison.estimates(len(self._arms.slots), _ALPHA / len(guarded))
            found = Estimate(*rows.T)
            sign = 1 if self._definition.metrics[metric].better == "lower" else -1
            with np.errstate(all="ignore"):
                error = np.sqrt(found.variance + found.control_variance)
                scores = sign * (found.mean - found.control_mean) / error
            harm, breaches = scores / found.critical, self.state.breaches.setdefault(metric, {})
            for slot in [slot for slot in breaches if harm[slot] < 0.5]:
                self._alerts.resolve(breaches.pop(slot), "recovered", ts)
            for slot in np.flatnonzero(harm > 1).tolist():
                if slot not in breaches and slot in self._served():
                    own = Estimate(*rows[slot].tolist())
                    figures = (own.control_mean, own.mean, scores[slot].item(), own.critical)
                    finding = Finding(*figures, comparison.since, comparison.trials, metric)
                    name = self._arms.names[slot] or ""
                    breaches[slot] = self._alerts.publish_finding("guardrail", name, finding, ts)

    def _served(self) -> set[int]:
        names = self._definition.fixed_shares or self._definition.arms or ()
        return {self._arms.slots[name] for name in names if name not in self._arms.paused}

    def _follow_latest(self, balance: Balance, latest: Allocation) -> None:
        by_slot = [latest.weights.get(name or "", 0.0) for name in self._arms.names]
        balance.follow(
            latest.version, latest.ts, by_slot, self._is_fixed, latest.ranking is not None
        )

    def _forget_balance(self, slot: int | None, ts: float) -> None:
        if self.balance:
            self.balance.clear(slot)
        if self.state.imbalance and slot in (None, self.state.imbalance[0]):
            self._alerts.resolve(self.state.imbalance[1], "accepted", ts)
            self.state.imbalance = None

    def _publish_imbalance(self, found: Imbalance, ts: float) -> int:
        figures = (found.expected, found.observed, found.score, found.critical)
        finding = Finding(*figures, found.since, found.exposures, None)
        name = self._arms.names[found.arm] or ""
        return self._alerts.publish_finding("imbalance", name, finding, ts)
