"""How the worker that took an operating event over HTTP learns what became of it.

The event gets a token. The engine's answer goes to the status topic, which every worker follows.
"""

import asyncio

from msgspec import json, msgpack

from ...client.allocation import new_id
from ..backend import Submission
from ..engine.records import Receipt, Reject
from ..refusals import Refusal

RECEIPT_KEY = "receipt"
_PATIENCE = 20.0  # seconds; longer than a partition takes to move after a crash

_decode = msgpack.Decoder(Receipt).decode


class Receipts:
    def __init__(self) -> None:
        self._awaited: dict[str, asyncio.Future[Receipt]] = {}

    def expect(self, submission: Submission, index: int) -> bytes:
        """Returns the event with its token."""
        token = submission.pending[index] = new_id()
        self._awaited[token] = asyncio.get_running_loop().create_future()
        return submission.events[index].rstrip()[:-1] + b',"_request":%b}' % json.encode(token)

    def put(self, encoded: bytes) -> None:
        if self._awaited:
            receipt = _decode(encoded)
            if (future := self._awaited.get(receipt.request)) and not future.done():
                future.set_result(receipt)

    async def collect(self, submission: Submission) -> None:
        """Whatever is still pending afterwards is durable, but has not been run yet."""
        futures = {index: self._awaited[token] for index, token in submission.pending.items()}
        await asyncio.wait(futures.values(), timeout=_PATIENCE)
        for index, future in futures.items():
            if future.done():
                del self._awaited[submission.pending.pop(index)]
                if (receipt := future.result()).cause:
                    refusal, raw = Refusal(receipt.cause, receipt.reason), submission.events[index]
                    submission.rejects.append(Reject.of(refusal, {"index": index}, raw))
        submission.rejects.sort(key=lambda reject: reject.source["index"])

    def abandon(self, submission: Submission) -> None:
        for token in submission.pending.values():
            self._awaited.pop(token, None)
