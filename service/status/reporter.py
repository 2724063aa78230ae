"""Turns the statuses of an engine's experiments into pages for boards."""

import time
from collections.abc import Iterable, Iterator
from operator import attrgetter
from typing import NamedTuple

from msgspec import Struct, msgpack
from msgspec.structs import replace

from ..engine.engine import Engine
from ..engine.status import Counts, Status
from .open_incidents import open_incidents

INCIDENTS = "incidents/"

_PAGE_ARMS = 100  # an event rewrites the first page, and its own arm's
_REFRESH_SECONDS = 3600.0  # `detectable` and `delays` drift for all arms when one has an event

_essentials = attrgetter(
    "name",
    "live",
    "trials",
    "reward",
    "rate",
    "weight",
    "changed_at",
    "open_trials",
    "open_reward",
    "effects",
    "breached",
    "is_imbalanced",
    "sampled_at",
)


class Page(Struct, gc=False):
    pages: int
    status: Status


class _Published(NamedTuple):
    refreshed: float  # when all pages were last written
    digests: dict[int, int]  # by page, after the first


class Reporter:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._pages: dict[str, _Published] = {}  # of the experiments with several
        self._histories: dict[str, bytes] = {}  # as they were published

    def report(self, names: Iterable[str]) -> Iterator[tuple[str, bytes | None]]:
        for name in names:
            yield from self._history(name)
            yield from self._status(name)

    def report_incidents(self) -> Iterator[tuple[str, bytes | None]]:
        """These go with every commit, since someone may have to be paged."""
        news, self._engine.incident_news = self._engine.incident_news, set()
        for name in news:
            experiment = self._engine.experiments.get(name)
            found = experiment and open_incidents(experiment.learner.alerts.log)
            yield INCIDENTS + name, msgpack.encode(found) if found else None

    def _status(self, name: str) -> Iterator[tuple[str, bytes | None]]:
        """Only the pages that have changed. Page 0 says how many there are, and so is last."""
        status, old = self._engine.status(name), self._pages.pop(name, None)
        arms = status.arms if status else []
        count = max(1, -(-len(arms) // _PAGE_ARMS)) if status else 0
        if status and count > 1:
            fresh = old and time.monotonic() < old.refreshed + _REFRESH_SECONDS
            new = self._pages[name] = _Published(
                old.refreshed if old and fresh else time.monotonic(), {}
            )
            bare = replace(status, definition={}, counts=Counts(), lift=None, paused=[])
            for page in range(1, count):
                part = arms[page * _PAGE_ARMS : (page + 1) * _PAGE_ARMS]
                new.digests[page] = hash(msgpack.encode(list(map(_essentials, part))))
                if not (old and fresh and old.digests.get(page) == new.digests[page]):
                    yield f"{page}/{name}", msgpack.encode(Page(count, replace(bare, arms=part)))
        if status:
            yield f"0/{name}", msgpack.encode(Page(count, replace(status, arms=arms[:_PAGE_ARMS])))
        before = 1 + len(old.digests) if old else 1
        yield from ((f"{page}/{name}", None) for page in range(count, before))

    def _history(self, name: str) -> Iterator[tuple[str, bytes | None]]:
        lines = self._engine.catalog.histories.by_experiment.get(name)
        if lines and lines is not self._histories.get(name):
            self._histories[name] = lines
            yield f"history/{name}", lines
        elif not lines and self._histories.pop(name, None):
            yield f"history/{name}", None
