"""What a monitor is set to do."""

from dataclasses import dataclass

from ..detectors import Detector

DELTA = 0.01
LARGEST_VALUE = 1e100  # that `auto` takes; its squares still fit
WATCHES = {"both": 0, "up": 1, "down": -1}


@dataclass(frozen=True)
class MonitorConfig:
    detector: Detector | None = None  # a named one, or None for `auto`
    restarts_all: bool = False  # whether one stream's alarm restarts every stream's detector
    watch: str = "both"
    # The rest is for `auto`. A named detector has settings of its own.
    has_arms: bool = False  # the streams are a bandit's arms: they share a shape, and may pause
    delta: float = DELTA
    min_shift: float = 0.0
    relative_shift: float = 0.0
    zero: float = 0.0  # the value that is 0 in the user's units

    @property
    def name(self) -> str:
        return self.detector.name if self.detector else "auto"
