"""Which arms matter most."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ..engine.incidents import Incident
from ..engine.learner import Learner
from ..engine.status import Status

_FEW = 3  # so that no one reason fills a chart


def matching(names: Iterable[str], text: str) -> list[str]:
    """The names that hold the text in any letter case, the closest first."""
    text = text.casefold()
    return sorted((name for name in names if text in name.casefold()), key=len)


def rank_streams(learner: Learner, incidents: list[Incident]) -> list[int]:
    """A monitor's slots: those of these incidents, and then the busiest."""
    return _with_rest(learner, _troubled(incidents), learner.totals.trials)


def rank_arms(
    learner: Learner, status: Status, incidents: list[Incident], trials: Any
) -> list[int]:
    """The slots of arms that are compared. `trials` has a row for each column that is shown."""
    shares, live = status.shares(), [arm for arm in status.arms if arm.live and arm.trials]
    most_served = sorted(shares, key=shares.__getitem__, reverse=True)[:_FEW]
    best = sorted((arm for arm in live if arm.rate == arm.rate), key=lambda arm: -arm.rate)[:1]
    control = [status.control] if status.definition["control"] or status.definition["split"] else []
    first = [*_troubled(incidents)[:_FEW], *(arm.name for arm in best), *control, *most_served]
    is_live = np.array(learner.arms.live_flags())
    traffic = np.linspace(1, 2, len(trials)) @ trials  # the recent counts for more
    return _with_rest(learner, first, traffic + is_live * (traffic.sum() + 1))


def _troubled(incidents: list[Incident]) -> list[str | None]:
    names = (each.alert.arm for each in incidents if each.verdict != "refuted")
    return list(dict.fromkeys(filter(None, names)))


def _with_rest(learner: Learner, first: list[str | None], trials: Any) -> list[int]:
    names, slots = learner.arms.names, learner.arms.slots
    busiest = np.argsort(-trials[: len(names)], kind="stable").tolist()
    ranked = dict.fromkeys([*(slots[name] for name in first if name in slots), *busiest])
    return [slot for slot in ranked if names[slot] is not None]
