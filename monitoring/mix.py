"""A bandit moves its traffic to better arms, which lifts their joint rate. That is no cycle.

So a day's rates are fitted as the product of a factor for each arm and one for each hour.
"""

from typing import Annotated, Any

from ..kernels.jit import kernel
from ..kernels.tables import Record, Table

HOURS = 24

_PRIOR_REWARDS = 16.0  # arms are expected to differ by about a quarter
_ROUNDS = 30
_ERROR_SHARE = 0.1  # the variance that the correction adds, as a share of its mean square


class ArmDay(Record):
    trials: Annotated[Any, ("<f4", HOURS)]
    rewards: Annotated[float, "<f4"]
    factor: Annotated[float, "<f4"]  # scratch


@kernel
def allow_for_arms(arms: Table[ArmDay], trials: Any, rewards: Any) -> float:
    """Weight each hour's `trials` by how good its arms were. Their sum stays. Returns the variance
    that this may have added to the day's harmonics."""
    whole, of_arms = sum_of(trials), 0.0
    for arm in arms:
        of_arms += sum_of(arm.trials)
    if abs(of_arms - whole) > 1e-3 * whole:  # the arms were not kept apart all day
        return 0.0
    for _ in range(_ROUNDS):
        for arm in arms:
            expected = _PRIOR_REWARDS
            for hour in range(HOURS):
                expected += arm.trials[hour] * rewards[hour] / trials[hour] if trials[hour] else 0.0
            arm.factor = (_PRIOR_REWARDS + arm.rewards) / expected
        mean_factor = 0.0
        for arm in arms:
            mean_factor += arm.factor
        mean_factor /= len(arms)
        for hour in range(HOURS):
            weighted = 0.0
            for arm in arms:
                weighted += arm.trials[hour] * arm.factor / mean_factor
            trials[hour] = weighted or trials[hour]
    scale, moved = whole / sum_of(trials), 0.0
    for hour in range(HOURS):
        trials[hour], counted = trials[hour] * scale, 0.0
        for arm in arms:
            counted += arm.trials[hour]
        moved += (trials[hour] - counted) ** 2 / counted / whole if counted else 0.0
    return _ERROR_SHARE * moved


@kernel
def sum_of(hours: Any) -> float:
    whole = 0.0
    for hour in range(HOURS):
        whole += hours[hour]
    return whole
