"""Threads for reads that may never return."""

import asyncio
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress

Job = Callable[[], None]
"""It may block, but it never raises."""


class Workers:
    """There is always a free one. Unlike a ThreadPoolExecutor's they are daemons, so none can stop an exit."""

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Job, Future[None]]] = queue.SimpleQueue()
        self._free = threading.Semaphore(0)

    def start(self, job: Job) -> Future[None]:
        if not self._free.acquire(blocking=False):
            threading.Thread(target=self._serve, name="reader", daemon=True).start()
        ended: Future[None] = Future()
        self._jobs.put((job, ended))
        return ended

    async def start_in_turn(self, jobs: Iterable[Job], patience_s: float) -> list[asyncio.Future[None]]:
        """One thread does the jobs in order. Those that it has not reached in time get a thread each.

        Threads that run side by side pass the GIL around at every read, which costs more than the reading.
        Return what is still under way.
        """
        if not (waiting := deque(jobs)):
            return []

        def work() -> None:
            with suppress(IndexError):
                while True:
                    waiting.popleft()()

        _, unfinished = await asyncio.wait([asyncio.wrap_future(self.start(work))], timeout=patience_s)
        return [*unfinished, *(asyncio.wrap_future(self.start(work)) for _ in range(len(waiting)))]

    def _serve(self) -> None:
        while True:
            job, ended = self._jobs.get()
            job()
            self._free.release()
            ended.set_result(None)
