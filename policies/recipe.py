"""A policy as a choice of parts, and the tables that it starts from."""

from dataclasses import dataclass, field
from typing import Any, cast

import numpy as np

from ..detectors.detector import Detector
from ..detectors.jit import table
from ..detectors.state import NO_TEST, TEST_SETTINGS, Point, new_test
from ..detectors.thresholds import MULTISCALE
from .memory import change_memory
from .state import BELIEFS, LOCAL_RESTART, SETTINGS, Arm, Bandit, Core, Entry

#: Many arms share a process, so each keeps a shorter hull than a detector on its own does.
ARM_HULL_POINTS = 40


@dataclass(frozen=True)
class Recipe:
    core: dict[str, float] = field(default_factory=dict)  # fields of `Core`
    detector: Detector | None = None
    window: int = 0

    @classmethod
    def for_monitor(cls) -> "Recipe":
        """Never chooses. Its means are those since each arm's last alarm."""
        return cls({"memory": LOCAL_RESTART})

    def start(self, arms: int, seed: int | None) -> Bandit:
        """A bandit that has seen nothing, with all its arms live."""
        core = table(Core, 1)
        self._tune(core)
        core["random"], rotation = np.random.SeedSequence(seed).generate_state(2, np.uint64)
        core["rotation"] = rotation >> 32
        core["live"] = arms
        rows, points = self.new_arms(arms)
        rows["live"] = True
        rows["preference"] = 1 / max(1, arms)
        return Bandit(core, rows, points, table(Entry, self.window))

    def take_over(self, old: Bandit) -> Bandit:
        """A bandit of this recipe that knows what `old` had learnt. `old` is used up."""
        core, arms, points = cast(Any, old[:3])
        had_beliefs = core["memory"][0] == BELIEFS
        self._tune(core)
        fresh, fresh_points = self.new_arms(len(arms))
        if (
            points.shape == fresh_points.shape
            and (arms["test"]["kind"] == fresh["test"]["kind"]).all()
        ):
            for name in TEST_SETTINGS:
                arms["test"][name] = fresh["test"][name]
            arms["test"]["slack"] = 0
        else:
            arms["test"], points = fresh["test"], fresh_points
            arms["case"]["turned"] = False
        arms["test"]["level"] = 1
        if self.window == len(old.window) and had_beliefs == (core["memory"][0] == BELIEFS):
            return Bandit(core, arms, points, old.window)
        bandit = Bandit(core, arms, points, table(Entry, self.window))
        change_memory(bandit)
        return bandit

    def _tune(self, core: np.ndarray) -> None:
        for name in SETTINGS:
            core[name] = self.core.get(name, 0)
        # Published thresholds stay as published.
        core["watchful"] = bool(self.detector and self.detector.settings.get("rule") == MULTISCALE)

    def new_arms(self, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Rows for `count` more arms, not yet live, and their points."""
        rows = table(Arm, count)
        if self.detector is None:
            test, points = new_test({"kind": NO_TEST}), 0
        else:
            test, points = self.detector.tests, self.detector.points_within(ARM_HULL_POINTS)
        rows["test"] = test
        rows["belief"]["chance"][:, 0] = 1
        return rows, table(Point, count, points)
