"""The topics: their names, making the missing ones, and checking the rest."""

import asyncio
import logging
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from aiokafka.admin import AIOKafkaAdminClient, NewTopic
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import (
    InvalidConfigurationError,
    InvalidRequestError,
    PolicyViolationError,
    TopicAlreadyExistsError,
    UnknownTopicOrPartitionError,
    for_code,
)
from aiokafka.partitioner import murmur2

from ..errors import UserError
from .coordinators import check_coordinators
from .identity import identify

# Small segments, so that what compaction cannot reach yet stays quick to read.
_COMPACTED = {
    "cleanup.policy": "compact",
    "segment.bytes": str(32 * 1024 * 1024),
    "segment.ms": str(10 * 60 * 1000),
    "min.cleanable.dirty.ratio": "0.2",
}
_MESSAGE_BYTES = 768 * 1024  # no batch of ours is larger
_ROLES = {
    "events": {},
    "choices": {},
    "allocations": _COMPACTED,
    "alerts": {},
    "rejects": {},
    "state": _COMPACTED,
    "status": _COMPACTED,
    "forwarded": {},
    "outcomes": {},
}
_REFUSALS = {InvalidConfigurationError.errno, InvalidRequestError.errno, PolicyViolationError.errno}

log = logging.getLogger(__name__)


@dataclass
class Topics:
    prefix: str
    partitions: dict[str, int]  # by role
    homes: int  # the partitions that hold experiments; fixed at the first start
    input_id: int = 0  # as last seen

    def __getitem__(self, role: str) -> str:
        return f"{self.prefix}.{role}"

    def home_of(self, experiment: str) -> int:
        """Where Java's and aiokafka's producers put this key, until partitions are added."""
        return _hash(experiment) % self.homes


@lru_cache(maxsize=1 << 17)
def _hash(name: str) -> int:
    return murmur2(name.encode()) & 0x7FFFFFFF


async def prepare_topics(admin: AIOKafkaAdminClient, prefix: str, partitions: int) -> Topics:
    topics = Topics(prefix, {}, 0)
    await check_coordinators(admin, prefix)
    replicas = await _count_replicas(admin)
    await _create(admin, topics, ["events"], partitions, replicas)
    await _create(admin, topics, ["state"], topics.partitions["events"], replicas)
    needed = [role for role in _ROLES if role != "outcomes"]
    await _create(admin, topics, needed, topics.partitions["state"], replicas)
    try:
        await _create(admin, topics, ["outcomes"], topics.partitions["state"], replicas)
    except UserError as error:
        log.warning("%s. It is needed only for `outcomes = true`", error)
    topics.homes = min(topics.partitions["state"], topics.partitions["events"])
    await _check_settings(admin, topics)
    return topics


async def require_outcomes(admin: AIOKafkaAdminClient, topics: Topics) -> None:
    """That topic, if it could not be made at the start. Until it can be, the partition waits."""
    replicas = await _count_replicas(admin)
    try:
        await _create(admin, topics, ["outcomes"], topics.partitions["state"], replicas)
    except UserError as error:
        raise UnknownTopicOrPartitionError(f"{error}; `outcomes = true` needs it") from None


async def _count_replicas(admin: AIOKafkaAdminClient) -> int:
    return min(3, len((await admin.describe_cluster())["brokers"]))


async def look_up_input(client: Any, topics: Topics) -> None:
    """Note the input's id and its partitions. An operator may add some, and a topic that is made
    anew may have too few."""
    topics.input_id, topics.partitions["events"] = await identify(client, topics["events"])
    check_partitions(topics)


def check_partitions(topics: Topics) -> None:
    for role in ("events", "state", "status", "forwarded"):
        if topics.partitions[role] < topics.homes:
            raise UserError(
                f"topic {topics[role]} has {topics.partitions[role]} partitions, and needs "
                f"{topics.homes}: as many as the input had at the first start"
            )


async def _create(
    admin: AIOKafkaAdminClient, topics: Topics, roles: list[str], partitions: int, replicas: int
) -> None:
    """Only what is missing, so that a worker needs no right to create an operator's topics."""
    safety = {"min.insync.replicas": "2"} if replicas == 3 else {}
    while missing := await _count_partitions(admin, topics, roles):
        wanted = {topics[role]: _ROLES[role] | safety for role in missing}
        new = [NewTopic(name, partitions, replicas, None, wanted[name]) for name in wanted]
        reply: Any = await admin.create_topics(new)
        for name, code, *message in reply.topic_errors:
            if code in _REFUSALS:
                code, *message = await _create_as_allowed(
                    admin, name, partitions, replicas, wanted[name]
                )
            if code not in (0, TopicAlreadyExistsError.errno):
                raise UserError(f"cannot create topic {name}: {for_code(code).__name__} {message}")
        await asyncio.sleep(0.1)


async def _create_as_allowed(
    admin: Any, name: str, partitions: int, replicas: int, wanted: dict[str, str]
) -> tuple[Any, ...]:
    """Managed Kafka refuses some settings. Only cleanup.policy is needed; the rest just help."""

    async def create(config: dict[str, str], validate_only: bool) -> tuple[Any, ...]:
        topic = NewTopic(name, partitions, replicas, None, config)
        return (await admin.create_topics([topic], validate_only=validate_only)).topic_errors[0][1:]

    allowed = {key: value for key, value in wanted.items() if key == "cleanup.policy"}
    for key, value in wanted.items():
        if (await create(allowed | {key: value}, validate_only=True))[0] not in _REFUSALS:
            allowed[key] = value
    outcome = await create(allowed, validate_only=False)
    if not outcome[0]:
        refused = sorted(wanted.keys() - allowed.keys())
        log.warning("Kafka refused some settings", extra={"topic": name, "left_out": refused})
    return outcome


async def _count_partitions(admin: Any, topics: Topics, roles: list[str]) -> list[str]:
    """Returns the roles whose topic is missing. Asking by name would auto-create topics."""
    found = {topic["topic"]: topic for topic in await admin.describe_topics()}
    for role in roles:
        topic = found.get(topics[role])
        if topic and topic["error_code"] != UnknownTopicOrPartitionError.errno:
            topics.partitions[role] = len(topic["partitions"])
    return [role for role in roles if not topics.partitions.get(role)]


async def _check_settings(admin: Any, topics: Topics) -> None:
    roles = {topics[role]: role for role in topics.partitions}
    resources = [ConfigResource(ConfigResourceType.TOPIC, topic) for topic in roles]
    for reply in await admin.describe_configs(resources):
        for code, message, _, topic, entries in reply.resources:
            if code == UnknownTopicOrPartitionError.errno:  # not yet known to this broker
                await asyncio.sleep(0.1)
                return await _check_settings(admin, topics)
            if code:
                raise UserError(f"cannot read the settings of topic {topic}: {message}")
            config = {entry[0]: entry[1] for entry in entries}
            policy = config["cleanup.policy"]
            wanted = _ROLES[roles[topic]].get("cleanup.policy", "delete")
            if policy != wanted:
                raise UserError(
                    f"topic {topic} has cleanup.policy={policy}, which would lose records; "
                    f"set cleanup.policy={wanted}"
                )
            if int(config.get("max.message.bytes") or _MESSAGE_BYTES) < _MESSAGE_BYTES:
                raise UserError(
                    f"topic {topic} needs max.message.bytes of {_MESSAGE_BYTES} or more"
                )
    return None
