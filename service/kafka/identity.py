"""A topic's id, which alone tells it from an earlier topic of the same name.

aiokafka asks for metadata in versions up to 5, and ids came with version 10 (Kafka 2.8).
"""

from typing import Any, NamedTuple

from aiokafka.errors import KafkaError, for_code
from aiokafka.protocol.api import Request, RequestStruct, Response
from aiokafka.protocol.metadata import MetadataRequest_v5
from aiokafka.protocol.types import (
    Boolean,
    CompactArray,
    CompactString,
    Int16,
    Int32,
    Int64,
    Schema,
)


class TopicReplaced(KafkaError):
    """What was just read may be from another topic of the same name."""


class Identity(NamedTuple):
    id: int  # half of its random bits; 0 if the broker gives none
    partitions: int


def _flexible(**fields: Any) -> Schema:
    return Schema(*fields.items(), tagged_fields=())


_TEXT, _NODES = CompactString("utf-8"), CompactArray(Int32)
_BROKER = _flexible(node=Int32, host=_TEXT, port=Int32, rack=_TEXT)
_PARTITION = _flexible(
    error=Int16, number=Int32, leader=Int32, epoch=Int32, replicas=_NODES, isr=_NODES, down=_NODES
)
_TOPIC = _flexible(
    error=Int16,
    name=_TEXT,
    id_high=Int64,
    id_low=Int64,
    internal=Boolean,
    partitions=CompactArray(_PARTITION),
    operations=Int32,
)


class _Reply(Response):
    API_KEY, API_VERSION = 3, 10  # pyright: ignore[reportIncompatibleMethodOverride, reportAssignmentType]
    SCHEMA = _flexible(
        throttle_ms=Int32,
        brokers=CompactArray(_BROKER),
        cluster=_TEXT,
        controller=Int32,
        topics=CompactArray(_TOPIC),
        operations=Int32,
    )


class _Version10(RequestStruct):
    API_KEY, API_VERSION, RESPONSE_TYPE = 3, 10, _Reply
    SCHEMA = _flexible(
        topics=CompactArray(_flexible(id_high=Int64, id_low=Int64, name=_TEXT)),
        create=Boolean,
        cluster_operations=Boolean,
        topic_operations=Boolean,
    )


class _Ask(Request[MetadataRequest_v5 | _Version10]):
    API_KEY = 3

    def __init__(self, topic: str) -> None:
        self._topic = topic

    def build(self, request_struct_class: Any) -> Any:
        if request_struct_class is _Version10:
            return _Version10([(0, 0, self._topic)], False, False, False)
        return request_struct_class([self._topic], False)


async def identify(client: Any, topic: str) -> Identity:
    """`client` is an `AIOKafkaClient`. A missing topic is an error, and is not made."""
    reply = await client.send(client.get_random_node(), _Ask(topic))
    [(error, _, *fields)] = reply.topics
    if error:
        raise for_code(error)(topic)
    id, partitions = (fields[1], fields[3]) if isinstance(reply, _Reply) else (0, fields[1])
    return Identity(id, len(partitions))
