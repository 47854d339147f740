"""What the agent's and the correlator's commands have in common."""

import asyncio
import logging
import signal
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any

import click
from aiohttp import web
from prometheus_client.aiohttp import make_aiohttp_handler
from prometheus_client.registry import Collector, CollectorRegistry

from stallscope_collector.address import Address
from stallscope_collector.errors import UserError

METRICS = web.AppKey("metrics", CollectorRegistry)

config_option = click.option(
    "--config", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="A TOML configuration file."
)
insecure_option = click.option(
    "--insecure", is_flag=True, default=None, help="Allow listening off loopback, without encryption or credentials."
)


class Commands(click.Group):
    """Logs to standard error, and turns a user's mistake into one line."""

    def invoke(self, ctx: click.Context) -> Any:
        logging.basicConfig(level=logging.INFO, format="%(levelname)s %(message)s")
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise  # click ends quietly when a pager or `head` has seen enough.
        except (UserError, OSError) as error:
            raise click.ClickException(str(error)) from error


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
async def listening(app: web.Application, address: Address) -> AsyncIterator[Address]:
    """Serve `app`, and give the address with the port that was bound."""
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2, auto_decompress=False)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, address.host, address.port).start()
        except OSError as error:
            raise UserError(f"cannot listen on {address}: {error.strerror}") from error
        yield Address(address.host, runner.addresses[0][1])
    finally:
        await runner.cleanup()


def metrics_app(collector: Collector, **options: Any) -> web.Application:
    """An application that serves the collector at /metrics. More can join it in `app[METRICS]`."""
    registry = CollectorRegistry()
    registry.register(collector)
    app = web.Application(**options)
    app[METRICS] = registry
    app.router.add_get("/metrics", make_aiohttp_handler(registry))
    return app
