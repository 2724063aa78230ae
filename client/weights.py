"""The latest weights of the experiments that an application uses."""

import logging
from urllib.parse import quote

import httpx
from msgspec import DecodeError, json

from .allocation import Allocation, Chooser

# The service's own words. A proxy may answer 404 too, when the service is only away.
_WITHDRAWALS = {404: "unknown experiment", 409: "is a monitor"}

log = logging.getLogger("driftarm.client")


class NoAllocation(LookupError):
    """The service has never given this client weights for the experiment, or has withdrawn them."""


class Weights:
    def __init__(self) -> None:
        self.choosers: dict[str, Chooser] = {}
        self.withdrawn: dict[str, str] = {}  # the reason, for each that is deleted or a monitor
        self._stale: set[str] = set()

    def fetch(self, http: httpx.Client, experiment: str) -> Chooser:
        try:
            reply = http.get(f"/v1/allocations/{quote(experiment, safe='')}", timeout=5)
            if not reply.is_success:
                self._note_withdrawal(experiment, reply)
                raise NoAllocation(f"no weights for {experiment!r}: {reply.text}")
            chooser = Chooser(json.decode(reply.content, type=Allocation))
        except (httpx.HTTPError, DecodeError) as error:
            raise NoAllocation(f"no weights for {experiment!r}: {error!r}") from None
        self.choosers[experiment] = chooser
        self.withdrawn.pop(experiment, None)
        return chooser

    def refresh(self, http: httpx.Client, experiment: str) -> None:
        try:
            self.fetch(http, experiment)
            self._stale.discard(experiment)
        except NoAllocation as error:
            if experiment not in self.withdrawn:
                if not self._stale:
                    log.warning("going on without the service: %s", error)
                self._stale.add(experiment)
            else:
                self._stale.discard(experiment)

    def _note_withdrawal(self, experiment: str, reply: httpx.Response) -> None:
        words = _WITHDRAWALS.get(reply.status_code)
        is_new = experiment in self.choosers and experiment not in self.withdrawn
        if words and words in reply.text and is_new:
            reason = f"the service has withdrawn the weights of {experiment!r}: {reply.text}"
            log.warning("%s", reason)
            self.withdrawn[experiment] = reason
