"""Where a period ends, and the weights with which it joins those before it."""

from typing import Any

from ...kernels.jit import inlined, kernel
from .state import MOVING, Assignment, ComparisonTables, Sums

# Under moving weights a period is short, so that neither they nor the rates move much within it.
_LEAST_TRIALS, _LEAST_TRIALS_PER_ARM = 100, 20
_STRAYS = 0.005  # of an arm's units
_KEPT_SIZES = 250_000  # of past periods, over all arms; that is five million trials or more


@inlined
def is_over(tables: ComparisonTables, trial: Assignment, ts: float) -> bool:
    """Whether this trial begins a new period."""
    period = tables.shared[0].period
    if trial.design != period.design:
        return period.trials > 0
    least = max(_LEAST_TRIALS, _LEAST_TRIALS_PER_ARM * len(tables.pairs))
    if not is_moving(tables) or period.trials < least:
        return False
    # The arms' counts for one moment stay together. With no times, the order has to tell.
    is_timeless = period.first_ts == period.latest_ts == ts
    has_moved_on = trial.arm != period.latest_arm if is_timeless else ts != period.latest_ts
    return has_moved_on and tables.pairs[trial.arm].current.subjects > 0


@inlined
def is_moving(tables: ComparisonTables) -> bool:
    """Whether the weights of the current period may move."""
    shared = tables.shared[0]
    return shared.period.design in (MOVING, shared.broken_design)


@kernel
def note_stray(tables: ComparisonTables, old_arm: int, new_arm: int) -> None:
    """A unit has changed arms under a split. Its total is then divided between them, which
    favours the larger. If that is not rare, the split is not what units get."""
    shared, old, new = tables.shared[0], tables.pairs[old_arm], tables.pairs[new_arm]
    shared.period.strays += 1
    if shared.period.strays > 2 + _STRAYS * min(old.current.subjects, new.current.subjects):
        shared.broken_design = shared.period.design
        end(tables)


@kernel
def end(tables: ComparisonTables) -> None:
    shared = tables.shared[0]
    period, control = shared.period, tables.pairs[shared.control].current
    shared.trials, shared.units = trials_and_units(tables)
    for pair in tables.pairs:
        own_weight, control_weight = weights(pair.current.subjects, control.subjects)
        pair.trials += information(tables, pair.current.subjects * own_weight)
        add(pair.own, pair.current, own_weight)
        add(pair.control, control, control_weight)
    row = period.number - shared.oldest
    for arm in range(len(tables.pairs)):
        sums = tables.pairs[arm].current
        if len(tables.starts):
            tables.starts[row].number = period.start
            tables.sizes[row, arm].subjects = sums.subjects
        sums.subjects = sums.total = sums.weights = sums.gains = sums.gain_squares = 0.0
        sums.total_squares = sums.products = sums.subject_squares = 0.0
    period.number += 1
    period.start, period.strays = -1, 0
    period.trials = period.subjects = period.new_units = 0.0


@inlined
def weights(own: float, control: float) -> tuple[float, float]:
    """Of an arm's subjects and of the control's, from their numbers in one period. Both then weigh
    the same in all, which is the period's information."""
    if own <= 0 or control <= 0:
        return 0.0, 0.0
    return control / (own + control), own / (own + control)


@inlined
def information(tables: ComparisonTables, subjects: float) -> float:
    """Weighted subjects of the current period, as trials."""
    period = tables.shared[0].period
    return subjects * period.trials / period.subjects if subjects else 0.0


@inlined
def trials_and_units(tables: ComparisonTables) -> tuple[float, float]:
    """With those of the current period."""
    shared = tables.shared[0]
    return shared.trials + shared.period.trials, shared.units + shared.period.new_units


@inlined
def add(sums: Sums, more: Any, weight: float) -> None:
    """`more` has the fields of `Sums`."""
    sums.subjects += weight * more.subjects
    sums.total += weight * more.total
    square = weight * weight
    sums.weights += square * more.weights
    sums.total_squares += square * more.total_squares
    sums.products += square * more.products
    sums.subject_squares += square * more.subject_squares
    sums.gains += square * more.gains
    sums.gain_squares += square * more.gain_squares


@inlined
def first_kept(tables: ComparisonTables) -> int:
    """The row of the oldest past period that rewards still reach."""
    shared = tables.shared[0]
    return max(0, shared.period.number - shared.oldest - _KEPT_SIZES // len(tables.pairs))


@inlined
def row_of(tables: ComparisonTables, number: int) -> int:
    """That of the past period with this trial. It is below `first_kept` if there is none."""
    low, high = -1, min(len(tables.starts), rows_in_use(tables))
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (middle, high) if tables.starts[middle].number <= number else (low, middle)
    return low


@inlined
def rows_in_use(tables: ComparisonTables) -> int:
    return tables.shared[0].period.number - tables.shared[0].oldest
