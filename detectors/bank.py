"""One detector for each of many streams, behind kernels that work for every kind of detector.

Each kind has records of its own. A bank holds them as bytes, and its kernels read them as the
kind's own. So the kernels that use a bank are compiled once, and not once for each kind.
"""

import math
from collections.abc import Callable
from math import prod
from typing import Any, NamedTuple
from zlib import crc32

import numpy as np
from msgspec import Struct

from ..kernels import storage
from ..kernels.jit import Direct, closure, fingerprint, inlined, kernel, switch, threaded
from ..kernels.storage import StoredTable
from ..kernels.tables import Record, as_bytes, grown, one_row, reader, table, table_reader
from . import DETECTORS
from .detector import Detector
from .interface import Algorithm, Detection, Observation, Settings, State
from .spec import one_of
from .thresholds import least_shift


def code_of(name: str) -> int:
    """A detector's or a family's number in kernels. It is the same in every release."""
    return crc32(name.encode())


_ALGORITHMS = {code_of(name): detector.algorithm for name, detector in DETECTORS.items()}
_KEPT_AT_RESTART = State.dtype.fields["trials"][1]  # pyright: ignore[reportOptionalSubscript]


class Bank(NamedTuple):
    settings: Any  # the bytes of one record
    states: Any  # the bytes of a record for each stream
    splits: Any  # the bytes of a table for each stream


class StoredBank(Struct):
    states: StoredTable
    splits: StoredTable


def new(detector: Detector, streams: int, splits: int) -> Bank:
    algorithm = detector.algorithm
    common = {
        "kind": code_of(one_of("detector", detector.name, DETECTORS)),
        "family": code_of(algorithm.family.name),
        "scores_likelihood": algorithm.scores_likelihood,
    }
    return Bank(
        as_bytes(one_row(algorithm.settings, detector.settings | common)),
        _untyped(table(algorithm.state, streams)),
        _untyped(table(algorithm.split, streams, splits)),
    )


def grow(bank: Bank, streams: int) -> Bank:
    record = _algorithm(bank).state
    states = grown(record, _typed(record, bank.states), streams)
    splits = np.zeros((streams, bank.splits.shape[1]), np.uint8)
    splits[: len(bank.splits)] = bank.splits
    return Bank(bank.settings, _untyped(states).copy(), splits)


def carry_over(old: Bank, empty: Bank) -> Bank | None:
    """`old` with the settings of `empty`. None if its state is of no use under those."""
    if _kind(old) != _kind(empty) or old.splits.shape[1] != empty.splits.shape[1]:
        return None
    _typed(_algorithm(old).state, old.states)["slack"] = 0  # the threshold may now be lower
    return old._replace(settings=empty.settings)


def clear(bank: Bank, stream: int) -> None:
    """Also forget what a restart keeps."""
    bank.states[stream] = as_bytes(table(_algorithm(bank).state, 1))


def progress(bank: Bank) -> tuple[Any, Any]:
    """Each stream's `position`, and its `Dispersion`."""
    states = _typed(_algorithm(bank).state, bank.states)[:, 0]
    return states["start"] + states["trials"], states["dispersion"]


def store(bank: Bank) -> StoredBank:
    algorithm = _algorithm(bank)
    states, splits = _typed(algorithm.state, bank.states), _typed(algorithm.split, bank.splits)
    return StoredBank(storage.store(states[:, 0]), storage.store(splits))


def load(empty: Bank, stored: StoredBank) -> Bank:
    algorithm = _algorithm(empty)
    states = storage.load(algorithm.state, stored.states)
    splits = storage.load(algorithm.split, stored.splits)
    return Bank(empty.settings, _untyped(states), _untyped(splits))


def _kind(bank: Bank) -> int:
    return np.frombuffer(bank.settings, Settings.dtype, 1)["kind"].item()


def _algorithm(bank: Bank) -> Algorithm:
    return _ALGORITHMS[_kind(bank)]


def _typed(record: type[Record], data: Any) -> Any:
    """A row of records for each stream."""
    return np.ndarray((len(data), data.shape[1] // record.dtype.itemsize), record.dtype, data)


def _untyped(rows: Any) -> Any:
    """A row of bytes for each stream."""
    return np.ndarray((len(rows), rows.itemsize * prod(rows.shape[1:])), np.uint8, rows)


_read_settings, _read_state = reader(Settings), reader(State)


@inlined
def restart(bank: Bank, stream: int, threshold_offset: float) -> None:
    """Forget the stream so far. The offset raises the threshold until the next restart."""
    state = _read_state(bank.states[stream])
    state.start += state.trials
    for byte in range(_KEPT_AT_RESTART, bank.states.shape[1]):
        bank.states[stream, byte] = 0
    state.threshold_offset = threshold_offset


@inlined
def mean(bank: Bank, stream: int) -> float:
    """Of a seasonal detector, for each unit of exposure since the restart. NaN with none."""
    state = _read_state(bank.states[stream])
    return state.total / state.n if state.n else math.nan


@inlined
def position(bank: Bank, stream: int) -> float:
    """The trials since the start of the stream, as a `Detection` counts them."""
    state = _read_state(bank.states[stream])
    return state.start + state.trials


@inlined
def dispersion(bank: Bank, stream: int) -> float:
    return _read_state(bank.states[stream]).dispersion.factor


@inlined
def trials_to_alarm(bank: Bank, stream: int) -> float:
    """How many more trials a suspected change needs to alarm. 0 if none is suspected."""
    return _read_state(bank.states[stream]).to_alarm


@inlined
def family(bank: Bank) -> int:
    return _read_settings(bank.settings).family


@inlined
def scores_likelihood(bank: Bank) -> bool:
    return _read_settings(bank.settings).scores_likelihood


class _Kernels(NamedTuple):
    """One algorithm's kernels, each taking a bank and a stream."""

    observe: Any
    scan: Any
    statistic: Any
    detectable_shift: Any


def _adapt(algorithm: Algorithm, name: str) -> _Kernels:
    read_settings, read_state = reader(algorithm.settings), reader(algorithm.state)
    read_splits = table_reader(algorithm.split)
    own_observe, own_statistic = algorithm.observe, algorithm.statistic
    own_detectable_shift = algorithm.detectable_shift

    @closure(f"observe_{name}")
    def observe(bank: Bank, stream: int, seen: Observation) -> Any:
        settings, state = read_settings(bank.settings), read_state(bank.states[stream])
        state.trials += seen.trials
        found = own_observe(settings, state, read_splits(bank.splits[stream]), seen)
        if found is None:
            return None
        restart(bank, stream, 0.0)
        is_large = abs(found.after - found.before) >= least_shift(settings, found.before)
        return found if is_large else None

    @closure(f"scan_{name}")
    def scan(bank: Bank, stream: int, totals: Any, trials: Any, start: int) -> Any:
        for i in range(start, len(totals)):
            count = 1.0 if trials is None else trials[i]
            found = observe(bank, stream, Observation(totals[i], count, count, 0.0))
            if found is not None:
                return i, found
        return None

    @closure(f"statistic_{name}")
    def statistic(bank: Bank, stream: int) -> float:
        settings, state = read_settings(bank.settings), read_state(bank.states[stream])
        return own_statistic(settings, state, read_splits(bank.splits[stream]))

    @closure(f"detectable_shift_{name}")
    def detectable_shift(bank: Bank, stream: int, exposure: float) -> float:
        settings, state = read_settings(bank.settings), read_state(bank.states[stream])
        return own_detectable_shift(settings, state, exposure)

    return _Kernels(observe, scan, statistic, detectable_shift)


def _switch(method: str, cases: dict[int, Any]) -> Callable[..., Any]:
    name = f"{method}_{fingerprint(__name__)}"
    return switch(name, {key: getattr(case, method) for key, case in cases.items()})


_KINDS = {
    kind: _adapt(algorithm, f"{kind}_{fingerprint(__name__)}")
    for kind, algorithm in _ALGORITHMS.items()
}
_observe, _scan, _statistic, _detectable_shift = (_switch(m, _KINDS) for m in _Kernels._fields)

# Those of `Family`, each with a family's code as its first argument.
_FAMILIES = {code_of(each.family.name): each.family for each in _ALGORITHMS.values()}
variance = _switch("variance", _FAMILIES)
divergence = _switch("divergence", _FAMILIES)
log_ratio = _switch("log_ratio", _FAMILIES)


@inlined
def observe(bank: Bank, stream: int, seen: Observation) -> Detection | None:
    """After an alarm the stream's detector has restarted."""
    return _observe(_read_settings(bank.settings).kind, bank, stream, seen)


@inlined
def detectable_shift(bank: Bank, stream: int, exposure: float) -> float:
    """About the smallest shift that this much exposure would show. NaN if that is not known."""
    return _detectable_shift(_read_settings(bank.settings).kind, bank, stream, exposure)


# For a `Detector`, whose bank has one stream


@kernel
def _update(bank: Bank, total: float, trials: float) -> Detection | None:
    return observe(bank, 0, Observation(total, trials, trials, 0.0))


update = Direct(_update)


@threaded
def next_alarm(bank: Bank, totals: Any, trials: Any, start: int) -> tuple[int, Detection] | None:
    """Observe from index `start` up to an alarm. `trials` is None if each total is of one."""
    return _scan(_read_settings(bank.settings).kind, bank, 0, totals, trials, start)


@kernel
def statistic(bank: Bank) -> float:
    return _statistic(_read_settings(bank.settings).kind, bank, 0)
