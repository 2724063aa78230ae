"""What `detect` finds in generated series. Its constants were chosen on seeds below 500."""

import numpy as np

from tests.lab.series import AMBIGUOUS, CHANGING, STEADY

SEEDS = range(1000, 1500)


def _cases(make, seeds):
    return (make(np.random.default_rng(seed)) for seed in seeds)


def steady_series():
    yield ["Series with no change", "Any change reported"]
    for name, make in (STEADY | AMBIGUOUS).items():
        yield [name, f"{np.mean([bool(case.found()) for case in _cases(make, SEEDS)]):.1%}"]


def changing_series():
    yield ["Series", "Changes found", "Other changes, for each series"]
    for name, make in CHANGING.items():
        shares, extras = np.mean([case.score() for case in _cases(make, SEEDS[:200])], axis=0)
        yield [name, f"{shares:.0%}", f"{extras:.2f}"]
