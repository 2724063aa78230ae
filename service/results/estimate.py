"""An arm's effect against the control, from a comparison's sums."""

import math
from typing import Any, NamedTuple

from ...kernels.jit import inlined, kernel
from . import periods
from .boundary import critical_value, growth_needed
from .state import ComparisonTables, Sums


class Estimate(NamedTuple):
    """Means are per unit. What is not known yet is NaN."""

    mean: float
    control_mean: float
    variance: float  # of `mean`
    control_variance: float
    critical: float  # the standard errors from the difference to each end of its interval
    more_trials: float  # in all, until the difference as it stands would be conclusive


class _Side(NamedTuple):
    subjects: float  # weighted
    mean: float
    variance: float  # of the mean
    size: float  # the unweighted subjects that would tell as much
    units: float  # likewise, with a unit's subjects counted as one


@kernel
def estimate_all(tables: ComparisonTables, arms: int, alpha: float, rows: Any) -> None:
    """Fill a row with the `Estimate` of each slot. The control has `arms` − 1 rivals, whose
    intervals share `alpha`."""
    trials, units = periods.trials_and_units(tables)
    for arm in range(len(rows)):
        found = _estimate(tables, arm, arms, alpha / max(1, arms - 1), trials, units)
        for column in range(len(found)):
            rows[arm, column] = found[column]


@kernel
def _estimate(
    tables: ComparisonTables, arm: int, arms: int, alpha: float, trials: float, units: float
) -> Estimate:
    pair, current = tables.pairs[arm], tables.pairs[tables.shared[0].control].current
    weight, control_weight = periods.weights(pair.current.subjects, current.subjects)
    information = pair.trials + periods.information(tables, weight * pair.current.subjects)
    if not (information > 0 and units > 0):
        return Estimate(math.nan, math.nan, math.nan, math.nan, math.nan, math.nan)
    own, control = (
        _side(pair.own, pair.current, weight),
        _side(pair.control, current, control_weight),
    )
    # A small arm that has missed the rare or large rewards looks steadier than it is. So the
    # variance is at least what it would be if the two arms were alike.
    separate = own.variance + control.variance
    pooled = own.variance * own.size / control.size + control.variance * control.size / own.size
    pooled += (own.mean - control.mean) ** 2 / (own.units + control.units)
    missing = max(0.0, pooled - separate)
    own_part = control.size / (own.size + control.size)
    variances = own.variance + missing * own_part, control.variance + missing * (1 - own_part)
    # Under an even split, this is the number of trials in all arms.
    time, freedom = 2 * arms * information, 4 / (1 / own.units + 1 / control.units) - 2
    error = math.sqrt(separate + missing)
    critical = critical_value(time, alpha, freedom) if error > 0 else math.inf
    score = abs(own.mean - control.mean) / error if error > 0 else 0.0
    more_trials = 0.0 if score > critical else math.nan
    if 0 < score <= critical < math.inf:
        more_trials = trials * (growth_needed(score, time, alpha, freedom) - 1)
    per_unit = trials / units * own.subjects / information  # the subjects that a unit stands for
    return Estimate(
        own.mean * per_unit,
        control.mean * per_unit,
        variances[0] * per_unit**2,
        variances[1] * per_unit**2,
        critical if critical < math.inf else math.nan,
        more_trials,
    )


@inlined
def _side(past: Sums, current: Sums, weight: float) -> _Side:
    square, subjects = weight * weight, past.subjects + weight * current.subjects
    mean = (past.total + weight * current.total) / subjects
    total_squares = past.total_squares + square * current.total_squares
    products = past.products + square * current.products
    subject_squares = past.subject_squares + square * current.subject_squares
    spread = total_squares - 2 * mean * products + mean * mean * subject_squares
    # A unit's rewards may offset each other, as when it can convert only once. That is not relied
    # on, since its earlier periods may have less weight, or none.
    weights, gains = past.weights + square * current.weights, past.gains + square * current.gains
    gain_squares = past.gain_squares + square * current.gain_squares
    spread = max(spread, gain_squares - 2 * mean * gains + mean * mean * weights)
    if spread < 1e-12 * total_squares:  # only rounding
        spread = 0.0
    size = subjects**2 / weights
    return _Side(subjects, mean, spread / subjects**2, size, subjects**2 / subject_squares)
