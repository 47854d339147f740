"""Runs pages' queries off the event loop and apart from the pipeline, within limits."""

import asyncio
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple, TypeVar

import duckdb

from stallscope_correlator.store.database import Connection
from stallscope_correlator.store.query import open_views

INTERRUPT_EVERY_S = 0.01
Result = TypeVar("Result")


class Limits(NamedTuple):
    at_once: int = 2
    admitted: int = 12
    """Those that run and those that wait."""
    seconds: float = 30
    """Waiting included."""
    cores_each: int = 2
    memory_mib_each: int = 1024


class PoolBusyError(Exception):
    pass


class QueryPool:
    def __init__(self, folder: Path, limits: Limits) -> None:
        self._folder = folder
        self._limits = limits
        self._threads = ThreadPoolExecutor(limits.at_once, "page")
        self._running: set[_RunningQuery] = set()

    async def run(self, read: Callable[[Connection], Result]) -> Result:
        """Raises `PoolBusyError` or `TimeoutError`. Work that is given up on is stopped."""
        if len(self._running) >= self._limits.admitted:
            raise PoolBusyError
        self._running.add(query := _RunningQuery())
        work = self._threads.submit(query.run, self._folder, self._limits, read)
        try:
            return await asyncio.wait_for(asyncio.wrap_future(work), self._limits.seconds)
        finally:
            self._running.remove(query)
            if not work.done() and not work.cancel():
                threading.Thread(target=query.stop, name="page-stop").start()

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)


class _RunningQuery:
    def __init__(self) -> None:
        self._views: Connection | None = None
        self._ended = threading.Event()

    def run(self, folder: Path, limits: Limits, read: Callable[[Connection], Result]) -> Result:
        try:
            with open_views(folder) as self._views:
                self._views.execute(
                    f"SET threads = {limits.cores_each}; SET memory_limit = '{limits.memory_mib_each} MiB'; "
                    "SET temp_directory = ''"
                )
                return read(self._views)
        finally:
            self._ended.set()

    def stop(self) -> None:
        """An interrupt between two queries is lost, so it is repeated."""
        while not self._ended.wait(INTERRUPT_EVERY_S):
            with suppress(duckdb.ConnectionException):
                if self._views:
                    self._views.interrupt()
