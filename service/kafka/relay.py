"""How a worker asks another about one of its partitions.

The question and the answer go through the status topic, which every worker follows. So workers
need not reach each other.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from compression import zstd

from msgspec import Struct, msgpack

from ...client.allocation import new_id
from ..console.queries import Query
from ..errors import Unavailable
from ..state.blobs import PART_BYTES
from .connection import Message, explain
from .sender import Sender

QUESTION_KEY, ANSWER_KEY = b"question", b"answer"
_WAITING_QUESTIONS = 100

Answerer = Callable[[Query], Awaitable[bytes]]

log = logging.getLogger(__name__)


class _Question(Struct, array_like=True):
    token: str
    query: Query


class _Part(Struct, array_like=True):
    token: str
    data: bytes  # of the compressed answer
    is_last: bool


class Relay:
    def __init__(self, sender: Sender, answerer_for: Callable[[int], Answerer | None]) -> None:
        """`answerer_for` gives None for a partition that does not run here."""
        self._sender, self._answerer_for = sender, answerer_for
        self._awaited: dict[str, tuple[list[bytes], asyncio.Event]] = {}
        self._questions = asyncio.Queue[tuple[int, bytes]](_WAITING_QUESTIONS)

    async def ask(self, home: int, query: Query) -> bytes:
        """It waits for ever if no worker runs that partition."""
        if answerer := self._answerer_for(home):
            return await answerer(query)
        token = new_id()
        parts, is_whole = self._awaited[token] = [], asyncio.Event()
        try:
            # Other requests share the producer, so a cancelled request must not cancel its send.
            sending = self._publish(home, QUESTION_KEY, [_Question(token, query)])
            if failure := await asyncio.shield(sending):
                raise Unavailable(f"Kafka did not take the question: {explain(failure)}")
            await is_whole.wait()
        finally:
            del self._awaited[token]
        return zstd.decompress(b"".join(parts))

    def put(self, home: int, key: bytes, value: bytes) -> None:
        """A question or an answer from the topic."""
        if key == QUESTION_KEY:
            if self._answerer_for(home) and not self._questions.full():
                self._questions.put_nowait((home, value))
        elif self._awaited:
            part = msgpack.decode(value, type=_Part)
            if awaited := self._awaited.get(part.token):
                awaited[0].append(part.data)
                if part.is_last:
                    awaited[1].set()

    async def run(self) -> None:
        """Answers other workers. Where that fails, the one that asked gives up in time."""
        while True:
            home, value = await self._questions.get()
            try:
                await self._answer(home, msgpack.decode(value, type=_Question))
            except Unavailable:
                pass
            except Exception:
                log.exception("cannot answer another worker")

    async def _answer(self, home: int, question: _Question) -> None:
        if answerer := self._answerer_for(home):
            packed = zstd.compress(await answerer(question.query), level=1)
            parts = [
                _Part(question.token, packed[at : at + PART_BYTES], at + PART_BYTES >= len(packed))
                for at in range(0, len(packed), PART_BYTES)
            ]
            await self._publish(home, ANSWER_KEY, parts)

    async def _publish(
        self, home: int, key: bytes, records: list[_Question] | list[_Part]
    ) -> BaseException | None:
        messages: list[Message] = [(key, msgpack.encode(record)) for record in records]
        return await self._sender.send({("status", home): messages})
