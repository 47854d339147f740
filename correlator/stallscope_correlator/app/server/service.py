"""The context that each service of the running correlator gets, and a helper for background tasks.

A service is a function that takes the `Correlator` and returns an asynchronous context manager. `main.SERVICES` lists
them. Each is entered before the correlator listens, and left when it stops.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass

import polars as pl
from aiohttp import web
from prometheus_client.registry import CollectorRegistry

from stallscope_correlator.common.security.server_security import ServerSecurity
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.store.shared import SharedStore


@dataclass(frozen=True)
class Correlator:
    settings: CorrelatorSettings
    store: SharedStore
    app: web.Application
    metrics: CollectorRegistry
    now: Callable[[], float]
    analysed: asyncio.Condition
    """Notified after each cycle of the pipeline."""
    guard: ServerSecurity
    analyse_rows: Callable[[Mapping[str, pl.DataFrame]], None]
    """Must be given any raw rows that a service stores itself."""


@asynccontextmanager
async def in_background(*work: Coroutine[None, None, None]) -> AsyncIterator[None]:
    """Run each for as long as the context lasts. Each must handle its own errors."""
    tasks = [asyncio.create_task(each) for each in work]
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
