"""Whether the exposures that arrive fit the shares that were published.

Exposures are judged in batches of event time, once the late ones should be in. Two tests run for
each arm: one on the units' first exposures, which are independent draws, and one on all exposures.
"""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct, field

from ...kernels import storage
from ...kernels.storage import StoredTable
from ...kernels.tables import Record, grown, table
from .boundary import critical_value

_ALPHA = 0.002  # the chance of any false alert
_HASTE = 10  # this tunes the boundary for a tenth of the trials that the results' is tuned for
_BATCH_PER_ARM = 25  # exposures
_IN_FLIGHT = 2.0  # seconds for which an exposure is always waited for
_SENDERS_LAG = 60.0  # seconds after a new split in which only a `version` says which one applied
_RETURN_SLACK = 0.1  # an arm may truly bring its units back this much more or less often
_SILENT = 5.0  # exposures that an arm has missed in a row
_KEPT_SHARES = 512  # over all arms and allocations

_JUDGED, _CLOSING, _NEXT = range(3)  # the batches
_FIRST, _EVERY = range(2)  # the tests


class Tally(Record):
    observed: float
    expected: float
    variance: float
    information: float  # the variance if no unit came twice


class Shares(Struct, array_like=True, gc=False):
    """An allocation."""

    version: int
    since: float
    by_slot: list[float]
    is_fixed: bool
    is_ranked: bool
    #: The least part of the whole weight that a request loses if some arm is not eligible.
    least: float


class Imbalance(NamedTuple):
    arm: int
    expected: float  # these two are shares
    observed: float
    since: float
    exposures: float
    score: float
    critical: float


class BalanceState(Struct, gc=False):
    history: dict[int, Shares] = field(default_factory=dict)  # by version, oldest first
    #: By version, batch and slot: the first exposures, all of them, and their variance in trials.
    drawn: dict[int, dict[int, dict[int, list[int]]]] = field(default_factory=dict)
    exposures: int = 0
    #: By slot: `exposures` and `latest` when it last had one.
    heard: dict[int, tuple[int, float]] = field(default_factory=dict)
    waiting: int = 0  # exposures that are not judged yet
    latest: float = -math.inf
    since: float = math.inf  # the time of the first exposure that is judged
    cutoff: float = math.inf  # the closing batch has the exposures up to this time
    lateness: float = 0.0  # the most that an exposure has lately had
    trusts_ranked: bool = True
    #: The arm that is out of balance, and its excess of exposures over their information.
    found: tuple[int, float] | None = None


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

    def follow(self, version: int, by_slot: list[float], is_fixed: bool, is_ranked: bool) -> None:
        """A new allocation."""
        state, history = self._state, self._state.history
        if len(by_slot) > len(self._tallies):
            self._tallies = grown(Tally, self._tallies, len(by_slot))
        least = min(filter(None, by_slot))
        history[version] = Shares(version, state.latest, by_slot, is_fixed, is_ranked, least)
        while len(history) > max(8, _KEPT_SHARES // len(by_slot)):
            self._tally(oldest := next(iter(history)))
            del history[oldest]

    def shares_for(self, version: int | None, ts: float) -> Shares | None:
        """Those by which an exposure was drawn, if that can be told."""
        state = self._state
        if version is not None:
            if version not in state.history:  # its fellows may have been counted, and it cannot be
                self._void()
            return state.history.get(version)
        for shares in reversed(state.history.values()):
            if ts >= shares.since:
                return shares if shares.is_fixed and ts >= shares.since + _SENDERS_LAG else None
        return None

    def add(
        self, shares: Shares, arm: int, propensity: float | None, ts: float, visit: int
    ) -> None:
        """An exposure that may have been drawn from all arms, at its unit's `visit` from 1 on."""
        state = self._state
        share = shares.by_slot[arm] if arm < len(shares.by_slot) else 0.0
        if shares.is_ranked:
            # Under a ranking, a draw from fewer arms shows only in the first of them.
            state.trusts_ranked &= propensity is None or math.isclose(propensity, share)
        if propensity is None:
            is_checked = shares.is_fixed
        else:
            is_checked = abs(propensity - share) < 0.006 and (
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
        counts = state.drawn.setdefault(shares.version, {}).setdefault(batch, {})
        counts = counts.setdefault(arm, [0, 0, 0])
        counts[0] += visit == 1
        counts[1] += 1
        counts[2] += 2 * visit - 1  # a unit's n exposures go together, and so count n² times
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
        if state.found and arm in (None, state.found[0]):
            state.found = None

    def _tally(self, version: int) -> None:
        """Move the exposures of one allocation into the tables."""
        shares = np.zeros((len(self._tallies), 1))
        by_slot = self._state.history[version].by_slot
        shares[: len(by_slot), 0] = by_slot
        for batch, drawn in self._state.drawn.pop(version, {}).items():
            counts, tallies = np.zeros((len(self._tallies), 3)), self._tallies[:, batch]
            counts[list(drawn)] = list(drawn.values())
            sums = counts.sum(axis=0)
            tallies["observed"] += counts[:, :2]
            tallies["expected"] += shares * sums[:2]
            tallies["variance"] += shares * (1 - shares) * sums[::2]
            tallies["information"] += np.maximum(shares, 0.01) * (1 - shares) * sums[:2]

    def _void(self) -> None:
        if self._state.waiting:
            self._state.drawn, self._state.waiting = {}, 0
            self._tallies[:, _CLOSING:] = 0

    def _close_batch(self) -> None:
        state = self._state
        for version in list(state.drawn):
            self._tally(version)
        tallies = self._tallies.view(np.float64).reshape(*self._tallies.shape, -1)
        tallies[:, _JUDGED] += tallies[:, _CLOSING]
        tallies[:, _CLOSING], tallies[:, _NEXT] = tallies[:, _NEXT], 0
        state.waiting = int(self._tallies["observed"][:, _CLOSING, _EVERY].sum())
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
        observed, expected = judged["observed"], judged["expected"]
        exposures = observed.sum(axis=0).tolist()
        if not exposures[_EVERY]:
            return
        alpha = _ALPHA / observed.size
        critical = np.array([critical_value(_HASTE * max(1, n), alpha, 1e9) for n in exposures])
        slack = _RETURN_SLACK * (expected - expected[:, :1])
        scores = _scores(judged, expected, slack)
        # Of two arms, one has as many too few as the other has too many. Name the one that lacks.
        strength = np.abs(scores) / critical
        if strength.max() > 1:
            lacking = np.where(scores < 0, strength, 0)
            is_lack = lacking.max() >= 0.8 * strength.max() or np.count_nonzero(expected[:, 1]) <= 2
            named = lacking if is_lack and lacking.any() else strength
            arm, test = np.unravel_index(named.argmax(), named.shape)
            count = exposures[test]
            shares = expected[arm, test].item() / count, observed[arm, test].item() / count
            statistic = (strength.max() * critical[test]).item(), critical[test].item()
            found = Imbalance(int(arm), *shares, state.since, count, *statistic)
            if not state.found:
                state.found = (
                    found.arm,
                    (
                        (observed - expected)[arm, test] / max(1, judged["information"][arm, test])
                    ).item(),
                )
                yield found
            judged[...], state.since = 0, state.latest  # fresh exposures will show whether it lasts
        elif state.found:
            arm, slope = state.found
            shift = slope * judged["information"]  # that the same fault would give
            against = _scores(judged, expected + shift, 0.0)[arm, _EVERY] / critical[_EVERY]
            if abs(against) > 1 and (3 * abs(observed - expected) < abs(shift))[arm, _EVERY]:
                state.found = None
                yield None


def _scores(tallies: Any, expected: Any, slack: Any) -> Any:
    """Each arm's and test's excess over what is expected, in standard deviations."""
    excess, variance = tallies["observed"] - expected, tallies["variance"]
    # A small arm's count has a long tail upwards.
    variance = variance + np.maximum(excess, 0) * np.maximum(1, variance / np.maximum(expected, 1))
    return np.sign(excess) * np.maximum(np.abs(excess) - slack, 0) / np.sqrt(variance + 1)


def is_restricted(shares: Shares, arm: int, propensity: float) -> bool:
    """Whether the propensity is one of a draw from fewer arms."""
    share = shares.by_slot[arm] if arm < len(shares.by_slot) else 0.0
    if shares.is_ranked or not 0 < share < 1:
        return False
    return propensity >= max(share + 0.006, 0.99 * share / (1 - shares.least))
