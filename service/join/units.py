"""Each unit's latest choice, by which its rewards find an arm; and the ids of those rewards."""

from typing import Annotated, NamedTuple

from ...kernels.jit import Direct, kernel
from ...kernels.keyed_log import Keyed, KeyedLog, Log, Span, edit, entry_at, find
from .. import limits

_MOST = limits.UNITS


class Unit(Keyed):
    """The entry of a reward's id has only a key."""

    visits: Annotated[int, "<u4"]
    first_ts: float
    choice: int  # this field and the next are those of its latest `Visit`
    number: int
    arm: Annotated[int, "<i4"]
    design: Annotated[int, "u1"]


class Visit(NamedTuple):
    """A choice or an exposure, as a reward is credited to it."""

    choice: int  # the hash of its id
    number: int  # of its entry in the id log
    arm: int
    design: int
    unit: int  # a hash, or 0
    ts: float  # of the unit's first visit, if it was found by its unit


class Units:
    __slots__ = ("_room", "log")

    def __init__(self) -> None:
        self.log, self._room = KeyedLog(Unit), 0

    def note(self, unit: int, choice: int, number: int, arm: int, design: int, ts: float) -> int:
        """Returns how many visits the unit has made."""
        self._reserve()
        return _note.run(self.log.tables, unit, choice, number, arm, design, ts)

    def latest(self, unit: int) -> Visit | None:
        choice, number, arm, design, ts = _latest.run(self.log.tables, unit)
        return Visit(choice, number, arm, design, unit, ts) if arm >= 0 else None

    def is_repeat(self, id_hash: int) -> bool:
        """Remembers the id of a reward."""
        self._reserve()
        return _is_repeat.run(self.log.tables, id_hash)

    def _reserve(self) -> None:
        self._room = (self._room or self.log.make_room()) - 1


@kernel
def _note_visit(
    log: Log[Span, Unit], unit: int, choice: int, number: int, arm: int, design: int, ts: float
) -> int:
    found, is_new = edit(log, unit, _MOST)
    entry = entry_at(log, found)
    entry.visits = 1 if is_new else entry.visits + 1
    entry.first_ts = ts if is_new else min(ts, entry.first_ts)
    entry.choice, entry.number, entry.arm, entry.design = choice, number, arm, design
    return entry.visits


@kernel
def _latest_visit(log: Log[Span, Unit], unit: int) -> tuple[int, int, int, int, float]:
    found = find(log, unit)
    if found < 0:
        return 0, 0, -1, 0, 0.0
    entry = entry_at(log, found)
    return entry.choice, entry.number, int(entry.arm), int(entry.design), entry.first_ts


@kernel
def _note_id(log: Log[Span, Unit], id_hash: int) -> bool:
    found, is_new = edit(log, id_hash, _MOST)
    entry = entry_at(log, found)
    entry.visits = entry.first_ts = entry.choice = entry.number = entry.arm = entry.design = 0
    return not is_new


_note, _latest, _is_repeat = Direct(_note_visit), Direct(_latest_visit), Direct(_note_id)
