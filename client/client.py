"""Chooses in the application's own process, and reports to the service in the background."""

import atexit
import logging
import threading
import time
from collections import deque
from collections.abc import Iterable
from typing import Any, Self
from urllib.parse import quote

import httpx
from msgspec import DecodeError, json

from .address import http_options
from .allocation import Allocation, Choice, Chooser, exposure_of, new_id

MOST_QUEUED = 1_000_000  # events; past that, while the service is away, new ones are dropped
_MOST_SENT = 2000  # in one request

log = logging.getLogger("driftarm.client")


class NoAllocation(LookupError):
    """The service has never given this client weights for the experiment."""


class Client:
    """Safe to share between threads. Make it after a fork, not before.

    Only an experiment's first `choose` or `reward` waits for the service. While the service is
    away, choices come from the last weights, and events are kept until it is back.
    """

    def __init__(
        self, url: str = "http://127.0.0.1:8000", token: str | None = None, interval: float = 1.0
    ) -> None:
        """`interval` is the seconds between two exchanges with the service."""
        self.dropped = 0
        self._http = httpx.Client(**http_options(url, token), timeout=30)
        self._interval = interval
        self._choosers: dict[str, Chooser] = {}
        self._queue: deque[bytes] = deque()
        self._sending = threading.Lock()
        self._closed = threading.Event()
        self._away = False
        threading.Thread(target=self._exchange, name="driftarm-client", daemon=True).start()
        atexit.register(self.close)

    def choose(
        self,
        experiment: str,
        *,
        id: str | int | None = None,
        unit: str | int | None = None,
        eligible: Iterable[str | int] | None = None,
    ) -> Choice:
        """Draw an arm, and log its exposure. A `unit` keeps its arm while the weights stand."""
        id = new_id() if id is None else id
        choice = self._chooser(experiment).draw(id, unit, eligible, time.time())
        self._enqueue(exposure_of(choice))
        return choice

    def reward(self, choice: Choice, reward: float = 1) -> None:
        """With a `reward_window`, report only the clicks. Without one, report the zeros too."""
        if not isinstance(choice, Choice):
            event = '{"experiment": ..., "choice": id, "reward": 1}'
            raise TypeError(f"reward takes a Choice; with only its id, use send({event})")
        event = {"experiment": choice.experiment, "reward": float(reward)}
        if self._chooser(choice.experiment).allocation.reward_window:
            self.send(event | {"choice": choice.id})
        else:
            self.send(event | {"arm": choice.arm, "id": choice.id, "holdout": choice.holdout})

    def send(self, event: dict[str, Any]) -> None:
        """Any event, such as a click of which only the choice's id is known."""
        # With a time and an id, a reward that is delayed or sent again counts as if it were not.
        extra = {} if event.get("type") == "configure" else {"id": new_id()}
        self._enqueue(json.encode({"ts": time.time()} | extra | event))

    def flush(self) -> bool:
        """Send what is queued. False if the service did not take it all."""
        with self._sending:
            while events := [
                self._queue.popleft() for _ in range(min(len(self._queue), _MOST_SENT))
            ]:
                if not self._post(events):
                    self._queue.extendleft(reversed(events))
                    return False
        return True

    def close(self) -> None:
        atexit.unregister(self.close)
        self._closed.set()
        if not self.flush():
            log.error("closing with %d events that the service has not taken", len(self._queue))
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _enqueue(self, event: bytes) -> None:
        if self._closed.is_set():
            raise RuntimeError("the client is closed")
        if len(self._queue) < MOST_QUEUED:
            self._queue.append(event)
        else:
            if not self.dropped % MOST_QUEUED:
                log.error("%d events are queued; dropping new ones", MOST_QUEUED)
            self.dropped += 1

    def _chooser(self, experiment: str) -> Chooser:
        return self._choosers.get(experiment) or self._follow(experiment)

    def _follow(self, experiment: str) -> Chooser:
        try:
            reply = self._http.get(f"/v1/allocations/{quote(experiment, safe='')}", timeout=5)
            if not reply.is_success:
                raise NoAllocation(f"no weights for {experiment!r}: {reply.text}")
            chooser = Chooser(json.decode(reply.content, type=Allocation))
        except (httpx.HTTPError, DecodeError) as error:
            raise NoAllocation(f"no weights for {experiment!r}: {error!r}") from None
        self._choosers[experiment] = chooser
        return chooser

    def _post(self, events: list[bytes]) -> bool:
        try:
            reply = self._http.post("/v1/events", content=b"\n".join(events))
            if reply.status_code == 413 and len(events) > 1:
                half = len(events) // 2
                return self._post(events[:half]) and self._post(events[half:])
            if reply.status_code == 413:
                log.warning("the service rejected an event: %s", reply.text)
            elif reply.status_code == 422 or reply.raise_for_status():
                for reject in reply.json()["rejected"][:10]:
                    log.warning("the service rejected an event: %s", reject["reason"])
        except (httpx.HTTPError, ValueError) as error:
            self._note_absence(error)
            return False
        self._away = False
        return True

    def _exchange(self) -> None:
        while not self._closed.wait(self._interval):
            try:
                self.flush()
                for experiment in list(self._choosers):
                    try:
                        self._follow(experiment)
                    except NoAllocation as error:
                        self._note_absence(error)
            except RuntimeError:  # closed meanwhile
                return

    def _note_absence(self, error: Exception) -> None:
        if not self._away:
            log.warning("going on without the service: %s", error)
        self._away = True
