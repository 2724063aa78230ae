"""A comparison's interface for kernels. After each call, make room if it `is_full`."""

import math
from typing import NamedTuple

from ...kernels import keyed_log
from ...kernels.jit import inlined, kernel
from ...kernels.keyed_log import edit, entry_at, find
from .. import limits
from . import periods
from .state import MOVING, UNCOMPARED, Assignment, ComparisonTables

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
    gains: float
    gain_squares: float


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
    if trial.design == UNCOMPARED:
        return
    shared, period = tables.shared[0], tables.shared[0].period
    if periods.is_over(tables, trial, ts):
        periods.end(tables)
    elif trial.unit and period.trials > 0 and not periods.is_moving(tables):
        _check_arm(tables, trial)
    if period.trials == 0:
        if trial.design != period.design:
            shared.broken_design = MOVING
        period.start, period.design, period.first_ts = trial.number, trial.design, ts
        shared.since = shared.since if period.number else ts
    period.trials += trials
    period.latest_ts, period.latest_arm = ts, trial.arm
    if trial.unit:
        _add_visit(tables, trial, trials, total)
    else:
        period.subjects += trials
        period.new_units += trials
        more = _Increase(trials, total, trials, squares, total, trials, total, squares)
        periods.add(tables.pairs[trial.arm].current, more, 1.0)


@kernel
def _check_arm(tables: ComparisonTables, trial: Assignment) -> None:
    """Whether the unit has kept its arm in this period."""
    shared, found = tables.shared[0], find(tables.units, trial.unit)
    if found >= 0 and not shared.is_per_trial:
        unit = entry_at(tables.units, found)
        if unit.latest_period == shared.period.number and unit.latest_arm != trial.arm:
            periods.note_stray(tables, unit.latest_arm, trial.arm)


@kernel
def _add_visit(tables: ComparisonTables, trial: Assignment, trials: float, total: float) -> None:
    shared, period = tables.shared[0], tables.shared[0].period
    first, own = _find_unit(tables, trial)
    unit, sums = entry_at(tables.units, first), entry_at(tables.units, own)
    subjects = 1.0 if sums.subjects == 0 or sums.period != period.number else 0.0
    if shared.is_per_trial or periods.is_moving(tables):
        subjects = float(math.ceil(trials))
    period.subjects += subjects
    if shared.is_per_trial:
        period.new_units += subjects
    elif unit.subjects == 0 or unit.latest_period < shared.first_period:
        period.new_units += 1
    more = _increase(float(sums.subjects), sums.total, subjects, total)
    periods.add(tables.pairs[trial.arm].current, more, 1.0)
    unit.latest_arm = trial.arm
    unit.latest_period = sums.period = period.number
    sums.subjects += int(subjects)
    sums.total += total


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
    first, own = _find_unit(tables, trial)
    unit, sums = entry_at(tables.units, first), entry_at(tables.units, own)
    sums.subjects = max(1, sums.subjects)  # a trial that stands for a unit is new here
    gain = max(0.0, value - unit.highest) if is_max else value
    _add_late(tables, trial, _increase(float(sums.subjects), sums.total, 0.0, gain))
    sums.total += gain
    unit.highest = max(unit.highest, value)
    return True


@inlined
def _is_reached(tables: ComparisonTables, trial: Assignment) -> bool:
    """Whether the trial was added, and its period is still kept."""
    if trial.design == UNCOMPARED:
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
        gain,
        gain * gain,
    )


@kernel
def _find_unit(tables: ComparisonTables, trial: Assignment) -> tuple[int, int]:
    """The numbers of the unit's entries for its first arm, and for this one."""
    first = _entry(tables, trial.unit, trial.arm)
    if entry_at(tables.units, first).arm == trial.arm:
        return first, first
    return first, _entry(tables, trial.unit ^ (trial.arm + 1) * _KEY_STEP, trial.arm)


@inlined
def _entry(tables: ComparisonTables, key: int, arm: int) -> int:
    number, is_new = edit(tables.units, key, _MOST_UNITS)
    if is_new:
        sums = entry_at(tables.units, number)
        sums.arm = sums.latest_arm = arm
        sums.period = sums.latest_period = sums.subjects = 0
        sums.total = sums.highest = 0.0
    return number
