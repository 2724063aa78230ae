"""Whether the cluster can run transactions and groups at all.

Kafka makes a topic for each at first use, with three replicas unless told otherwise. With fewer
brokers it never does, and its clients only wait.
"""

import asyncio
import logging
from contextlib import suppress
from typing import Any

from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType
from aiokafka.errors import CoordinatorNotAvailableError, KafkaError

from ..errors import UserError

_MIN_ISR = "transaction.state.log.min.isr"
_NEEDS = (  # the topic, its setting, and its type of coordinator
    ("__consumer_offsets", "offsets.topic.replication.factor", 0),
    ("__transaction_state", "transaction.state.log.replication.factor", 1),
)
_TRIES = 5  # a second apart; the other brokers may be starting

log = logging.getLogger(__name__)


async def check_coordinators(admin: Any, prefix: str) -> None:
    for tries_left in reversed(range(_TRIES)):
        brokers = (await admin.describe_cluster())["brokers"]
        count = len(brokers)
        settings = await _settings_of(admin, brokers[0]["node_id"]) if 0 < count < 3 else {}
        too_high = {key: value for key, value in settings.items() if value > count}
        if not await _is_stuck(admin, prefix, too_high):
            if _MIN_ISR in too_high:  # only some versions of Kafka lower it by themselves
                log.warning(f"if transactions do not start, set {_MIN_ISR}={count} on the brokers")
            return
        if not tries_left:
            found = ", ".join(f"{key}={value}" for key, value in too_high.items())
            raise UserError(
                f"Kafka cannot run transactions on {count} broker{'s' * (count > 1)} with {found}; "
                f"set each to {count} and restart Kafka, or start more brokers"
            )
        await asyncio.sleep(1)


async def _settings_of(admin: Any, broker: int) -> dict[str, int]:
    """Empty where the worker may not read them."""
    keys = dict.fromkeys([*(setting for _, setting, _ in _NEEDS), _MIN_ISR])
    resource: Any = ConfigResource(ConfigResourceType.BROKER, str(broker), keys)
    with suppress(KafkaError):
        [reply] = await admin.describe_configs([resource])
        return {
            key: int(value) for key, value, *_ in reply.resources[0][-1] if key in keys and value
        }
    return {}


async def _is_stuck(admin: Any, prefix: str, too_high: dict[str, int]) -> bool:
    """Once a topic exists its setting no longer matters, as when a broker is away."""
    for topic, setting, kind in _NEEDS:
        if setting in too_high and topic not in await admin.list_topics():
            try:  # ACLs may hide the topic
                await admin.find_coordinator(f"{prefix}-0" if kind else prefix, kind)
            except CoordinatorNotAvailableError:
                return True
    return False
