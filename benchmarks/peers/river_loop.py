"""Events per CPU second of a plain aiokafka loop with River's ADWIN and UCB, and no saved state.

`rewards` makes one choice a poll. `choices` answers each request, and joins rewards by id.
`bare` only consumes.
"""

import asyncio
import json
import sys
import time
from collections import defaultdict

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from river import bandit, drift

address, topic, count, mode = sys.argv[1], sys.argv[2], int(sys.argv[3]), sys.argv[4]
ARMS = list("abcde")
policies, detectors, served = defaultdict(lambda: bandit.UCB(delta=1)), defaultdict(drift.ADWIN), {}


async def publish(producer, name, **fields):
    await producer.send(f"{topic}.out", json.dumps(fields).encode(), name.encode())


async def handle(records, producer):
    for record in records:
        event = json.loads(record.value)
        name = event["experiment"]
        if event.get("type") == "choose":
            arm = served[event["id"]] = policies[name].pull(ARMS)
            await publish(producer, name, id=event["id"], arm=arm)
            reward = 0  # a click can only be added later; the trial itself counts now
        else:
            arm, reward = event.get("arm") or served.pop(event["choice"]), event["reward"]
        policies[name].update(arm, reward)
        detector = detectors[name, arm]
        detector.update(reward)
        if detector.drift_detected:
            await publish(producer, name, alert=arm)
    if mode == "rewards":
        await publish(producer, name, arm=policies[name].pull(ARMS))


async def main():
    consumer = AIOKafkaConsumer(topic, bootstrap_servers=address, auto_offset_reset="earliest")
    async with consumer, AIOKafkaProducer(bootstrap_servers=address, linger_ms=5) as producer:
        seen, began = 0, time.process_time()
        while seen < count:
            for records in (await consumer.getmany(timeout_ms=1000)).values():
                seen += len(records)
                if mode != "bare":
                    await handle(records, producer)
        print(seen / (time.process_time() - began))


asyncio.run(main())
