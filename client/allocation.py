"""Published weights, and the one draw that turns them into a choice."""

import math
import os
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from hashlib import sha256
from itertools import accumulate

from msgspec import Struct, json

# An arm of this name would race with the very number that decides the holdout. No name is empty.
_APART = {"holdout": "\nholdout"}

Slice = tuple[str, float, str]  # the winner of the race, a share of all units, and the arm they get


class Allocation(Struct, tag="allocation", frozen=True, gc=False):
    """How an experiment splits its traffic now."""

    experiment: str
    version: int
    recommended: str  # the arm that looks best; empty under a split, and before any reward
    weights: dict[str, float]
    salt: str
    holdout: float  # the share of traffic that gets an even split
    reward_window: float | None  # seconds; says whether rewards go by choice or by arm
    ts: float
    ranking: list[str] | None = None  # its first eligible arm gets the weight of the ineligible
    ramp: list[Slice] | None = None  # where a split has moved units as the race alone would not


class Choice(Struct, tag="choice", frozen=True, gc=False, omit_defaults=True):
    """The arm for one request."""

    experiment: str
    id: str
    arm: str
    propensity: float  # the chance that this arm had, within the holdout or outside it
    version: int
    unit: str | None
    holdout: bool
    ts: float
    restricted: bool = False  # whether `eligible` has ruled out an arm that has a weight


def exposure_of(choice: Choice) -> bytes:
    """The event that reports a choice: the same fields, under another type."""
    return json.encode(choice).replace(b'"choice"', b'"exposure"', 1)


class NoEligibleArm(ValueError):
    pass


class Chooser:
    """Draws from one allocation. docs/draw.md specifies it for other languages."""

    __slots__ = ("_weighted", "allocation")

    def __init__(self, allocation: Allocation) -> None:
        self.allocation = allocation
        self._weighted: tuple[list[str], list[float]] | None = None  # most are never drawn from

    def draw(
        self, id: str | int, unit: str | int | None, eligible: Iterable[str | int] | None, ts: float
    ) -> Choice:
        allocation, id, unit = self.allocation, str(id), None if unit is None else str(unit)
        salt, weights = allocation.salt, allocation.weights
        if eligible is not None:
            weights = {arm: weights[arm] for arm in map(str, eligible) if arm in weights}
            if not weights:
                raise NoEligibleArm(f"`eligible` names no live arm of {allocation.experiment!r}")
        restricted = len(weights) < len(allocation.weights)
        holdout = allocation.holdout > 0 and (
            uniform(f"{salt}\nholdout\n{id if unit is None else unit}") < allocation.holdout
        )
        if holdout:
            weights = dict.fromkeys(weights, 1.0)
        elif allocation.ranking and restricted:
            first = next(filter(weights.__contains__, allocation.ranking))
            weights[first] += max(0.0, 1 - math.fsum(weights.values()))
        if weights is allocation.weights:
            arms, bounds = self._weighted = self._weighted or _lay_out(weights)
        else:
            arms, bounds = _lay_out(weights)
        if unit is None:
            arm = arms[bisect_right(bounds, uniform(f"{salt}\nid\n{id}") * bounds[-1])]
        elif allocation.ramp and not holdout:
            arm = self._look_up(allocation.ramp, unit)
            arm = arm if arm in weights else self._race(f"{salt}\n\nagain", weights, unit)
        else:
            arm = self._race(salt, weights, unit)
        propensity, version = weights[arm] / bounds[-1], allocation.version
        return Choice(
            allocation.experiment, id, arm, propensity, version, unit, holdout, ts, restricted
        )

    def _race(self, salt: str, weights: dict[str, float], unit: str) -> str:
        """A race of exponentials: when weights change, few units get another winner."""
        key = (_APART if self.allocation.holdout > 0 else {}).get
        return max(
            weights, key=lambda a: math.log(uniform(f"{salt}\n{key(a, a)}\n{unit}")) / weights[a]
        )

    def _look_up(self, ramp: list[Slice], unit: str) -> str:
        salt, weights = self.allocation.salt, defaultdict[str, float](float)
        for winner, share, _ in ramp:
            weights[winner] += share
        winner = self._race(salt, weights, unit)
        shares, arms = zip(*(each[1:] for each in ramp if each[0] == winner), strict=True)
        bounds = list(accumulate(shares))
        return arms[bisect_right(bounds, uniform(f"{salt}\n\nramp\n{unit}") * bounds[-1])]


def new_id() -> str:
    return os.urandom(12).hex()


def uniform(text: str) -> float:
    """A number in (0, 1), from the first 52 bits of the text's SHA-256."""
    return ((int.from_bytes(sha256(text.encode()).digest()) >> 204) + 0.5) / 2**52


def _lay_out(weights: dict[str, float]) -> tuple[list[str], list[float]]:
    arms = sorted(weights)
    return arms, list(accumulate(map(weights.__getitem__, arms)))
