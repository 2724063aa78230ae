import asyncio
import random

import pytest
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import CorruptRecordException
from aiokafka.record.default_records import DefaultRecordBatchBuilder
from aiokafka.record.memory_records import MemoryRecords

from driftarm.service.kafka import fetching
from driftarm.service.kafka.connection import Connector
from driftarm.service.settings import Settings


def fill(kafka):
    """Three producers' transactions, interleaved and compressed, of which some abort."""
    kafka.create("events", 1)
    coin = random.Random(0)
    producers = [
        kafka.producer(**{"transactional.id": kafka[codec], "compression.type": codec})
        for codec in ("none", "lz4", "zstd")
    ]
    for producer in producers:
        producer.init_transactions()
        producer.begin_transaction()
    for step in range(60):
        producer = coin.choice(producers)
        kafka.send([b"%d/%d" % (step, n) for n in range(coin.randint(1, 40))], producer=producer)
        if coin.random() < 0.4:
            coin.choice([producer.commit_transaction, producer.abort_transaction])()
            producer.begin_transaction()
    for producer in producers:
        producer.commit_transaction()


async def read(consumer, kafka, start, end):
    at = TopicPartition(kafka["events"], 0)
    async with consumer:
        consumer.assign([at])
        consumer.seek(at, start)
        runs = [run async for _, run in fetching.fetch_up_to(consumer, {at: end}, 20)]
    return [(r.offset, r.value, r.timestamp) for run in runs for r in run]


def test_it_reads_what_an_independent_client_does_from_any_offset(kafka, monkeypatch):
    monkeypatch.setattr(fetching, "_RUN", 50)
    fill(kafka)
    expected = [(m.offset(), m.value(), m.timestamp()[1]) for m in kafka.messages("events")]
    assert 200 < len(expected) < len(kafka.messages("events", "read_uncommitted"))

    async def check():
        connector, end = Connector(Settings(kafka=kafka.address)), expected[-1][0] + 1
        for start in range(0, end, 97):
            got = await read(connector.consumer(), kafka, start, end)
            assert got == [record for record in expected if record[0] >= start]

    asyncio.run(check())


def test_other_consumers_in_the_process_keep_aiokafkas_reader(kafka):
    kafka.create("events", 1)
    kafka.send([b"x"])

    async def first():
        options = {"bootstrap_servers": kafka.address, "auto_offset_reset": "earliest"}
        async with AIOKafkaConsumer(kafka["events"], **options) as consumer:
            return await consumer.getone()

    assert asyncio.run(first()).topic == kafka["events"]


def test_a_damaged_batch_is_fetched_again_with_those_around_it():
    def encoded(offset):
        builder = DefaultRecordBatchBuilder(2, 0, False, -1, -1, -1, 1000)
        builder.append(0, 1, None, b"value", [])
        return offset.to_bytes(8) + bytes(builder.build())[8:]

    data = encoded(0) + encoded(1).replace(b"value", b"VALUE") + encoded(2)
    runs = fetching._Runs(None, MemoryRecords(data), None, 0)
    with pytest.raises(CorruptRecordException):
        list(runs)
    assert (list(runs), runs.next_fetch_offset) == ([], 0)
