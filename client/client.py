"""Chooses in the application's own process, and reports to the service in the background."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any, Self
from urllib.parse import quote

import httpx
from msgspec import json

from . import process
from .address import http_options
from .allocation import Choice, Chooser, exposure_of, new_id
from .outbox import Outbox
from .weights import NoAllocation, Weights

_MOST_FETCHERS = 16  # threads; one alone would take a round trip for each experiment

log = logging.getLogger("driftarm.client")


class Client:
    """Safe to share between threads, and to inherit through a fork.

    Only an experiment's first `choose` or `reward` waits for the service. While the service is
    away, choices come from the last weights, and events are kept until it is back.
    """

    def __init__(
        self, url: str = "http://127.0.0.1:8000", token: str | None = None, interval: float = 1.0
    ) -> None:
        """`interval` is the seconds between two exchanges with the service."""
        self._options, self._interval = http_options(url, token), interval
        self._weights = Weights()
        self._renew()
        self._start()
        process.watch(self.close, after_fork=self._renew)

    @property
    def dropped(self) -> int:
        """The events that found the queue full."""
        return self._outbox.dropped

    def choose(
        self,
        experiment: str,
        *,
        id: str | int | None = None,
        unit: str | int | None = None,
        eligible: Iterable[str | int] | None = None,
    ) -> Choice:
        """Draw an arm, and log its exposure. A `unit` keeps its arm while the weights stand."""
        if reason := self._weights.withdrawn.get(experiment):
            self._start()  # in a forked child, nothing else would see the weights return
            raise NoAllocation(reason)
        id = new_id() if id is None else id
        choice = self._chooser(experiment).draw(id, unit, eligible, time.time())
        self._enqueue(exposure_of(choice))
        return choice

    def reward(
        self,
        choice: Choice,
        reward: float = 1,
        *,
        metric: str | None = None,
        id: str | int | None = None,
    ) -> None:
        """With a `reward_window`, report only the clicks. Without one, report the zeros too. A
        further `metric` needs no zeros, and its rewards with the same `id` count once."""
        if not isinstance(choice, Choice):
            event = '{"experiment": ..., "choice": id, "reward": 1}'
            raise TypeError(f"reward takes a Choice; with only its id, use send({event})")
        event = {"experiment": choice.experiment, "reward": float(reward)}
        if metric not in (None, "reward"):
            self.send(event | {"choice": choice.id} | _given(metric=metric, id=id))
        elif self._chooser(choice.experiment).allocation.reward_window:
            self.send(event | {"choice": choice.id})
        else:
            trial = {"arm": choice.arm, "id": choice.id, "holdout": choice.holdout}
            self.send(event | trial | _given(unit=choice.unit))

    def reward_unit(
        self,
        experiment: str,
        unit: str | int,
        reward: float = 1,
        *,
        metric: str | None = None,
        id: str | int | None = None,
    ) -> None:
        """For the arm that the unit was last given. Rewards with the same `id` count once."""
        event = {"experiment": experiment, "unit": unit, "reward": float(reward)}
        self.send(event | _given(metric=metric, id=id))

    def results(self, experiment: str) -> dict[str, dict[str, dict[str, Any]]] | None:
        """Each arm's effect against the control, by metric and arm. It asks the service, and
        raises an `httpx.HTTPError` if that fails."""
        reply = self._start().get(f"/v1/experiments/{quote(experiment, safe='')}")
        return reply.raise_for_status().json()["results"]

    def send(self, event: dict[str, Any]) -> None:
        """Any event, such as a click of which only the choice's id is known."""
        # With a time and an id, a reward that is delayed or sent again counts as if it were not.
        extra = {} if event.get("type") == "configure" else {"id": new_id()}
        self._enqueue(json.encode({"ts": time.time()} | extra | event))

    def flush(self) -> bool:
        """Send what is queued. False if the service did not take it all."""
        return self._http is None or self._outbox.flush(self._http)

    def close(self) -> None:
        process.forget(self.close)
        self._closed.set()
        if not self.flush():
            unsent = len(self._outbox.queue)
            log.error("closing with %d events that the service has not taken", unsent)
        if self._http:
            self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _renew(self) -> None:
        """A forked child keeps only the weights. The rest is its parent's, and has no threads."""
        self._http: httpx.Client | None = None
        self._outbox = Outbox()
        self._closed, self._starting = threading.Event(), threading.Lock()
        self._fetchers = 0

    def _start(self) -> httpx.Client:
        """Starts what is not running yet. Sending and fetching never wait for each other."""
        with self._starting:
            if self._http is None:
                self._http = httpx.Client(**self._options, timeout=30)
                self._repeat(self.flush)
            while self._fetchers < min(len(self._weights.choosers), _MOST_FETCHERS):
                self._repeat(partial(self._refresh, self._http, self._fetchers))
                self._fetchers += 1
            return self._http

    def _repeat(self, job: Callable[[], object]) -> None:
        def run() -> None:
            with suppress(RuntimeError):  # closed meanwhile
                while not self._closed.wait(self._interval):
                    job()

        try:
            threading.Thread(target=run, name="driftarm-client", daemon=True).start()
        except RuntimeError:
            if threading.main_thread().is_alive():  # else the process is ending, and will flush
                raise

    def _refresh(self, http: httpx.Client, share: int) -> None:
        for experiment in list(self._weights.choosers)[share::_MOST_FETCHERS]:
            self._weights.refresh(http, experiment)

    def _enqueue(self, event: bytes) -> None:
        if self._closed.is_set():
            raise RuntimeError("the client is closed")
        if self._http is None:
            self._start()
        self._outbox.put(event)

    def _chooser(self, experiment: str) -> Chooser:
        if (chooser := self._weights.choosers.get(experiment)) is None:
            chooser = self._weights.fetch(self._start(), experiment)
            self._start()
        return chooser


def _given(**fields: object) -> dict[str, object]:
    return {name: value for name, value in fields.items() if value is not None}
