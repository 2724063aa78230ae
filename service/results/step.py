"""A comparison's interface for kernels. After each call, make room if it `is_full`."""

import math
from typing import NamedTuple

from ...kernels import keyed_log
from ...kernels.jit import inlined, kernel
from ...kernels.keyed_log import edit, entry_at
from .. import limits
from . import periods
from .state import RESTRICTED, Assignment, ComparisonTables

_MOST_UNITS = limits.UNITS
_KEY_STEP = 0x1E3779B97F4A7  # from one arm's key to the next
ROOM = 2  # entries that one call may add to the units


class _Increase(NamedTuple):
    """Of each field of `Sums`."""

    subjects: float
    total: float
    weights: float
    total_squares: float
    products: float
    subject_squares: float


@inlined
def exists(tables: ComparisonTables) -> bool:
    return len(tables.pairs) > 0


@inlined
def is_full(tables: ComparisonTables) -> bool:
    if len(tables.units.entries) and keyed_log.room(tables.units) < ROOM:
        return True
    return 0 < len(tables.starts) <= periods.rows_in_use(tables)


@inlined
def add_trials(
    tables: ComparisonTables,
    trial: Assignment,
    ts: float,
    trials: float,
    total: float,
    squares: float,
) -> None:
    """`squares` is the sum of the squared rewards. Only trials with no unit need it."""
    if trial.design == RESTRICTED:
        return
    shared, period = tables.shared[0], tables.shared[0].period
    if periods.is_over(tables, trial, ts):
        periods.end(tables)
    if period.trials == 0:
        period.start, period.design = trial.number, trial.design
        period.first_ts = ts
        shared.since = shared.since if period.number else ts
    period.trials += trials
    period.latest_ts, period.latest_arm = ts, trial.arm
    if trial.unit:
        _add_visit(tables, trial, trials, total)
    else:
        period.subjects += trials
        period.new_units += trials
        more = _Increase(trials, total, trials, squares, total, trials)
        periods.add(tables.pairs[trial.arm].current, more, 1.0)


@kernel
def _add_visit(tables: ComparisonTables, trial: Assignment, trials: float, total: float) -> None:
    shared, period = tables.shared[0], tables.shared[0].period
    number, has_come_before = _find_unit(tables, trial)
    unit = entry_at(tables.units, number)
    subjects = 1.0 if unit.subjects == 0 or unit.period != period.number else 0.0
    subjects = float(math.ceil(trials)) if shared.is_per_trial else subjects
    period.subjects += subjects
    period.new_units += subjects if shared.is_per_trial or not has_come_before else 0.0
    more = _increase(float(unit.subjects), unit.total, subjects, total)
    periods.add(tables.pairs[trial.arm].current, more, 1.0)
    unit.period = period.number
    unit.subjects += int(subjects)
    unit.total += total


@kernel
def correct(tables: ComparisonTables, trial: Assignment, before: float, after: float) -> None:
    """Change the reward of a trial that has been added."""
    if trial.unit:
        credit(tables, trial, after - before, False)
    elif _is_reached(tables, trial):
        _add_late(tables, trial, _increase(1.0, before, 0.0, after - before))


@kernel
def credit(tables: ComparisonTables, trial: Assignment, value: float, is_max: bool) -> bool:
    """Add to the total of a trial's unit, or raise it to `value`. False if the trial is not
    compared."""
    if not _is_reached(tables, trial):
        return False
    unit = entry_at(tables.units, _find_unit(tables, trial)[0])
    unit.subjects = max(1, unit.subjects)  # a trial that stands for a unit is new here
    gain = max(0.0, value - unit.total) if is_max else value
    _add_late(tables, trial, _increase(float(unit.subjects), unit.total, 0.0, gain))
    unit.total += gain
    return True


@inlined
def _is_reached(tables: ComparisonTables, trial: Assignment) -> bool:
    """Whether the trial was added, and its period is still kept."""
    if trial.design == RESTRICTED:
        return False
    if 0 <= tables.shared[0].period.start <= trial.number:
        return tables.pairs[trial.arm].current.subjects > 0
    return periods.row_of(tables, trial.number) >= periods.first_kept(tables)


@kernel
def _add_late(tables: ComparisonTables, trial: Assignment, more: _Increase) -> None:
    """With the weights of the trial's own period."""
    control = tables.shared[0].control
    if 0 <= tables.shared[0].period.start <= trial.number:
        periods.add(tables.pairs[trial.arm].current, more, 1.0)
        return
    sizes = tables.sizes[periods.row_of(tables, trial.number)]
    if trial.arm != control:
        weight = periods.weights(sizes[trial.arm].subjects, sizes[control].subjects)[0]
        periods.add(tables.pairs[trial.arm].own, more, weight)
        return
    for arm in range(len(tables.pairs)):
        weight = periods.weights(sizes[arm].subjects, sizes[control].subjects)[1]
        periods.add(tables.pairs[arm].control, more, weight)


@inlined
def _increase(subjects: float, total: float, more_subjects: float, gain: float) -> _Increase:
    """When a unit with these `subjects` and this `total` gains more."""
    return _Increase(
        more_subjects,
        gain,
        more_subjects,
        gain * (2 * total + gain),
        more_subjects * (total + gain) + subjects * gain,
        more_subjects * (2 * subjects + more_subjects),
    )


@kernel
def _find_unit(tables: ComparisonTables, trial: Assignment) -> tuple[int, bool]:
    """The number of the unit's entry for this arm, and whether it came in an earlier period."""
    period = tables.shared[0].period.number
    number, is_new = edit(tables.units, trial.unit, _MOST_UNITS)
    has_come_before = not is_new and entry_at(tables.units, number).period != period
    if not is_new and entry_at(tables.units, number).arm != trial.arm:
        number, is_new = edit(tables.units, trial.unit ^ (trial.arm + 1) * _KEY_STEP, _MOST_UNITS)
    if is_new:
        unit = entry_at(tables.units, number)
        unit.arm, unit.period, unit.subjects, unit.total = trial.arm, period, 0, 0.0
    return number, has_come_before
