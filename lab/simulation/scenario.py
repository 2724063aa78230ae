"""A world of Bernoulli arms whose means change at known steps."""

import json
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from ...service import limits
from ...service.config import lower_keys, read_text
from ...service.engine.definition import IN_SECONDS, Window, explain
from ...service.errors import UserError

Delay = Annotated[float, Field(ge=0), IN_SECONDS]


class Scenario(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )

    name: str = "scenario"
    horizon: int = Field(ge=2, le=10**9)
    """The number of steps."""
    batch: int = Field(default=1, ge=1, le=10**7)
    """Rewards reach the policy after every so many steps."""
    starts: list[int] = Field(min_length=1)
    """The steps, counted from 0, from which each row of `means` holds."""
    means: list[list[Annotated[float, Field(ge=0, le=1)]]]
    """A row for each start, with a mean for each arm."""
    steps_per_day: float | None = Field(default=None, gt=0)
    """Gives each step a time, which policies may know."""
    cycle: float = Field(default=0.0, ge=0, le=1)
    """Every mean is multiplied by 1 + cycle · sin(2πt / steps_per_day)."""
    reward_window: Window | None = None
    """Only rewards above 0 are sent, and they count within this time, as '24h' or seconds."""
    delay: Delay | list[Delay] = 0.0
    """The median time from a pull to its reward, for all arms or for each. It needs a window."""
    delay_sigma: float = Field(default=1.5, ge=0, le=10)
    """Delays are log-normal, and this is the standard deviation of their logarithm."""
    eligible: int | None = Field(default=None, ge=1)
    """Each request allows this many arms, drawn at random."""
    best_barred: float = Field(default=0.0, ge=0, le=1)
    """The share of requests that do not allow the best arm."""

    @model_validator(mode="after")
    def _check_together(self) -> Self:
        steps = [*self.starts, self.horizon]
        if steps[0] != 0 or any(a >= b for a, b in pairwise(steps)):
            raise ValueError("`starts` must begin at 0, rise, and stay below `horizon`")
        if len(self.means) != len(self.starts):
            raise ValueError(f"{len(self.starts)} `starts` need as many rows of `means`")
        if len({len(row) for row in self.means}) > 1 or not 0 < self.arms <= limits.BANDIT_ARMS:
            raise ValueError(f"all rows of `means` need the same 1 to {limits.BANDIT_ARMS} arms")
        if self.cycle and not self.steps_per_day:
            raise ValueError("a `cycle` needs `steps_per_day`")
        if max(map(max, self.means)) * (1 + self.cycle) > 1:
            raise ValueError("the `cycle` would lift a mean above 1")
        if self.reward_window and not self.steps_per_day:
            raise ValueError("a `reward_window` needs `steps_per_day`")
        if self.delay and not self.reward_window:
            raise ValueError("a `delay` needs a `reward_window`")
        if isinstance(self.delay, list) and len(self.delay) != self.arms:
            raise ValueError(f"a list for `delay` needs one for each of the {self.arms} arms")
        if self.steps_in(self.reward_window or 0) > limits.WAITING / 2:
            raise ValueError(f"a `reward_window` can hold {limits.WAITING // 2:,} steps at most")
        if (self.eligible or 0) > self.arms or (self.best_barred and self.arms == 1):
            raise ValueError(f"`eligible` and `best_barred` need more than {self.arms} arms")
        return self

    @property
    def is_served(self) -> bool:
        """Whether it has anything that only the service's kernels take."""
        return bool(self.reward_window or self.eligible or self.best_barred)

    def steps_in(self, seconds: Any) -> Any:
        return seconds * (self.steps_per_day or 0) / limits.DAY

    @property
    def arms(self) -> int:
        return len(self.means[0])


def read_scenario(path: Path) -> Scenario:
    try:
        keys: Any = json.loads(read_text(path))
        if not isinstance(keys, dict):
            raise UserError(f"{path} must hold one JSON object")
        return Scenario.model_validate({"name": path.stem} | lower_keys(keys))
    except ValidationError as error:
        raise UserError(f"{path}: {explain(error, Scenario)}") from None
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}") from None
