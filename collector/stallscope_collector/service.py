"""Running a server, for the agent and the correlator alike: options, signals, listening, /metrics and /healthz."""

import asyncio
import hmac
import logging
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import click
from aiohttp import web
from aiohttp.http import HttpProcessingError
from aiohttp.typedefs import Handler, Middleware
from prometheus_client.aiohttp import make_aiohttp_handler
from prometheus_client.registry import Collector, CollectorRegistry

from stallscope_collector import config_search
from stallscope_collector.address import Address
from stallscope_collector.client import read_token
from stallscope_collector.connections import Connections
from stallscope_collector.errors import UserError
from stallscope_collector.tls import Certificate

METRICS = web.AppKey("metrics", CollectorRegistry)
HEALTH_PATH = "/healthz"
BACKLOG = 1024
SWEEP_S = 2

# aiohttp would log each malformed request with a traceback that quotes it, token and all.
_http_log = logging.getLogger(f"{__name__}.http")
_http_log.addFilter(lambda record: not (record.exc_info and isinstance(record.exc_info[1], HttpProcessingError)))

config_file = click.Path(exists=True, dir_okay=False, path_type=Path)
config_option = click.option(
    "--config",
    type=config_file,
    callback=lambda context, _, given: given or (None if context.resilient_parsing else config_search.find()),
    help="A TOML configuration file.  [default: the site's, if one is found]",
)
insecure_option = click.option(
    "--insecure", is_flag=True, default=None, help="Allow listening off loopback, without encryption or credentials."
)


def run_until_stopped(work: Coroutine[None, None, None]) -> None:
    """Run `work` until it ends, or until SIGINT or SIGTERM cancels it."""

    async def main() -> None:
        task = asyncio.create_task(work)
        for stop in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(stop, task.cancel)
        with suppress(asyncio.CancelledError):
            await task

    asyncio.run(main())


async def together(*work: Callable[[], Awaitable[None]]) -> None:
    """Run all until one ends or fails, then stop the others in the order given and wait for each."""
    tasks = [asyncio.ensure_future(start()) for start in work]
    try:
        await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
            await asyncio.wait([task])
    for task in tasks:
        if not task.cancelled():
            task.result()


@asynccontextmanager
async def listening(
    app: web.Application,
    address: Address,
    certificate: Certificate | None = None,
    connections: Connections | None = None,
) -> AsyncIterator[Address]:
    """Serve `app`, and give the address with the port that was bound."""
    held = Connections() if connections is None else connections
    app.middlewares.append(held.renew)
    runner = web.AppRunner(app, access_log=None, logger=_http_log, shutdown_timeout=2, auto_decompress=False)
    await runner.setup()

    def accept() -> asyncio.Protocol:
        assert runner.server
        return held.protocol(runner.server(), certificate.context() if certificate else None)

    async with AsyncExitStack() as stack:
        stack.callback(held.abort)
        stack.push_async_callback(runner.cleanup)
        try:
            server = await asyncio.get_running_loop().create_server(accept, *address, backlog=min(held.most, BACKLOG))
        except OSError as error:
            raise UserError(f"cannot listen on {address}: {error.strerror}") from error
        stack.callback(server.close)
        stack.callback(asyncio.create_task(every(SWEEP_S, held.sweep)).cancel)
        yield Address(address.host, server.sockets[0].getsockname()[1])


async def every(seconds: float, work: Callable[[], None]) -> None:
    while True:
        await asyncio.sleep(seconds)
        work()


def metrics_app(collector: Collector, **options: Any) -> web.Application:
    """An application that serves the collector at /metrics. More can join it in `app[METRICS]`."""
    registry = CollectorRegistry()
    registry.register(collector)
    app = web.Application(**options)
    app[METRICS] = registry
    app.router.add_get("/metrics", make_aiohttp_handler(registry))
    app.router.add_get(HEALTH_PATH, _say_alive)
    return app


async def _say_alive(_: web.Request) -> web.Response:
    return web.Response(text="ok")


def only_with_token(path: Path) -> Middleware:
    """Admits those who send the token that the file then holds."""
    read_token(path)

    @web.middleware
    async def check(request: web.Request, handler: Handler) -> web.StreamResponse:
        sent = request.headers.get("Authorization", "").encode(errors="replace")
        with suppress(UserError):
            if request.path == HEALTH_PATH or hmac.compare_digest(sent, f"Bearer {read_token(path)}".encode()):
                return await handler(request)
        raise web.HTTPUnauthorized(headers={"WWW-Authenticate": "Bearer"}, text="send the agent's metrics token")

    return check
