"""A fixed number of worker processes, each running one query at a time."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from stallscope_correlator.common.settings.sql import SqlSettings
from stallscope_correlator.serving.sql_port.worker_process import WorkerProcess
from stallscope_correlator.store.database import Snapshot

log = logging.getLogger(__name__)


class Pool:
    def __init__(self, settings: SqlSettings) -> None:
        """Use `open_pool`."""
        self.settings = settings
        self._idle: asyncio.LifoQueue[WorkerProcess] = asyncio.LifoQueue()  # The last one used has warm caches.
        self._returning: set[asyncio.Task[None]] = set()
        self._closed = False

    @asynccontextmanager
    async def borrow(self) -> AsyncIterator[WorkerProcess]:
        worker = await self._idle.get()
        try:
            yield worker
        finally:
            self.take_back(worker)

    def take_back(self, worker: WorkerProcess) -> None:
        """No client waits while its worker is stopped or replaced."""
        if not self._closed:
            task = asyncio.create_task(self._refresh(worker))
            self._returning.add(task)
            task.add_done_callback(self._returning.discard)

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*self._returning)

    async def _refresh(self, worker: WorkerProcess) -> None:
        try:
            await worker.make_ready()
        except OSError as error:
            log.error("cannot start a SQL worker, and the next query will try again: %s", error)
        finally:
            self._idle.put_nowait(worker)


@asynccontextmanager
async def open_pool(
    settings: SqlSettings, snapshot: Callable[[], Snapshot], shown_settings: str
) -> AsyncIterator[Pool]:
    with TemporaryDirectory(prefix="stallscope-sql-") as scratch:
        pool = Pool(settings)
        folders = (Path(scratch, str(each)) for each in range(settings.workers))
        workers = [WorkerProcess(settings, snapshot, folder, shown_settings) for folder in folders]
        try:
            for worker in workers:
                pool.take_back(worker)
            yield pool
        finally:
            await pool.close()
            await asyncio.gather(*(worker.kill() for worker in workers))
