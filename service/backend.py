"""What the HTTP server needs of a driver."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from ..client.allocation import Choice
from .console.queries import Query
from .engine.definition import Definition
from .engine.records import Reject
from .errors import Unavailable
from .status.board import Board
from .status.metrics import Metrics

_ANSWER_SECONDS = 4.0


@dataclass(slots=True)
class Submission:
    """The events of one request, and what became of them."""

    events: list[bytes]
    done: asyncio.Future[None]
    rejects: list[Reject] = field(default_factory=list)
    choices: list[Choice] = field(default_factory=list)
    #: The tokens of the operating events whose outcome is not known yet, by index.
    pending: dict[int, str] = field(default_factory=dict)


class Backend(ABC):
    """Requests that come while one commit is under way share the next."""

    def __init__(self, definitions: Mapping[str, Definition]) -> None:
        self.definitions = definitions
        self.board = Board()
        self.metrics = Metrics(self.board, self.own_experiments, self.owns)
        self.stopping = False
        self._queue: list[Submission] = []
        self._wake = asyncio.Event()

    @abstractmethod
    async def start(self) -> None:
        """Raises `UserError` if the service cannot run."""

    @abstractmethod
    async def run(self) -> None:
        """Serve until `stop`."""

    @abstractmethod
    async def close(self) -> None: ...

    @property
    @abstractmethod
    def ready(self) -> bool: ...

    @abstractmethod
    def own_experiments(self) -> list[str]:
        """Those whose metrics this process exports."""

    @abstractmethod
    def owns(self, name: str) -> bool:
        """Whether such an experiment would run in this process, and the board is current for it."""

    def owned_partitions(self) -> set[int]:
        """Those for whose experiments `owns` is true."""
        return {0}

    @abstractmethod
    def outcomes(self, name: str) -> AsyncIterator[list[bytes]]:
        """The experiment's records that are still kept, oldest first."""

    @abstractmethod
    def home_of(self, name: str) -> int:
        """The partition in which such an experiment would run."""

    @abstractmethod
    async def experiments(self) -> Collection[str]:
        """The names of all, at no more cost than that."""

    @abstractmethod
    async def _answer(self, home: int, query: Query) -> bytes: ...

    async def ask(self, home: int, query: Query) -> bytes:
        """From that partition's committed state. Raises `Unavailable` if it gives no answer."""
        try:
            async with asyncio.timeout(_ANSWER_SECONDS):
                return await self._answer(home, query)
        except TimeoutError:
            raise Unavailable("the experiment's worker is busy, restoring or absent") from None

    async def refresh(self, names: Iterable[str] | None = None) -> None:  # noqa: B027
        """Bring the board up to date, if it is not kept so anyway."""

    def stop(self) -> None:
        self.stopping = True
        self._wake.set()

    async def submit(self, events: list[bytes]) -> Submission:
        """Returns once the events are durable. Raises `Unavailable` if they may not be."""
        if self.stopping:
            raise Unavailable("the service is stopping")
        submission = Submission(events, asyncio.get_running_loop().create_future())
        self._queue.append(submission)
        self._wake.set()
        await self._wait_for(submission)
        return submission

    async def _wait_for(self, submission: Submission) -> None:
        await submission.done

    async def next_submissions(self, timeout: float | None = None) -> list[Submission]:
        if not self._queue and not self.stopping:
            self._wake.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout):
                    await self._wake.wait()
        submissions, self._queue = self._queue, []
        return submissions


def settle(submissions: list[Submission], failure: str | None = None) -> None:
    for submission in submissions:
        if submission.done.cancelled():
            continue
        if failure:
            submission.done.set_exception(Unavailable(failure))
        else:
            submission.done.set_result(None)
