"""What a policy's name and options come to."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from ..detectors import Detector
from ..kernels.tables import one_row
from .auto.state import Constants
from .published.state import EQUAL, GLOBAL_RESTART, LOCAL_RESTART, Tuning
from .state import Settings

AUTO_CONSTANTS = {name: getattr(Constants, name) for name in Constants.dtype.names or ()}


@dataclass(frozen=True)
class BanditProblem:
    """What a published tuning must know beforehand: K, T and Υ."""

    arms: int
    horizon: int = 1_000_000
    changes: float = 10


@dataclass(frozen=True)
class PolicyConfig:
    tuning: dict[str, float] = field(default_factory=dict)  # fields of `Tuning`
    detector: Detector | None = None  # the policy's own
    window: int = 0  # trials in a sliding window
    is_auto: bool = False
    constants: dict[str, float] = field(default_factory=dict)  # in place of those of `Constants`

    @cached_property
    def settings(self) -> Any:
        parts = {
            "tuning": one_row(Tuning, self.tuning),
            "constants": one_row(Constants, self.constants),
        }
        return one_row(Settings, {"is_auto": self.is_auto, **parts})

    @property
    def is_uniform(self) -> bool:
        return self.tuning.get("index") == EQUAL

    @property
    def restarts_all(self) -> bool:
        """Whether one arm's alarm makes it forget every arm."""
        return self.tuning.get("memory") == GLOBAL_RESTART

    @property
    def forgets_changed_arms(self) -> bool:
        return self.is_auto or self.tuning.get("memory") in (LOCAL_RESTART, GLOBAL_RESTART)
