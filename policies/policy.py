"""A bandit policy for Python programs: checked arguments over the kernels."""

from math import inf, nan
from typing import Any

import numpy as np

from ..detectors import Alarm
from ..detectors.spec import check_sum, number, whole_number
from ..kernels.jit import Direct, kernel
from ..kernels.pinning import Pinned, unpin, write
from . import bandit
from .bandit import Bandit
from .catalog import make_config
from .config import BanditProblem, PolicyConfig

MAX_ARMS = 100_000


@Direct
@kernel
def _write(tables: Bandit, memory: Any) -> int:
    return write(tables, memory)


@Direct
@kernel
def _choose(pinned: Pinned[Bandit]) -> int:
    return bandit.choose(unpin(pinned))


@Direct
@kernel
def _learn(pinned: Pinned[Bandit], arm: int, total: float, trials: float, ts: float) -> bool:
    return bandit.learn(unpin(pinned), arm, total, trials, ts).alarmed


_plan = Direct(bandit.plan)


class Policy:
    """Chooses among arms numbered from 0, and learns from rewards in [0, 1].

    >>> policy = make_policy("auto", arms=2, seed=0)
    >>> for _ in range(200):
    ...     arm = policy.choose()
    ...     alarm = policy.update(arm, reward=arm)
    >>> int(policy.weights().argmax())
    1
    """

    def __init__(self, config: PolicyConfig, arms: int, seed: int | None = None) -> None:
        self.arms = arms
        self._config = config
        self._seed = seed
        self.reset()

    def choose(self, ts: float | None = None) -> int:
        """The arm to play. It counts as awaiting feedback until its `update`."""
        if ts is not None:
            number("ts", ts, -inf)
        return _choose.run(self._pinned)

    def update(
        self, arm: int, reward: float, trials: int = 1, ts: float | None = None
    ) -> Alarm | None:
        """Learn one reward, or the sum over `trials` pulls. Returns the arm's alarm, if any."""
        if not (type(arm) is int and arm >= 0 and arm < self.arms):
            arm = whole_number("arm", arm, 0, self.arms - 1)
        plain, count = type(reward) is float or type(reward) is int, 1.0
        if not (plain and trials == 1 and reward >= 0.0 and reward <= 1.0):
            reward, count = check_sum("reward", reward, trials, 0, 1)
        ts = nan if ts is None else number("ts", ts, -inf)
        if _learn.run(self._pinned, arm, reward, count, ts):
            return self._monitor and Alarm.of(self._monitor.last_alarm(arm))
        return None

    def weights(self) -> np.ndarray:
        """Each arm's share of the next pulls. All are above 0, and they sum to 1."""
        copy = self._recommender.copy()  # looking must not move the policy
        _plan.run(self._pinned.tables._replace(policy=copy.tables))
        return np.array(copy.weights())

    def reset(self) -> None:
        """Start again, as a new policy with the same seed would."""
        self._monitor, self._recommender = bandit.start(self._config, self.arms, self._seed)
        self._pin()

    def _pin(self) -> None:
        self._pinned = Pinned.of(bandit.tables_of(self._monitor, self._recommender), _write.run)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_pinned"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._pin()


def make_policy(spec: str, arms: int, seed: int | None = None, **options: Any) -> Policy:
    """The policy that `spec` names, as in `"glr-klucb:restart=local"`; options may be keywords."""
    arms = whole_number("arms", arms, 1, MAX_ARMS)
    seed = None if seed is None else whole_number("seed", seed, 0, 2**64 - 1)
    return Policy(make_config(spec, BanditProblem(arms), **options), arms, seed)
