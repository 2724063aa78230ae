"""Puts the events that come by HTTP into the input topic."""

import logging
from collections import defaultdict
from itertools import count

from msgspec import json

from ..backend import Submission, settle
from ..engine.events import Operation, Unreadable, decode_all
from ..engine.records import Reject
from ..status.metrics import Metrics
from .connection import Message, explain
from .receipts import Receipts
from .sender import Sender
from .topics import Topics

log = logging.getLogger(__name__)


class Gateway:
    def __init__(
        self, sender: Sender, topics: Topics, metrics: Metrics, receipts: Receipts
    ) -> None:
        self._sender, self._topics = sender, topics
        self._metrics, self._receipts = metrics, receipts

    async def forward(self, submissions: list[Submission]) -> None:
        """Refuses what is malformed. Only the experiment's own engine can judge the rest."""
        messages: defaultdict[tuple[str, int], list[Message]] = defaultdict(list)
        routes: dict[str, tuple[list[Message], bytes]] = {}  # an experiment's partition and key
        for submission in submissions:
            for index, raw, event in zip(count(), submission.events, decode_all(submission.events)):
                if isinstance(event, Operation) and not submission.done.cancelled():
                    raw = self._receipts.expect(submission, index)
                if route := routes.get(name := event.experiment):
                    route[0].append((route[1], raw))
                elif isinstance(event, Unreadable):
                    reject = Reject.of(event.refusal, {"index": index}, raw)
                    submission.rejects.append(reject)
                    messages["rejects", 0].append((None, json.encode(reject)))
                else:
                    part, key = messages["events", self._topics.home_of(name)], name.encode()
                    routes[name] = part, key
                    part.append((key, raw))
            self._metrics.count({}, submission.rejects)
        failure = None
        if error := await self._sender.send(messages):
            failure = f"Kafka did not confirm the events: {explain(error)}"
            log.warning(failure)
        settle(submissions, failure)
