"""Change tests: jitted kernels under small classes."""

from .catalog import DETECTORS, make_detector
from .detector import Alarm, Detector
from .glr import BGLR

__all__ = ["BGLR", "DETECTORS", "Alarm", "Detector", "make_detector"]
