"""A transactional aiokafka worker that only copies each request to the topic of choices."""

import asyncio
import logging
import sys

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer

address, source, target = sys.argv[1:]
logging.disable(logging.ERROR)  # one for each retry


async def main():
    consumer = AIOKafkaConsumer(
        source,
        bootstrap_servers=address,
        group_id=target,
        enable_auto_commit=False,
        isolation_level="read_committed",
    )
    producer = AIOKafkaProducer(
        bootstrap_servers=address, transactional_id=target, retry_backoff_ms=5
    )
    async with consumer, producer:
        print("ready", flush=True)
        while True:
            if polled := await consumer.getmany(timeout_ms=200):
                async with producer.transaction():
                    for at, records in polled.items():
                        for record in records:
                            await producer.send(target, record.value, record.key, at.partition)
                    offsets = {at: records[-1].offset + 1 for at, records in polled.items()}
                    await producer.send_offsets_to_transaction(offsets, target)


asyncio.run(main())
