"""How much more a stream's counts vary than a coin's would, as with bursts and bots."""

from .jit import kernel
from .state import Test

_MEMORY = 500.0  # counts
_DOUBT = 10.0  # an estimate from k counts is raised by 1 + _DOUBT / (k + 2)
_OUTLIER = 12.0  # times the estimate so far; a real change is one such step, and no more


@kernel
def note_count(test: Test, total: float, trials: float) -> None:
    """Compares each count with the one before, so that a change of the mean hardly shows."""
    rate, last_rate, last_trials = total / trials, test.previous, test.weight
    test.previous, test.weight = rate, trials
    mean = test.total / test.n
    if last_trials == 0 or not 0 < mean < 1:
        return
    step = (rate - last_rate) ** 2 / (mean * (1 - mean) * (1 / trials + 1 / last_trials))
    keep = min(1.0, _MEMORY / (test.steps + 1))
    test.stepped = keep * (test.stepped + min(step, _OUTLIER * test.dispersion))
    test.steps = keep * (test.steps + 1)
    estimate = (test.stepped + 1) / (test.steps + 1)
    test.dispersion = max(1.0, estimate * (1 + _DOUBT / (test.steps + 2)))
