"""The timeline's tables, and the kernels that fill them.

An experiment's streams share one axis of columns. A column covers the times of its own events, so
idle time takes no room. When the axis is full, neighbours are merged, and the old ones most.
"""

import math
from typing import NamedTuple

from ...kernels.jit import inlined, kernel
from ...kernels.tables import Record, Table, zero

COLUMNS = 160
PINS = 48  # only the latest hold

_DAY = 86400.0
_FINEST, _COARSEST = _DAY / 2**19, _DAY / 2**7  # grains: 0.16 seconds, and 11 minutes
# A new column costs work for every stream, so it must be paid for in observations.
_STREAMS_PER_OBSERVATION = 256
_FINE_GRAIN, _FINE_PRICE = 10.0, 16.0  # below this many seconds, it costs at least this many
STRAYS = 8  # this many columns may be misdated, at either end


class Column(Record):
    first: float  # the times of its earliest and its latest event
    last: float
    row: int  # of the cells
    pin: int  # numbered from 1. A pinned column is not merged into the one before it


class Cell(Record):
    trials: float
    total: float
    expected: float  # the total that would have been normal; NaN if that was not always known
    latest: float  # the time of its own last trial


class Axis(Record):
    used: int  # columns
    current: int  # the column of the last observation
    pins: int
    grain: float = _FINEST  # seconds that a new column may cover
    credit: float  # observations that have not paid for a column yet
    observations: float  # since the last new column
    coarseness: float = 0.001  # with which the last merge made enough room


class TimelineTables(NamedTuple):
    axis: Table[Axis]  # one row, or none if no timeline is kept
    columns: Table[Column]  # in order of time; the unused ones hold the spare rows
    cells: Table[Table[Cell]]  # by row and stream


@inlined
def exists(timeline: TimelineTables) -> bool:
    return len(timeline.axis) > 0


@inlined
def needs_room(timeline: TimelineTables) -> bool:
    """Python must then make it, before the next observation."""
    return exists(timeline) and timeline.axis[0].used == len(timeline.columns) < COLUMNS


@inlined
def add(
    timeline: TimelineTables, stream: int, ts: float, trials: float, total: float, expected: float
) -> None:
    """With no trials, this corrects the ones of that time."""
    axis = timeline.axis[0]
    column = timeline.columns[axis.current]
    if axis.used == 0 or not column.first <= ts <= column.last:
        axis.current = _place(timeline, ts)
    axis.observations += 1
    cell = timeline.cells[timeline.columns[axis.current].row][stream]
    cell.trials += trials
    cell.total += total
    cell.expected += expected
    cell.latest = max(cell.latest, ts)


@kernel
def _place(timeline: TimelineTables, ts: float) -> int:
    """The column for this time, which is stretched or made if need be."""
    axis, columns = timeline.axis[0], timeline.columns
    while True:
        after = _first_after(timeline, ts)
        before = columns[max(0, after - 1)]
        if after > 0 and (ts <= before.last or _are_together(ts, before.last, axis.grain)):
            before.last = max(ts, before.last)
            return after - 1
        if after < axis.used and _are_together(ts, columns[after].first, axis.grain):
            columns[after].first = ts
            return after
        if axis.used < len(columns):
            _insert(timeline, after, ts)
            return after
        _merge(timeline)


@inlined
def _first_after(timeline: TimelineTables, ts: float) -> int:
    low, high = 0, timeline.axis[0].used
    if high and timeline.columns[high - 1].first <= ts:
        return high
    while low < high:
        middle = (low + high) // 2
        if timeline.columns[middle].first <= ts:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def _insert(timeline: TimelineTables, place: int, ts: float) -> None:
    axis = timeline.axis[0]
    for index in range(axis.used, place, -1):
        _swap(timeline.columns[index], timeline.columns[index - 1])
    column = timeline.columns[place]
    column.first, column.last, column.pin = ts, ts, 0
    zero(timeline.cells[column.row])
    axis.used += 1
    _pay(axis, len(timeline.cells[0]))


@inlined
def _pay(axis: Axis, streams: int) -> None:
    """The grain follows the traffic."""
    price = max(streams / _STREAMS_PER_OBSERVATION, _FINE_PRICE * (axis.grain < _FINE_GRAIN))
    axis.credit = min(axis.credit + axis.observations, COLUMNS * price) - price
    if axis.credit < 0:
        axis.grain, axis.credit = min(2 * axis.grain, _COARSEST), 0.0
    elif axis.observations > 4 * max(price, _FINE_PRICE * (axis.grain < 2 * _FINE_GRAIN)):
        axis.grain = max(axis.grain / 2, _FINEST)
    axis.observations = 0


@kernel
def _merge(timeline: TimelineTables) -> None:
    """Free at least an eighth of the columns."""
    axis = timeline.axis[0]
    assert axis.used == COLUMNS, "the timeline was given no room"
    now, most = timeline.columns[COLUMNS - STRAYS].last, COLUMNS - COLUMNS // 8
    axis.coarseness /= 1.2
    while _group(timeline, now, False) > most:
        axis.coarseness *= 1.1
    axis.used = _group(timeline, now, True)


@kernel
def _group(timeline: TimelineTables, now: float, merges: bool) -> int:
    """Counts the groups of columns at the present coarseness, and perhaps makes each one column."""
    axis, columns = timeline.axis[0], timeline.columns
    groups, first = 1, columns[0].first
    for index in range(1, axis.used):
        column = columns[index]
        is_pinned = column.pin > max(0, axis.pins - PINS)
        if is_pinned or not _are_together(first, column.last, _width(axis, now - column.last)):
            first = column.first
            if merges:
                _swap(columns[groups], column)
            groups += 1
        elif merges:
            _absorb(timeline, columns[groups - 1], column)
    return groups


@inlined
def _width(axis: Axis, age: float) -> float:
    """Grows as age^¾. It is a day times a power of 2, so that the intervals nest."""
    root = math.sqrt(max(age, _FINEST))
    return math.ldexp(_DAY, math.frexp(axis.coarseness * root * math.sqrt(root) / _DAY)[1])


@inlined
def _absorb(timeline: TimelineTables, column: Column, later: Column) -> None:
    column.last = later.last
    cells, others = timeline.cells[column.row], timeline.cells[later.row]
    for stream in range(len(cells)):
        cells[stream].trials += others[stream].trials
        cells[stream].total += others[stream].total
        cells[stream].expected += others[stream].expected
        cells[stream].latest = max(cells[stream].latest, others[stream].latest)


@inlined
def _are_together(ts: float, other: float, width: float) -> bool:
    return math.floor(ts / width) == math.floor(other / width)


@inlined
def _swap(one: Column, other: Column) -> None:
    one.first, other.first = other.first, one.first
    one.last, other.last = other.last, one.last
    one.row, other.row = other.row, one.row
    one.pin, other.pin = other.pin, one.pin
