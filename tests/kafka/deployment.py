"""One prefix on a broker, seen through confluent-kafka: a client that shares no code with ours."""

import json
import uuid

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, NewTopic

from tests.harness import until


class Deployment:
    def __init__(self, address, services, session_timeout=3):
        self.address, self.services, self.timeout = address, services, session_timeout
        self.prefix = f"test-{uuid.uuid4().hex[:8]}"
        self.common = {"bootstrap.servers": address, "log_level": 0}
        self.admin = AdminClient(self.common)

    def __getitem__(self, role):
        return f"{self.prefix}.{role}"

    def worker(self, config=None, *arguments, partitions=3, **options):
        kafka = [
            "--kafka",
            self.address,
            "--prefix",
            self.prefix,
            "--session-timeout",
            self.timeout,
        ]
        arguments = [*kafka, "--partitions", partitions, *arguments]
        return self.services.start(*arguments, config=config, **options)

    def create(self, role, partitions, config=None):
        topic = NewTopic(self[role], partitions, config=config or {})
        self.admin.create_topics([topic])[self[role]].result()
        until(lambda: self[role] in self.admin.list_topics(timeout=30).topics)

    def producer(self, **config):
        return Producer({**self.common, "enable.idempotence": True, **config})

    def send(self, events, keyed=True, producer=None, **config):
        producer = producer if producer is not None else self.producer(**config)
        errors = []
        for event in events:
            raw = event is None or isinstance(event, bytes)
            key = event["experiment"] if keyed and not raw else None
            value = event if raw else json.dumps(event)
            while len(producer) > 50_000:
                producer.poll(0.05)
            producer.produce(self["events"], value, key, on_delivery=lambda e, _: errors.append(e))
        assert producer.flush(180) == 0
        assert not any(errors)

    def partitions(self, role):
        topic = self.admin.list_topics(timeout=30).topics[self[role]]
        return [TopicPartition(self[role], n, OFFSET_BEGINNING) for n in topic.partitions]

    def consumer(self, role, isolation="read_committed"):
        options = {"group.id": "reader", "enable.auto.commit": False, "enable.partition.eof": True}
        options |= {"isolation.level": isolation, "fetch.wait.max.ms": 20}
        consumer = Consumer(self.common | options | {"fetch.queue.backoff.ms": 10})
        consumer.assign(self.partitions(role))
        return consumer

    def messages(self, role, isolation="read_committed"):
        """All that the topic holds now."""
        consumer = self.consumer(role, isolation)
        unfinished, messages = {p.partition for p in consumer.assignment()}, []

        def finished():
            while batch := consumer.consume(10_000, 0.02):
                for message in batch:
                    if not message.error():
                        messages.append(message)
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition())
                if not unfinished:
                    return True
            return False

        until(finished)
        consumer.close()
        return messages

    def records(self, role):
        return [json.loads(m.value()) for m in self.messages(role) if m.value() is not None]

    def is_read_to_the_end(self):
        consumer = Consumer(
            self.common | {"group.id": self.prefix, "isolation.level": "read_uncommitted"}
        )
        try:
            return all(
                max(0, at.offset) >= consumer.get_watermark_offsets(at, timeout=30)[1]
                for at in consumer.committed(self.partitions("events"), timeout=30)
            )
        finally:
            consumer.close()
