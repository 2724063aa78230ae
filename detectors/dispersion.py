"""How much more a stream's counts vary than their family allows, as with bursts and bots."""

from ..kernels.jit import kernel
from ..kernels.tables import Record
from .interface import Dispersion

_MEMORY = 500.0  # counts
_INFLATION = 10.0  # an estimate from k counts is raised by the factor 1 + _INFLATION / (k + 2)
_OUTLIER = 12.0  # times the estimate; a larger square may be a real change, so is capped


class LastCount(Record):
    rate: float
    exposure: float


@kernel
def note_count(
    dispersion: Dispersion, last: LastCount, total: float, exposure: float, variance: float
) -> None:
    """Each count is compared with the one before, so that a change of the mean hardly shows.
    `variance` is that of one trial, as the family has it."""
    rate, last_rate, last_exposure = total / exposure, last.rate, last.exposure
    last.rate, last.exposure = rate, exposure
    if last_exposure == 0 or variance <= 0:
        return
    square = (rate - last_rate) ** 2 / (variance * (1 / exposure + 1 / last_exposure))
    keep = min(1.0, _MEMORY / (dispersion.differences + 1))
    dispersion.squares = keep * (dispersion.squares + min(square, _OUTLIER * dispersion.factor))
    dispersion.differences = keep * (dispersion.differences + 1)
    estimate = (dispersion.squares + 1) / (dispersion.differences + 1)
    dispersion.factor = max(1.0, estimate * (1 + _INFLATION / (dispersion.differences + 2)))
