"""A record for each closed trial. The join keeps only hashes, so ids and units wait here."""

from collections.abc import Callable
from functools import lru_cache

from msgspec import Struct

from ...client.allocation import Choice
from ...kernels import keyed_log
from ..results.state import FIRST_SPLIT, UNCOMPARED
from .definition import Definition
from .events import NAME_TYPES, Exposure, Reward
from .records import Outcome, Output

_TRIAL_BYTES = 100  # as stored, about


class Trial(Struct, array_like=True, gc=False):
    id: str | None
    unit: str | None
    arm: str
    propensity: float | None
    holdout: bool
    ts: float
    design: int
    is_served: bool = False
    has_window: bool = False
    trials: float = 0.0  # until it closes
    reward: float = 0.0
    metrics: dict[str, float] | None = None  # never changed in place, so it may be shared
    number: int | None = None  # once it is published


class OutcomeState(Struct, gc=False):
    published: int = 0
    numbered: int = 0
    # These are numbers of entries in the id log.
    first: int = 0
    closed: int = 0
    end: int = 0


class Outcomes:
    """Trials are kept by the number of their entry in the id log, for as long as that is."""

    __slots__ = ("_changed", "_experiment", "_out", "_trials", "state")

    def __init__(self, experiment: str, out: list[Output], state: OutcomeState | None) -> None:
        self._experiment, self._out, self.state = experiment, out, state or OutcomeState()
        self._trials: dict[int, Trial] = {}
        self._changed: set[int] = set()  # segments

    def serve(
        self, entry: int, served: Choice | Exposure, ts: float, design: int, definition: Definition
    ) -> None:
        trial = Trial(
            _text(served.id),
            _text(served.unit),
            str(served.arm),
            served.propensity,
            bool(served.holdout),
            ts,
            design,
            is_served=True,
            has_window=definition.reward_window is not None,
            metrics=_zeros(*definition.metrics),
        )
        state = self.state
        if not self._trials:
            state.first = state.closed = state.end = entry
        self._changed.update(range(_segment_of(state.end), _segment_of(entry) + 1))
        self._trials[entry], state.end = trial, entry + 1

    def reward(self, entry: int, reward: float) -> None:
        """A trial in a window has a larger reward."""
        if trial := self._edit(entry):
            trial.reward = reward
            self._correct(trial)

    def credit(self, entry: int, metric: str, value: float, is_max: bool) -> bool:
        """False if the trial is not kept."""
        if trial := self._edit(entry):
            metrics = trial.metrics or {}
            before = metrics.get(metric, 0.0)
            trial.metrics = metrics | {metric: max(before, value) if is_max else before + value}
            self._correct(trial)
        return trial is not None

    def count(self, entry: int, event: Reward, holdout: bool, ts: float, design: int) -> None:
        """A reward by arm closes its trial at once. The entry is that of its choice, or -1."""
        counted = Trial(
            _text(event.id), _text(event.unit), str(event.arm), None, holdout, ts, design
        )
        counted.trials, counted.reward = event.trials, float(event.reward)
        if (trial := self._edit(entry)) and trial.number is None:
            counted.unit, counted.propensity = counted.unit or trial.unit, trial.propensity
            counted.metrics, counted.is_served = trial.metrics, True
            self._trials[entry] = counted
        self.publish(counted)

    def close(self, end: int) -> None:
        """The windows of the entries before this one have closed."""
        state = self.state
        for entry in range(state.closed, min(end, state.end)):
            if (trial := self._trials.get(entry)) and trial.has_window:
                self._changed.add(_segment_of(entry))
                trial.trials = 1.0
                self.publish(trial)
        state.closed = max(state.closed, min(end, state.end))

    def forget(self, end: int) -> None:
        """The entries before this one. Further metrics count a visit even if it never closed."""
        state = self.state
        for entry in range(state.first, min(end, state.end)):
            if (trial := self._trials.pop(entry, None)) and trial.number is None and trial.metrics:
                self.publish(trial)
        state.first = max(state.first, min(end, state.end))

    def publish(self, trial: Trial) -> None:
        state, design = self.state, trial.design
        if trial.number is None:
            trial.number, state.numbered = state.numbered, state.numbered + 1
        self._out.append(
            Outcome(
                experiment=self._experiment,
                sequence=state.published,
                number=trial.number,
                id=trial.id,
                unit=trial.unit,
                arm=trial.arm,
                propensity=trial.propensity,
                holdout=trial.holdout,
                ts=trial.ts,
                served=trial.is_served,
                trials=trial.trials,
                reward=trial.reward,
                metrics=trial.metrics or {},
                compared=design != UNCOMPARED,
                split=design - FIRST_SPLIT if design >= FIRST_SPLIT else None,
            )
        )
        state.published += 1

    def _edit(self, entry: int) -> Trial | None:
        if trial := self._trials.get(entry):
            self._changed.add(_segment_of(entry))
        return trial

    def _correct(self, trial: Trial) -> None:
        if trial.number is not None:
            self.publish(trial)

    @property
    def segments(self) -> range:
        state = self.state
        stop = _segment_of(state.end - 1) + 1 if state.first < state.end else 0
        return range(_segment_of(state.first), stop)

    @property
    def unsaved_bytes(self) -> int:
        return min(len(self._trials), len(self._changed) * keyed_log.SEGMENT) * _TRIAL_BYTES

    def store(self) -> dict[int, dict[int, Trial]]:
        """The segments that have changed."""
        changed, self._changed, size = self._changed, set(), keyed_log.SEGMENT
        return {
            segment: {
                entry: self._trials[entry]
                for entry in range(segment * size, min(self.state.end, (segment + 1) * size))
                if entry in self._trials
            }
            for segment in sorted(changed)
            if segment in self.segments
        }

    def load(self, read_segment: Callable[[int], dict[int, Trial]]) -> None:
        for segment in map(read_segment, self.segments):
            self._trials |= {n: trial for n, trial in segment.items() if n >= self.state.first}


def _text(name: object) -> str | None:
    return str(name) if type(name) in NAME_TYPES else None


@lru_cache(maxsize=256)
def _zeros(*metrics: str) -> dict[str, float] | None:
    return dict.fromkeys(metrics, 0.0) or None


def _segment_of(entry: int) -> int:
    return entry // keyed_log.SEGMENT
