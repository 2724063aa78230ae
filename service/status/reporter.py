"""Turns the statuses of an engine's experiments into pages for boards."""

from collections.abc import Iterable, Iterator

from msgspec import Struct, msgpack
from msgspec.structs import replace

from ..engine.engine import Engine
from ..engine.status import Status
from ..engine.timeline import CHARTED_ARMS

_PAGE_ARMS = 500  # so that a page fits in a Kafka message


class Page(Struct, gc=False):
    pages: int
    status: Status


class Reporter:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._pages: dict[str, int] = {}
        self._sampled: dict[str, object] = {}  # the last sample of each published timeline

    def report(self, names: Iterable[str]) -> Iterator[tuple[str, bytes | None]]:
        for name in names:
            yield from self._timeline(name)
            before, pages = self._pages.pop(name, 1), 0
            if status := self._engine.status(name):
                pages = self._pages[name] = max(1, -(-len(status.arms) // _PAGE_ARMS))
                for page in reversed(range(pages)):  # page 0 says how many there are, so is last
                    arms = status.arms[page * _PAGE_ARMS : (page + 1) * _PAGE_ARMS]
                    yield f"{page}/{name}", msgpack.encode(Page(pages, replace(status, arms=arms)))
            yield from ((f"{page}/{name}", None) for page in range(pages, before))

    def _timeline(self, name: str) -> Iterator[tuple[str, bytes | None]]:
        experiment, published = self._engine.experiments.get(name), self._sampled.pop(name, None)
        if experiment and len(samples := experiment.learner.timeline.samples) > 1:
            self._sampled[name] = samples[-1]
            if samples[-1] is not published:
                learner = experiment.learner
                charted = learner.arms.names[:CHARTED_ARMS]
                yield f"timeline/{name}", msgpack.encode((learner.timeline, charted))
        elif published or not experiment:
            yield f"timeline/{name}", None
