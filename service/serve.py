"""Running a driver behind the HTTP server, from start-up to a clean stop."""

import asyncio
import gc
import logging
import signal
import socket
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any

import uvicorn

from .backend import Backend
from .embedded.server import EmbeddedServer
from .engine.definition import Definition
from .engine.warmup import warm_up
from .errors import UserError
from .kafka.worker import KafkaWorker
from .paging.deployment import stored_name
from .paging.notification import Sender
from .paging.pager import Pager
from .settings import Settings
from .web.app import make_app
from .web.guard import is_loopback

log = logging.getLogger(__name__)


class _Server(uvicorn.Server):
    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        yield  # ours: the driver must stop after the last request, not with it


async def serve(settings: Settings, definitions: Mapping[str, Definition]) -> None:
    """Until SIGTERM or SIGINT."""
    with stopped_by_signal() as stop:
        async with running(settings, definitions):
            await stop.wait()
    log.info("stopped")


@contextmanager
def stopped_by_signal() -> Iterator[asyncio.Event]:
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    before = {
        number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
        for number in (signal.SIGTERM, signal.SIGINT)
    }
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@asynccontextmanager
async def running(settings: Settings, definitions: Mapping[str, Definition]) -> AsyncIterator[str]:
    """Yields the service's URL. A driver's `UserError` ends the block."""
    async with AsyncExitStack() as stack:
        listener = stack.enter_context(_listen(settings))
        if settings.kafka:
            backend: Backend = KafkaWorker(definitions, settings)
        else:
            backend = EmbeddedServer(definitions, settings.state, settings.config_path)
        stack.push_async_callback(backend.close)
        await backend.start()
        await asyncio.to_thread(warm_up)  # before joining a group: compiling would stall it
        server = _http_server(backend, settings)
        _calm_the_collector()
        host = f"[{settings.host}]" if ":" in settings.host else settings.host
        url = f"http://{host}:{listener.getsockname()[1]}"
        pagers = _pagers(backend, settings, url)
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(backend.run())
                paging = [tasks.create_task(pager.run()) for pager in pagers]
                listener.listen(2048)
                http = tasks.create_task(server.serve([listener]))
                log.info("listening", extra={"url": url})
                yield url
                server.should_exit = True
                await http
                for task in paging:  # the next start sends what is left
                    task.cancel()
                backend.stop()
        except ExceptionGroup as group:
            raise _first(group) from None


def _pagers(backend: Backend, settings: Settings, url: str) -> list[Pager]:
    if not settings.alertmanagers:
        return []
    if settings.deployment:
        deployment = settings.deployment
    elif isinstance(backend, KafkaWorker):
        deployment = f"{settings.prefix}-{backend.cluster_id}"
    else:
        deployment = stored_name(settings.state)
    if settings.host in ("0.0.0.0", "::"):
        url = f"http://{socket.gethostname()}:{url.rpartition(':')[2]}"
    sender = Sender(deployment, (settings.external_url or url).rstrip("/"))
    return [Pager(backend, each, sender) for each in settings.alertmanagers]


def _calm_the_collector() -> None:
    """Each batch of records would set off many collections, and each would walk all of numba."""
    gc.collect()
    gc.freeze()
    gc.set_threshold(100_000)


def _first(group: BaseException) -> BaseException:
    return _first(group.exceptions[0]) if isinstance(group, ExceptionGroup) else group


def _listen(settings: Settings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        listener = socket.create_server((settings.host, settings.port), family=family)
    except OSError as error:
        where = f"{settings.host}:{settings.port}"
        raise UserError(f"cannot listen on {where}: {error.strerror}; see --port") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _http_server(backend: Backend, settings: Settings) -> uvicorn.Server:
    token, local = settings.secret_token, is_loopback(settings.host)
    if not (local or token):
        log.warning("off loopback with no DRIFTARM_TOKEN: only /metrics and the probes answer")
    app = make_app(backend, token, local)
    options: Any = {"log_config": None, "access_log": False, "proxy_headers": False}
    return _Server(uvicorn.Config(app, lifespan="off", timeout_graceful_shutdown=5, **options))
