"""What this process knows of all experiments. Only committed records are put on it."""

from collections import deque
from collections.abc import Iterable, Iterator
from typing import Any

from msgspec import Raw, json, msgpack

from ...client.allocation import Allocation, Chooser
from ..engine.status import Status
from .open_incidents import OpenIncidents
from .reporter import INCIDENTS, Page

RECENT = 1000  # alerts and rejects that are kept

_decode_page = msgpack.Decoder(Page).decode
_decode_incidents = msgpack.Decoder(OpenIncidents).decode
_decode_allocation = json.Decoder(Allocation).decode


class Board:
    """Records stay encoded until they are asked for: most are replaced before then."""

    def __init__(self) -> None:
        self.alerts: deque[bytes] = deque(maxlen=RECENT)
        self.rejects: deque[bytes] = deque(maxlen=RECENT)
        self.homes: dict[str, int] = {}  # every experiment's partition
        self.incidents: dict[str, OpenIncidents] = {}  # of the experiments that have any
        self._allocations: dict[str, bytes | Chooser] = {}
        self._pages: dict[str, bytes] = {}

    def put_allocation(self, name: str, allocation: bytes | Allocation | None) -> None:
        if allocation is None:
            self._allocations.pop(name, None)
        else:
            encoded = isinstance(allocation, bytes)
            self._allocations[name] = allocation if encoded else Chooser(allocation)

    def chooser(self, name: str) -> Chooser | None:
        found = self._allocations.get(name)
        if isinstance(found, bytes):
            found = self._allocations[name] = Chooser(_decode_allocation(found))
        return found

    def put_page(self, key: str, page: bytes | None, home: int) -> None:
        if key.startswith(INCIDENTS):
            _put(self.incidents, key.removeprefix(INCIDENTS), page and _decode_incidents(page))
            return
        _put(self._pages, key, page)
        if key.startswith("0/"):
            _put(self.homes, key[2:], None if page is None else home)

    def status(self, name: str) -> Status | None:
        """Safe to call from another thread."""
        if (encoded := self._pages.get(f"0/{name}")) is None:
            return None
        first = _decode_page(encoded)
        for page in range(1, first.pages):
            if encoded := self._pages.get(f"{page}/{name}"):
                first.status.arms += _decode_page(encoded).status.arms
        return first.status

    def history(self, name: str) -> list[Raw] | None:
        """It outlasts a deleted experiment."""
        lines = self._pages.get(f"history/{name}")
        return None if lines is None else list(map(Raw, lines.splitlines()))

    def statuses(self, names: Iterable[str]) -> Iterator[Status]:
        return filter(None, map(self.status, sorted(names)))

    def view(self, status: Status) -> dict[str, Any]:
        """An experiment as the HTTP API shows it. Safe to call from another thread."""
        held = self._allocations.get(status.experiment)
        live = [arm.name for arm in status.arms if arm.live]
        live.sort(key=lambda name: name != status.first_arm)  # the first is the default control
        return {
            "experiment": status.experiment,
            "definition": status.definition | {"arms": live if status.declared else None},
            "paused": status.paused,
            "arms": status.totals(),
            "estimates": {arm.name: arm.estimates() for arm in status.arms if arm.live},
            "shares": status.shares(),
            "allocation": Raw(held) if isinstance(held, bytes) else held and held.allocation,
            "waiting": status.waiting,
            "so_far": status.so_far() if status.delays else None,
            "delays": status.delays
            and {
                "all": status.delays,
                "arms": {arm.name: arm.delays for arm in status.arms if arm.live},
                "alerts": status.alert_delay,
            },
            "control": status.control,
            "results": status.results(),
            "findings": status.findings(),
            "measures_lift": status.measures_lift,
            "lift": status.lift,
            "outcomes": status.outcomes,
            "sampled_at": {a.name: a.sampled_at for a in status.arms if a.sampled_at is not None},
            "failure": status.failure,
        }


def _put(values: dict[str, Any], key: str, value: Any) -> None:
    """None removes the key."""
    if value is None:
        values.pop(key, None)
    else:
        values[key] = value
