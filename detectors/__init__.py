"""Change tests: jitted kernels under small classes."""

from .catalog import DETECTORS, make_detector
from .classic import Cusum, MTest, PageHinkley
from .detector import Alarm, Detector
from .glr import BGLR, GaussianGLR

__all__ = [
    "BGLR",
    "DETECTORS",
    "Alarm",
    "Cusum",
    "Detector",
    "GaussianGLR",
    "MTest",
    "PageHinkley",
    "make_detector",
]
