"""Gathers the exposures that arrive, beside what the published shares would give.

They are judged in batches of event time, once the late ones should be in.
"""

import math
from collections.abc import Iterator

import numpy as np
from msgspec import Struct, field

from ...kernels import storage
from ...kernels.storage import StoredTable
from ...kernels.tables import grown, table
from . import imbalance
from .imbalance import EVERY, Imbalance, Tally

_BATCH_PER_ARM = 25  # exposures
_IN_FLIGHT = 2.0  # seconds for which an exposure is always waited for
_SENDERS_LAG = 60.0  # seconds after a new split in which only a `version` says which one applied
_SILENT = 5.0  # exposures that an arm has missed in a row
_ROUNDING = 0.006  # of a logged propensity
_KEPT_SHARES = 512  # over all arms and allocations

_JUDGED, _CLOSING, _NEXT = range(3)  # the batches


class Shares(Struct, array_like=True, gc=False):
    """An allocation."""

    version: int
    since: float  # no earlier exposure was drawn by it
    surely_since: float
    by_slot: list[float]
    least: float  # of the shares that are not 0
    is_fixed: bool
    is_ranked: bool

    def of(self, arm: int) -> float:
        return self.by_slot[arm] if arm < len(self.by_slot) else 0.0

    def are_restricted(self, arm: int, propensity: float) -> bool:
        """Whether the propensity is one of a draw from fewer arms."""
        share = self.of(arm)
        if self.is_ranked or not 0 < share < 1:
            return False
        return propensity >= max(share + _ROUNDING, 0.99 * share / (1 - self.least))


class Drawn(Struct, array_like=True, gc=False):
    """An arm's exposures."""

    first: int = 0  # of their units
    every: int = 0
    squares: int = 0  # the sum over units of the square of their exposures


class BalanceState(Struct, gc=False):
    history: dict[int, Shares] = field(default_factory=dict)  # by version, oldest first
    #: By version, batch and slot. They are moved to the tallies only now and then.
    drawn: dict[int, dict[int, dict[int, Drawn]]] = field(default_factory=dict)
    forgotten: tuple[int, int] = (0, 0)  # the range of versions that have left the history
    exposures: int = 0
    #: By slot: `exposures` and `latest` when it last had one.
    heard: dict[int, tuple[int, float]] = field(default_factory=dict)
    waiting: int = 0  # exposures that are not judged yet
    latest: float = -math.inf
    since: float = math.inf  # the time of the first exposure that is judged
    cutoff: float = math.inf  # the closing batch has the exposures up to this time
    lateness: float = 0.0  # the most that an exposure has lately had
    trusts_ranked: bool = True
    found: Imbalance | None = None  # until it is over


class StoredBalance(Struct):
    state: BalanceState
    tallies: StoredTable


class Balance:
    __slots__ = ("_state", "_tallies")

    def __init__(self, stored: StoredBalance | None = None) -> None:
        self._state = stored.state if stored else BalanceState()
        self._tallies = storage.load(Tally, stored.tallies) if stored else table(Tally, 0, 3, 2)

    def store(self) -> StoredBalance:
        return StoredBalance(self._state, storage.store(self._tallies))

    def follow(
        self, version: int, ts: float, by_slot: list[float], is_fixed: bool, is_ranked: bool
    ) -> None:
        """A new allocation."""
        state, history = self._state, self._state.history
        if len(by_slot) > len(self._tallies):
            self._tallies = grown(Tally, self._tallies, len(by_slot))
        least = min(filter(None, by_slot))
        times = state.latest, max(state.latest, ts) + _SENDERS_LAG if history else -math.inf
        history[version] = Shares(version, times[0], times[1], by_slot, least, is_fixed, is_ranked)
        while len(history) > max(8, _KEPT_SHARES // len(by_slot)):
            self._tally(oldest := next(iter(history)))
            del history[oldest]
            state.forgotten = (state.forgotten[0] or oldest, oldest + 1)

    def look_up(self, version: int | None, ts: float) -> Shares | None:
        """The shares by which an exposure was drawn, if that can be told. One from a forgotten
        version cannot be counted, so it voids the open batches, which may hold its fellows."""
        state = self._state
        if version is not None:
            if version in range(*state.forgotten):
                self._void()
            return state.history.get(version)
        for shares in reversed(state.history.values()):
            if ts >= shares.since:
                return shares if shares.is_fixed and ts >= shares.surely_since else None
        return None

    def add(
        self, shares: Shares, arm: int, propensity: float | None, ts: float, visit: int
    ) -> None:
        """An exposure that may have been drawn from all arms, at its unit's `visit` from 1 on."""
        state, share = self._state, shares.of(arm)
        if shares.is_ranked:
            # Under a ranking, a draw from fewer arms shows only in the first of them.
            state.trusts_ranked &= propensity is None or math.isclose(propensity, share)
        if propensity is None:
            is_checked = shares.is_fixed
        else:
            is_checked = abs(propensity - share) < _ROUNDING and (
                state.trusts_ranked or not shares.is_ranked
            )
        if ts > state.latest:
            state.latest = ts
        elif state.latest - ts > state.lateness:
            state.lateness = state.latest - ts
        if not is_checked:
            return
        if state.cutoff == math.inf:
            state.cutoff = state.since = ts
        batch = _CLOSING if ts <= state.cutoff else _NEXT
        by_arm = state.drawn.setdefault(shares.version, {}).setdefault(batch, {})
        drawn = by_arm.get(arm) or by_arm.setdefault(arm, Drawn())
        drawn.first += visit == 1
        drawn.every += 1
        drawn.squares += 2 * visit - 1
        state.waiting += 1
        state.exposures += 1
        state.heard[arm] = (state.exposures, state.latest)

    def deadline(self, allowed_lateness: float) -> float:
        """The event time past which the closing batch is judged."""
        state = self._state
        if state.waiting < _BATCH_PER_ARM * len(self._tallies):
            return math.inf
        return state.cutoff + _IN_FLIGHT + min(2 * state.lateness, allowed_lateness)

    def judge(self, now: float, allowed_lateness: float) -> Iterator[Imbalance | None]:
        """Yields an imbalance when it is first found, and None when it is over. An infinite
        `now` says that no more exposures will come."""
        state = self._state
        while now > self.deadline(allowed_lateness) or (now == math.inf and state.waiting):
            self._close_batch()
            if now == math.inf or not self._awaits_an_arm(allowed_lateness):
                yield from self._test()

    @property
    def latest(self) -> float:
        return self._state.latest

    def clear(self, arm: int | None) -> None:
        """Forget one arm's exposures, or all."""
        state, slots = self._state, slice(None) if arm is None else slice(arm, arm + 1)
        for version in list(state.drawn):
            self._tally(version)
        self._tallies[slots] = 0
        if state.found and arm in (None, state.found.arm):
            state.found = None

    def _tally(self, version: int) -> None:
        """Move the exposures of one allocation into the tables."""
        shares = np.zeros((len(self._tallies), 1))
        by_slot = self._state.history[version].by_slot
        shares[: len(by_slot), 0] = by_slot
        for batch, by_arm in self._state.drawn.pop(version, {}).items():
            tallies, drawn = self._tallies[:, batch], by_arm.values()
            observed = np.array([(each.first, each.every) for each in drawn])
            first, every = observed.sum(axis=0)
            variance = shares * (1 - shares)
            tallies["observed"][list(by_arm)] += observed
            tallies["expected"] += shares * (first, every)
            tallies["variance"] += variance * (first, sum(each.squares for each in drawn))
            tallies["information"] += np.maximum(variance, 0.01) * (first, every)

    def _void(self) -> None:
        if self._state.waiting:
            self._state.drawn, self._state.waiting = {}, 0
            self._tallies[:, _CLOSING:] = 0

    def _close_batch(self) -> None:
        state = self._state
        for version in list(state.drawn):
            self._tally(version)
        tallies = self._tallies
        for name in Tally.dtype.names or ():
            tallies[name][:, _JUDGED] += tallies[name][:, _CLOSING]
        tallies[:, _CLOSING], tallies[:, _NEXT] = tallies[:, _NEXT], 0
        state.waiting = int(self._tallies["observed"][:, _CLOSING, EVERY].sum())
        state.cutoff, state.lateness = state.latest, state.lateness / 2

    def _awaits_an_arm(self, allowed_lateness: float) -> bool:
        """Whether one has fallen silent, and may only be late."""
        state = self._state
        for arm, share in enumerate(next(reversed(state.history.values())).by_slot):
            exposures, ts = state.heard.get(arm, (0, state.since))
            missed = (state.exposures - exposures) * share
            if missed >= _SILENT and state.latest < ts + allowed_lateness:
                return True
        return False

    def _test(self) -> Iterator[Imbalance | None]:
        state, judged = self._state, self._tallies[:, _JUDGED]
        if found := imbalance.find(judged, state.since):
            judged[...], state.since = 0, state.latest  # fresh exposures will show whether it lasts
            if not state.found:
                state.found = found
                yield found
        elif state.found and imbalance.is_over(judged, state.found):
            state.found = None
            yield None
