"""What has been done to each experiment, when, and by whom."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal

from msgspec import Struct, json

from .. import limits

KEY = "history/"
_VALUE_BYTES = 8192  # a longer list or table is cut short

Source = Literal["config file", "apply", "http", "kafka", "replay"]


class Change(Struct, gc=False):
    experiment: str
    ts: float
    type: str  # of the event
    source: Source
    arm: str | None = None
    changes: dict[str, Any] = {}
    by: str | None = None
    note: str | None = None


class Histories:
    """Each is kept as JSON Lines, oldest first."""

    def __init__(self) -> None:
        self.by_experiment: dict[str, bytes] = {}
        self.unlogged: list[Change] = []  # drivers log these once they are committed
        self._unsaved: set[str] = set()

    def add(self, change: Change) -> None:
        for sides in change.changes.values():
            sides.update({side: _shortened(value) for side, value in sides.items()})
        lines = self.by_experiment.get(change.experiment, b"") + json.encode(change) + b"\n"
        if len(lines) > limits.HISTORY_BYTES:
            lines = lines[lines.index(b"\n", -limits.HISTORY_BYTES - 1) + 1 :]
        self.by_experiment[change.experiment] = lines
        self.unlogged.append(change)
        self._unsaved.add(change.experiment)

    def latest_note(self, name: str) -> str | None:
        lines = self.by_experiment.get(name, b"").rsplit(b"\n", 2)
        return json.decode(lines[-2])["note"] if len(lines) > 1 else None

    def forget(self, name: str) -> None:
        self.by_experiment.pop(name, None)
        self._unsaved.add(name)

    def save(self) -> Iterator[tuple[str, bytes | None]]:
        unsaved, self._unsaved = self._unsaved, set()
        return ((KEY + name, self.by_experiment.get(name)) for name in sorted(unsaved))

    def load(self, stored: Mapping[str, bytes]) -> None:
        keys = [key for key in stored if key.startswith(KEY)]
        self.by_experiment = {key.removeprefix(KEY): stored[key] for key in keys}


def _shortened(value: Any) -> Any:
    if not isinstance(value, list | tuple | dict) or len(json.encode(value)) <= _VALUE_BYTES:
        return value
    return [*list(value)[:10], f"… and {len(value) - 10:,} more"]
