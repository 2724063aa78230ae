"""Keeps one Alertmanager's alerts equal to the open incidents of this process's experiments.

It compares states and queues no events, so a failure or a restart leaves nothing to replay.
"""

import asyncio
import logging
import time
from collections.abc import Iterator
from contextlib import aclosing
from itertools import islice
from typing import NamedTuple

import httpx

from ..backend import Backend
from ..status.incident_text import labels_of
from ..status.open_incidents import OpenIncident, OpenIncidents
from .alertmanager import Alertmanager
from .notification import Notification, Sender

_LOOK_SECONDS = 0.5
_REPEAT_SECONDS = 60.0
_RETRY_SECONDS = 10.0  # at most
_BATCH = 200  # alerts in one request

log = logging.getLogger(__name__)


class _Update(NamedTuple):
    experiment: str
    incident: OpenIncident
    is_open: bool


class Pager:
    def __init__(self, backend: Backend, url: httpx.URL, sender: Sender) -> None:
        self._backend, self._alertmanager, self._sender = backend, Alertmanager(url), sender
        self._up = backend.metrics.alertmanager_up.labels(self._alertmanager.name)
        self._sent: dict[str, dict[int, OpenIncident]] = {}  # firing, by experiment and number
        self._compared: dict[str, OpenIncidents] = {}  # the board, as it was last read
        self._partitions: set[int] | None = None  # at the last success; None after a failure
        self._repeat_at = 0.0

    async def run(self) -> None:
        """Until it is cancelled. No failure of paging may stop the service."""
        failures, fields = 0, {"alertmanager": self._alertmanager.name}
        async with aclosing(self._alertmanager):
            while True:
                try:
                    await self.sync(time.monotonic())
                except Exception as error:
                    if not failures:
                        reason = f"{type(error).__name__}: {str(error) or 'no answer'}"
                        log.error("cannot page; will retry", extra=fields | {"error": reason})
                    failures += 1
                else:
                    if failures:
                        log.info("can page again", extra=fields)
                    failures = 0
                self._up.set(not failures)
                await asyncio.sleep(min(_LOOK_SECONDS * (1 + failures), _RETRY_SECONDS))

    async def sync(self, now: float) -> None:
        """After a start, a takeover or a failure, what Alertmanager holds is in doubt."""
        board, partitions = self._backend.board.incidents, self._backend.owned_partitions()
        is_in_doubt, self._partitions = partitions != self._partitions, None
        if is_in_doubt or board != self._compared:
            names = board.keys() | self._compared.keys() | self._sent.keys()
            if not is_in_doubt:
                names = {name for name in names if board.get(name) != self._compared.get(name)}
            await self._send(self._changes(names))
        if is_in_doubt or now >= self._repeat_at:
            await self._send(self._repeats(), even_if_empty=True)  # a wrong URL must show early
            self._repeat_at = now + _REPEAT_SECONDS
        if is_in_doubt:
            await self._end_leftovers()
        self._partitions = partitions

    def _open(self, name: str) -> dict[int, OpenIncident]:
        found = self._backend.board.incidents.get(name)
        return {each.number: each for each in found.listed} if found else {}

    def _changes(self, names: set[str]) -> Iterator[_Update]:
        for name in names:
            self._compared.pop(name, None)
            if found := self._backend.board.incidents.get(name):
                self._compared[name] = found
            if not self._backend.owns(name):  # its alerts are now another worker's
                self._sent.pop(name, None)
                continue
            current, sent = self._open(name), self._sent.get(name, {})
            yield from [
                *(_Update(name, each, True) for n, each in current.items() if sent.get(n) != each),
                *(_Update(name, each, False) for n, each in sent.items() if n not in current),
            ]

    def _repeats(self) -> Iterator[_Update]:
        for name in filter(self._backend.owns, list(self._sent)):
            sent = self._sent[name]
            yield from [
                _Update(name, each, True) for n, each in self._open(name).items() if n in sent
            ]

    async def _send(self, updates: Iterator[_Update], even_if_empty: bool = False) -> None:
        while (batch := list(islice(updates, _BATCH))) or even_if_empty:
            firing, ended, even_if_empty = [], [], False
            for name, incident, is_open in batch:
                (firing if is_open else ended).append(self._sender.notification(name, incident))
            await self._alertmanager.send(firing, ended)
            for update in batch:
                self._note_sent(update)

    def _note_sent(self, update: _Update) -> None:
        sent = self._sent.setdefault(update.experiment, {})
        if update.is_open:
            sent[update.incident.number] = update.incident
        else:
            del sent[update.incident.number]
            if not sent:
                del self._sent[update.experiment]

    async def _end_leftovers(self) -> None:
        """End the alerts whose incidents ended without Alertmanager being told."""
        by_experiment: dict[str, list[Notification]] = {}
        for each in await self._alertmanager.firing(self._sender.labels):
            by_experiment.setdefault(each.labels.get("experiment", ""), []).append(each)
        for name in filter(self._backend.owns, by_experiment):
            current = (self._sender.labels | labels_of(name, e) for e in self._open(name).values())
            by_id = {labels["incident"]: labels for labels in current}
            leftovers = [
                each
                for each in by_experiment[name]
                if each.labels != by_id.get(each.labels.get("incident", ""))
            ]
            for start in range(0, len(leftovers), _BATCH):
                await self._alertmanager.send([], leftovers[start : start + _BATCH])
            await asyncio.sleep(0)
