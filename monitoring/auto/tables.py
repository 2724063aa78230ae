"""`auto`'s tables, as Python makes, stores and reads them."""

from typing import Any, NamedTuple

import numpy as np
from msgspec import Struct

from ...detectors.interface import Detection
from ...kernels import storage
from ...kernels.storage import StoredTable
from ...kernels.tables import Record, as_bytes, grown, table
from ..config import MonitorConfig
from ..mix import ArmDay
from .peaks import Peaks
from .shape import Shape
from .state import (
    ACCEPTED,
    DAY,
    ENDINGS,
    MARKS,
    PEAKS,
    SCALES,
    AutoShared,
    AutoTables,
    Mark,
    Scale,
    StreamState,
)

_ROWS: tuple[tuple[type[Record], tuple[int, ...]], ...] = (
    (StreamState, ()),
    (Mark, (MARKS,)),
    (Scale, (SCALES,)),
    (Peaks, (PEAKS,)),
    (Shape, ()),
    (ArmDay, ()),
)
_MODEST_DISPERSION, _TAKEN_STEPS = 1.5, 8

#: For kernels, under a named detector.
NO_AUTO: Any = AutoTables(table(AutoShared, 0), *(table(row, 0, *each) for row, each in _ROWS))


class StoredAuto(Struct, array_like=True):
    shared: StoredTable
    streams: list[StoredTable]


class Notice(NamedTuple):
    """An incident of the spread, or a silence, that has begun."""

    kind: str
    stream: int | None  # None for all
    alarm: Detection
    ts: float | None  # None if it is that of the latest observation


class Ending(NamedTuple):
    kind: str
    stream: int | None
    how: str
    ts: float = 0.0  # it is no earlier than this


def new() -> Any:
    return NO_AUTO._replace(shared=table(AutoShared, 1))


def configure(auto: Any, config: MonitorConfig) -> Any:
    for name in ("delta", "min_shift", "relative_shift", "zero"):
        auto.shared[name] = getattr(config, name)
    if config.has_arms and len(auto.shapes):
        auto.shared["clock"]["next_deadline"] = auto.states["silence"]["deadline"] = 0
        auto.states["silence"]["is_silent"] = False
        auto = auto._replace(shapes=NO_AUTO.shapes)
    if not config.has_arms:
        auto = auto._replace(days=NO_AUTO.days)
    return grow(auto, len(auto.states), config)


def grow(auto: Any, streams: int, config: MonitorConfig) -> Any:
    lengths = [streams] * (len(_ROWS) - 2) + ([0, streams] if config.has_arms else [streams, 0])
    tables = (
        rows if len(rows) == length else grown(record, rows, length)
        for (record, _), rows, length in zip(_ROWS, auto[1:], lengths, strict=True)
    )
    return AutoTables(auto.shared, *tables)


def start_from(auto: Any, trials: Any, totals: Any, positions: Any, dispersions: Any) -> None:
    """Take over from a named detector. Each stream's mean since its last alarm is normal. Its
    noise starts as a coin's if that detector found no more, and is learnt anew otherwise."""
    states, known = auto.states, totals >= 0
    for mark in (states["now"], states["bin"]):
        mark["normal_total"], mark["normal_exposure"] = totals * known, trials * known
        mark["trials"] = positions
    is_rate = known & (totals <= trials)
    is_steady = is_rate & (dispersions["factor"] < _MODEST_DISPERSION)
    states["values"]["is_measure"] = is_measure = ~is_rate | (totals % 1 > 0)
    states["rows"] = np.where(is_steady, dispersions["differences"], 0)
    coin = np.divide(trials - totals, totals, out=np.zeros(len(states)), where=totals > 0)
    states["spread"]["roughness"] = 2 * coin * (is_steady & is_measure)
    states["spread"]["steps"] = _TAKEN_STEPS * (is_steady & is_measure)


def store(auto: Any) -> StoredAuto:
    return StoredAuto(storage.store(auto.shared), list(map(storage.store, auto[1:])))


def load(stored: StoredAuto) -> Any:
    rows = (storage.load(row, each) for (row, _), each in zip(_ROWS, stored.streams, strict=True))
    return AutoTables(storage.load(AutoShared, stored.shared), *rows)


def clear(auto: Any, stream: int) -> None:
    as_bytes(auto.states[stream : stream + 1])[:] = 0


def take_spread(auto: Any, stream: int) -> Notice | Ending:
    spread = auto.states[stream]["spread"]
    if spread["direction"]:
        return Notice("spread", stream, Detection(*auto.shared["spread_alarm"][0].item()), None)
    return Ending("spread", stream, ENDINGS[spread["ending"]])


def take_silences(auto: Any, stream: int | None) -> list[Notice | Ending]:
    """What has yet to be reported, of one stream or of all. Their means are rows an hour."""
    first = stream or 0
    rows = auto.states["silence"][first : None if stream is None else first + 1]
    news: dict[tuple[bool, int | None], Notice | Ending] = {}
    for index in (rows["is_new"] | (rows["ending"] > 0)).nonzero()[0].tolist():
        row = rows[index]
        who = None if row["is_shared"] else first + index
        if row["is_new"]:
            since, found_at = float(row["since"]), float(row["found_at"])
            rate, patience = 3600 / float(row["typical_gap"]), found_at - since
            alarm = Detection(0, 0, rate, 0.0, patience, patience, since, 0, 0)
            news.setdefault((False, who), Notice("silence", who, alarm, found_at))
        if row["ending"]:
            ended_at = float(row["found_at"]) + DAY * (int(row["ending"]) == ACCEPTED)
            news[True, who] = Ending("silence", who, ENDINGS[row["ending"]], ended_at)
    rows["is_new"], rows["ending"] = False, 0
    return [news[key] for key in sorted(news, key=lambda key: key[0])]
