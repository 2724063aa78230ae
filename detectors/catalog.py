"""Detectors by name."""

from collections.abc import Callable
from copy import deepcopy
from typing import Any

from .classic import Cusum, MTest, PageHinkley
from .detector import Detector
from .glr import BGLR, GaussianGLR
from .spec import build, parse_spec

DETECTORS: dict[str, Callable[..., Detector]] = {
    "bglr": BGLR,
    "gaussian-glr": GaussianGLR,
    "cusum": Cusum,
    "page-hinkley": PageHinkley,
    "m-test": MTest,
}


def make_detector(spec: str, **options: Any) -> Detector:
    """The detector that `spec` names, as in `"bglr:delta=0.001"`."""
    return build("detector", DETECTORS, spec, options)


def detector_for(
    spec: str | None, fallback: Detector | None, delta: float | None, min_shift: float
) -> Detector:
    """The detector that `spec` names, or else one like `fallback`, or else BGLR."""
    detector = make_detector(spec) if spec else deepcopy(fallback) or BGLR()
    if delta is not None:
        if "delta" not in detector.settings:
            raise ValueError(f"`delta` does not apply to {type(detector).__name__}")
        if spec and parse_spec(spec)[1].get("delta", delta) != delta:
            raise ValueError(f"`delta` is {delta}, but the detector is {spec!r}")
        detector.settings["delta"] = delta
    if min_shift:
        detector.settings["min_shift"] = min_shift
    detector.reset()
    return detector
