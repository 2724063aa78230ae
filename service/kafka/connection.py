"""aiokafka clients with the settings that exactly-once needs, and with deadlines."""

import asyncio
import ssl
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager
from typing import Any

from aiokafka import AIOKafkaConsumer, AIOKafkaProducer
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.conn import collect_hosts, create_conn
from aiokafka.errors import KafkaError
from aiokafka.producer.message_accumulator import MessageBatch
from aiokafka.structs import OffsetAndMetadata, TopicPartition

from ..errors import UserError
from ..settings import Settings
from ..state.blobs import PART_BYTES
from .fetching import in_runs
from .tasks import FAILURES, Work, ended_well

#: aiokafka retries for ever. After this long without progress, a call counts as failed.
DEADLINE = 20.0
RECYCLE_AFTER = 2**30  # records; aiokafka's sequence numbers wrap wrongly at 2**31

_STRICT_CHECKS = range(80, 95)  # OpenSSL's codes for the checks of X509_V_FLAG_X509_STRICT
_STRICT_ADVICE = (
    "Python holds certificates to RFC 5280. Issue the authority's again with "
    "`openssl req -x509 -addext keyUsage=critical,keyCertSign` and the broker's with "
    "authorityKeyIdentifier=keyid"
)

Message = tuple[bytes | None, bytes | None]  # key and value
Committed = dict[TopicPartition, OffsetAndMetadata]


class Connector:
    def __init__(self, settings: Settings) -> None:
        self._group = settings.prefix
        password = settings.sasl_password
        self._security: dict[str, Any] = {
            "security_protocol": settings.security_protocol,
            "ssl_context": _tls(settings) if "SSL" in settings.security_protocol else None,
            "sasl_mechanism": settings.sasl_mechanism,
            "sasl_plain_username": settings.sasl_username,
            "sasl_plain_password": password.get_secret_value() if password else None,
        }
        self._common: dict[str, Any] = self._security | {
            "bootstrap_servers": settings.kafka,
            "client_id": settings.prefix,
            "request_timeout_ms": int(DEADLINE * 1000) // 2,
            "metadata_max_age_ms": 5000,  # so that added partitions are read soon
        }

    def admin_client(self) -> AIOKafkaAdminClient:
        return AIOKafkaAdminClient(**self._common)

    @asynccontextmanager
    async def admin(self) -> AsyncIterator[AIOKafkaAdminClient]:
        admin = self.admin_client()
        try:
            async with asyncio.timeout(DEADLINE):
                await admin.start()
                yield admin
        finally:
            await close(admin)

    async def why_unreachable(self) -> str | None:
        """aiokafka says only that it cannot bootstrap, so try the first broker directly."""
        host, port, _ = collect_hosts(self._common["bootstrap_servers"], randomize=False)[0]
        try:
            (await create_conn(host, port, request_timeout_ms=3000, **self._security)).close()
        except FAILURES as error:
            return explain(error)
        return None

    async def committed_offsets(self) -> Committed:
        async with self.admin() as admin:
            return await admin.list_consumer_group_offsets(self._group)

    def consumer(self, **options: Any) -> AIOKafkaConsumer:
        defaults = {
            "enable_auto_commit": False,
            "auto_offset_reset": "none",
            "isolation_level": "read_committed",
            "value_deserializer": in_runs,
            "fetch_max_wait_ms": 100,
            "consumer_timeout_ms": 2000,  # how often its fetcher wakes with no cause
            "max_partition_fetch_bytes": 2 * 1024 * 1024,
        }
        return AIOKafkaConsumer(**self._common | defaults | options)

    def producer(self, transactional_id: str | None = None) -> AIOKafkaProducer:
        options: dict[str, Any] = {"metadata_max_age_ms": 300_000, "retry_backoff_ms": 20}
        return AIOKafkaProducer(
            **self._common | options,
            enable_idempotence=True,
            transactional_id=transactional_id,
            max_batch_size=PART_BYTES,
        )


def _tls(settings: Settings) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=settings.ssl_cafile)
        if settings.ssl_certfile:
            context.load_cert_chain(settings.ssl_certfile, settings.ssl_keyfile, password="")
    except OSError as error:
        raise UserError(f"cannot load the TLS certificates: {error}") from None
    return context


async def send_all(
    producer: AIOKafkaProducer, topic: str, partition: int, messages: Iterable[Message], now: float
) -> None:
    """Returns when the broker has them all. A transaction would commit even if a send failed."""
    timestamp = int(now * 1000)
    batches = [batch := producer.create_batch()]
    for key, value in messages:
        if batch.append(timestamp=timestamp, key=key, value=value) is None:
            batches.append(batch := producer.create_batch())
            batch.append(timestamp=timestamp, key=key, value=value)
    for batch in batches:
        async with asyncio.timeout(DEADLINE):
            await (await producer.send_batch(batch, topic, partition=partition))


async def close(client: Any) -> None:
    """Stop a producer, a consumer or an admin client, even with the broker away."""
    if not isinstance(client, AIOKafkaAdminClient) and await _ends_well(client.stop()):
        return
    if isinstance(client, AIOKafkaProducer) and client._sender.sender_task:
        client._sender.sender_task.cancel()
    connections = client.client if isinstance(client, AIOKafkaProducer) else client._client
    await _ends_well(connections.close())


async def _ends_well(closing: Work) -> bool:
    """In a task of its own, since aiokafka may swallow a cancellation, or raise one."""
    task = asyncio.create_task(closing)
    try:
        await asyncio.wait([task], timeout=2)
        return ended_well(task)
    finally:
        task.cancel()


def hush_dropped_clients(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """A failed producer leaves futures behind, each with the error that was already reported.
    A request of its own that is still under way then misses the batch that it would retry."""
    error = context.get("exception")
    misses_batch = isinstance(error, KeyError) and MessageBatch in map(type, error.args)
    if not (isinstance(error, KafkaError) or misses_batch):
        loop.default_exception_handler(context)


def explain(error: BaseException) -> str:
    if isinstance(error, ssl.SSLCertVerificationError) and error.verify_code in _STRICT_CHECKS:
        return f"certificate verify failed: {error.verify_message}. {_STRICT_ADVICE}"
    return "no answer in time" if isinstance(error, TimeoutError) else str(error) or repr(error)
