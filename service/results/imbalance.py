"""The test of each arm's exposures against its share, which may be repeated at any time.

It runs twice: on the units' first exposures, which are independent draws, and on all exposures.
"""

from typing import Any, NamedTuple

import numpy as np

from ...kernels.tables import Record
from .boundary import critical_value

_ALPHA = 0.002  # the chance of any false alert
_HASTE = 10  # this tunes the boundary for a tenth of the trials that the results' is tuned for
_RETURN_SLACK = 0.1  # an arm may truly bring its units back this much more or less often

FIRST, EVERY = range(2)  # the columns of a table of tallies, whose rows are arms


class Tally(Record):
    observed: float
    expected: float
    variance: float
    information: float  # the variance if no unit came twice


class Imbalance(NamedTuple):
    arm: int
    expected: float  # these two are shares
    observed: float
    since: float
    exposures: float
    score: float
    critical: float
    slope: float  # the excess of exposures over their information


def find(tallies: Any, since: float) -> Imbalance | None:
    observed, expected = tallies["observed"], tallies["expected"]
    slack = _RETURN_SLACK * (expected - expected[:, [FIRST]])
    critical = _critical_values(tallies)
    strengths = _scores(tallies, expected, slack) / critical
    strongest = np.abs(strengths).max()
    if not strongest > 1:
        return None
    # What one arm lacks, the others have too much of. In a close call, name the one that lacks.
    is_lack = -strengths.min() >= 0.8 * strongest or np.count_nonzero(expected[:, EVERY]) == 2
    place = strengths.argmin() if is_lack and strengths.min() < 0 else strengths.argmax()
    arm, test = divmod(int(place), 2)
    own, exposures = tallies[arm, test], observed[:, test].sum().item()
    return Imbalance(
        arm=arm,
        expected=float(own.expected / exposures),
        observed=float(own.observed / exposures),
        since=since,
        exposures=exposures,
        score=float(strongest * critical[test]),
        critical=float(critical[test]),
        slope=float((own.observed - own.expected) / max(1, own.information)),
    )


def is_over(fresh: Any, found: Imbalance) -> bool:
    """Whether fresh tallies rule out the same fault, and lie near to none at all."""
    shift = found.slope * fresh["information"]
    against = _scores(fresh, fresh["expected"] + shift, 0.0) / _critical_values(fresh)
    is_near = 3 * np.abs(fresh["observed"] - fresh["expected"]) < np.abs(shift)
    return bool(abs(against[found.arm, EVERY]) > 1 and is_near[found.arm, EVERY])


def _critical_values(tallies: Any) -> Any:
    alpha, exposures = _ALPHA / tallies.size, tallies["observed"].sum(axis=0).tolist()
    return np.array([critical_value(_HASTE * max(1.0, n), alpha, 1e9) for n in exposures])


def _scores(tallies: Any, expected: Any, slack: Any) -> Any:
    """The excess over what is expected, in standard deviations."""
    excess, variance = tallies["observed"] - expected, tallies["variance"]
    # A small arm's count has a long tail upwards.
    variance = variance + np.maximum(excess, 0) * np.maximum(1, variance / np.maximum(expected, 1))
    return np.sign(excess) * np.maximum(np.abs(excess) - slack, 0) / np.sqrt(variance + 1)
