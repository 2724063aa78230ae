"""Clusters that are set up otherwise than the tests' own."""

import asyncio

import pytest
from confluent_kafka.admin import ConfigResource

from driftarm.service.errors import UserError
from driftarm.service.kafka import coordinators, topics
from driftarm.service.kafka.connection import Connector
from driftarm.service.settings import Settings
from tests.kafka.broker import Cluster
from tests.kafka.deployment import Deployment

DEFAULTS = [
    "offsets.topic.replication.factor",
    "transaction.state.log.replication.factor",
    "transaction.state.log.min.isr",
]


def prepare(kafka):
    async def run():
        async with Connector(Settings(kafka=kafka.address)).admin() as admin:
            await topics.prepare_topics(admin, kafka.prefix, 1)

    asyncio.run(run())


def test_a_single_broker_with_default_transaction_settings_is_named(tmp_path, services):
    with Cluster(tmp_path, unset=DEFAULTS[1:]) as cluster:
        message = Deployment(cluster.address, services).worker().failure()
    assert "transaction.state.log.replication.factor=3" in message
    assert "transaction.state.log.min.isr=2" in message
    assert "set each to 1" in message
    assert "offsets" not in message


def test_settings_that_ask_for_more_brokers_stop_nothing_once_their_topics_exist(
    kafka, monkeypatch
):
    """As when two brokers of three are away."""
    kafka.producer(**{"transactional.id": kafka.prefix}).init_transactions(60)

    async def settings_of(*_):
        return {DEFAULTS[1]: 99}

    monkeypatch.setattr(coordinators, "_settings_of", settings_of)
    prepare(kafka)
    assert kafka.partitions("state")


def test_topics_are_made_without_the_settings_that_kafka_refuses(kafka, monkeypatch, caplog):
    monkeypatch.setitem(topics._COMPACTED, "segment.bytes", "1")
    prepare(kafka)
    [reply] = kafka.admin.describe_configs([ConfigResource("topic", kafka["state"])]).values()
    config = {key: entry.value for key, entry in reply.result().items()}
    assert (config["cleanup.policy"], config["segment.ms"]) == ("compact", "600000")
    assert [record.left_out for record in caplog.records if "refused" in record.msg] == [
        ["segment.bytes"]
    ] * 3


def test_a_refused_cleanup_policy_stops_the_start(kafka, monkeypatch):
    monkeypatch.setitem(topics._COMPACTED, "cleanup.policy", "refused")
    with pytest.raises(UserError, match=r"cannot create topic .*cleanup\.policy"):
        prepare(kafka)
