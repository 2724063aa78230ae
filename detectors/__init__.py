"""The catalogue of change detectors. A detector that is imported here can be used everywhere."""

from typing import Any

from .bglr import BGLR as BGLR
from .cusum import Cusum as Cusum
from .cusum import PageHinkley as PageHinkley
from .detector import Alarm as Alarm
from .detector import Detector as Detector
from .gaussian import GaussianGLR as GaussianGLR
from .mtest import MTest as MTest
from .poisson import PoissonGLR as PoissonGLR
from .spec import build

DETECTORS = {
    each.name: each
    for each in list(globals().values())
    if isinstance(each, type) and issubclass(each, Detector) and each is not Detector
}


def make_detector(spec: str, **options: Any) -> Detector:
    """The detector that `spec` names, as in `"bglr:delta=0.001"`."""
    return build("detector", DETECTORS, spec, options)
