"""A bandit policy for Python programs: checked arguments over the kernels."""

import math
from typing import Any

import numpy as np

from ..detectors.detector import Alarm
from ..detectors.jit import Direct
from ..detectors.spec import check_sum, number, whole_number
from . import step
from .catalog import Task, make_recipe
from .recipe import Recipe
from .state import Bandit
from .weights import plan

MAX_ARMS = 100_000

_choose, _learn = Direct(step.choose), Direct(step.learn)


class Policy:
    """Chooses among arms numbered from 0, and learns from rewards in [0, 1].

    >>> policy = make_policy("auto", arms=2, seed=0)
    >>> for _ in range(200):
    ...     arm = policy.choose()
    ...     alarm = policy.update(arm, reward=arm)
    >>> int(policy.weights().argmax())
    1
    """

    def __init__(self, recipe: Recipe, arms: int, seed: int | None = None) -> None:
        self.arms = arms
        self._recipe = recipe
        self._seed = seed
        self.reset()

    def choose(self, ts: float | None = None) -> int:
        """The arm to play. It counts as awaiting feedback until its `update`."""
        if ts is not None:
            number("ts", ts, -math.inf)
        return _choose.run(self.bandit)

    def update(
        self, arm: int, reward: float, trials: int = 1, ts: float | None = None
    ) -> Alarm | None:
        """Learn one reward, or the sum over `trials` pulls. Returns the arm's alarm, if any."""
        if not (type(arm) is int and 0 <= arm < self.arms):
            arm = whole_number("arm", arm, 0, self.arms - 1)
        if not (
            (type(reward) is float or type(reward) is int) and trials == 1 and 0 <= reward <= 1
        ):
            reward, _ = check_sum("reward", reward, trials, 0, 1)
        ts = math.nan if ts is None else number("ts", ts, -math.inf)
        if _learn.run(self.bandit, arm, reward, trials, ts):
            return Alarm.latest(self.bandit.arms[arm].test)
        return None

    def weights(self) -> np.ndarray:
        """Each arm's share of the next pulls. All are above 0, and they sum to 1."""
        core, arms = np.copy(self.bandit.core), np.copy(self.bandit.arms)  # pyright: ignore
        plan(self.bandit._replace(core=core, arms=arms))  # looking must not move the policy
        return arms["weight"].copy()

    def reset(self) -> None:
        """Start again, as a new policy with the same seed would."""
        self.bandit: Bandit = self._recipe.start(self.arms, self._seed)


def make_policy(spec: str, arms: int, seed: int | None = None, **options: Any) -> Policy:
    """The policy that `spec` names, as in `"glr-klucb:restart=local"`; options may be keywords."""
    arms = whole_number("arms", arms, 1, MAX_ARMS)
    seed = None if seed is None else whole_number("seed", seed, 0, 2**64 - 1)
    return Policy(make_recipe(spec, Task(arms), **options), arms, seed)
