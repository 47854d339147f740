"""A pool of daemon threads for reads that may never return."""

import asyncio
import ctypes
import queue
import threading
from collections import deque
from collections.abc import Callable, Iterable
from concurrent.futures import Future
from contextlib import suppress

M_ARENA_MAX = -8

Job = Callable[[], None]
"""It may block, but it never raises."""
_Inbox = queue.SimpleQueue[tuple[Job, Future[None]]]


def share_one_heap() -> None:
    """glibc gives each thread a heap of its own, which under the GIL gains nothing and slowly costs megabytes."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1)


class DaemonThreadPool:
    """There is always a free one. Unlike a ThreadPoolExecutor's they are daemons, so none can stop an exit."""

    def __init__(self) -> None:
        self._free: list[_Inbox] = []

    def start(self, job: Job) -> Future[None]:
        """The thread that worked last works next, so that spare ones stay asleep."""
        ended: Future[None] = Future()
        (self._free.pop() if self._free else self._new_thread()).put((job, ended))
        return ended

    async def start_in_turn(self, jobs: Iterable[Job], timeout_s: float) -> list[asyncio.Future[None]]:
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

        _, unfinished = await asyncio.wait([asyncio.wrap_future(self.start(work))], timeout=timeout_s)
        return [*unfinished, *(asyncio.wrap_future(self.start(work)) for _ in range(len(waiting)))]

    def _new_thread(self) -> _Inbox:
        inbox = _Inbox()
        threading.Thread(target=self._serve, args=(inbox,), name="reader", daemon=True).start()
        return inbox

    def _serve(self, inbox: _Inbox) -> None:
        while True:
            job, ended = inbox.get()
            job()
            self._free.append(inbox)
            ended.set_result(None)
