"""The events that wait for the service, and their sending."""

import logging
import threading
from collections import deque

import httpx

MOST_QUEUED = 1_000_000  # events; past that, while the service is away, new ones are dropped
_MOST_SENT = 2000  # in one request

log = logging.getLogger("driftarm.client")


class Outbox:
    def __init__(self) -> None:
        self.dropped = 0
        self.queue: deque[bytes] = deque()
        self._sending = threading.Lock()
        self._away = False

    def put(self, event: bytes) -> None:
        if len(self.queue) < MOST_QUEUED:
            self.queue.append(event)
        else:
            if not self.dropped % MOST_QUEUED:
                log.error("%d events are queued; dropping new ones", MOST_QUEUED)
            self.dropped += 1

    def flush(self, http: httpx.Client) -> bool:
        """Sends only what is queued now: under steady load the queue is never empty."""
        with self._sending:
            for left in range(len(self.queue), 0, -_MOST_SENT):
                events = [self.queue.popleft() for _ in range(min(left, _MOST_SENT))]
                if not self._post(http, events):
                    self.queue.extendleft(reversed(events))
                    return False
        return True

    def _post(self, http: httpx.Client, events: list[bytes]) -> bool:
        try:
            reply = http.post("/v1/events", content=b"\n".join(events))
            if reply.status_code == 413 and len(events) > 1:
                half = len(events) // 2
                return self._post(http, events[:half]) and self._post(http, events[half:])
            if reply.status_code == 413:
                log.warning("the service rejected an event: %s", reply.text)
            elif reply.status_code == 422 or reply.raise_for_status():
                for reject in reply.json()["rejected"][:10]:
                    log.warning("the service rejected an event: %s", reject["reason"])
        except (httpx.HTTPError, ValueError, KeyError) as error:
            if not self._away:
                log.warning("keeping events until the service is back: %s", error)
            self._away = True
            return False
        self._away = False
        return True
