"""Runs one query: waits for a worker, relays its rows and logs the outcome."""

import asyncio
import logging
import time
from collections.abc import Sequence

from stallscope_correlator.serving.sql_port import statements
from stallscope_correlator.serving.sql_port.errors import SqlError, SqlState, out_of_time
from stallscope_correlator.serving.sql_port.pool import Pool
from stallscope_correlator.serving.sql_port.protocol import ClientStream
from stallscope_correlator.serving.sql_port.worker_messages import (
    Done,
    Failed,
    Reply,
    Request,
    ResultColumn,
    ResultColumns,
    ResultRows,
)

_BATCHES_AHEAD = 2
_LOGGED_CHARACTERS = 2000

log = logging.getLogger(__name__)


class QueryRun:
    """It is a task of its own, so that the time limit frees the worker even from a client that has stopped reading."""

    def __init__(self, pool: Pool, request: Request, client: str) -> None:
        self._request = request
        self._client = client
        self._began = time.monotonic()
        self._produced = 0
        self._columns: Sequence[ResultColumn] = ()
        self._replies: asyncio.Queue[Reply] = asyncio.Queue()
        self._room = asyncio.Semaphore(_BATCHES_AHEAD)
        self._next: Reply | None = None
        self._task = asyncio.create_task(self._produce(pool))
        self._task.add_done_callback(self._finish)

    def cancel(self) -> None:
        self._task.cancel()

    def discard(self) -> None:
        """Cancel, and let go of the rows that were not sent."""
        self.cancel()
        self._replies = asyncio.Queue()
        self._next = Failed(SqlState.NOT_SUPPORTED, "a later query ended this one: a connection reads one at a time")

    async def columns(self) -> Sequence[ResultColumn]:
        if isinstance(reply := await self._peek(), ResultColumns):
            self._columns, self._next = reply.columns, None
        return self._columns

    async def relay(self, stream: ClientStream, most: int = 0) -> int | None:
        """Send the rows, up to `most` if that is positive. Returns how many, or None if more are left."""
        await self.columns()
        sent = 0
        while isinstance(rows := await self._peek(), ResultRows):
            if 0 < most < sent + rows.count:
                head, self._next = _cut(rows, most - sent)
                await stream.relay(head)
                return None
            sent, self._next = sent + rows.count, None
            await stream.relay(rows.messages)
        return sent

    async def _peek(self) -> Reply:
        if self._next is None:
            self._next = await self._replies.get()
            self._room.release()
        if isinstance(self._next, Failed):
            raise SqlError(self._next.state, self._next.message)
        return self._next

    async def _produce(self, pool: Pool) -> None:
        worker = None
        try:
            async with asyncio.timeout(pool.settings.timeout_s), pool.borrow() as worker:
                await worker.ask(self._request)
                while not isinstance(reply := await worker.reply(), Done):
                    await self._room.acquire()
                    self._produced += reply.count if isinstance(reply, ResultRows) else 0
                    self._replies.put_nowait(reply)
        except TimeoutError:
            error = out_of_time(pool.settings.timeout_s)
            raise error if worker else SqlError(error.state, f"{error} while every worker was busy") from None

    def _finish(self, task: asyncio.Task[None]) -> None:
        error = SqlError(SqlState.CANCELLED, "the query was cancelled") if task.cancelled() else task.exception()
        sql, end = self._request.sql[:_LOGGED_CHARACTERS], _end(error)
        if isinstance(end, Failed):  # What was refused may be meant for another database, and hold a password.
            outcome, sql = f"failed with {end.state} ({end.state.name.lower()})", statements.bare(sql)
        else:
            outcome = (
                "described" if self._request.describe_only else f"{self._produced} row{'s' * (self._produced != 1)}"
            )
        log.info("sql by %s: %s in %.0f ms: %r", self._client, outcome, (time.monotonic() - self._began) * 1000, sql)
        self._replies.put_nowait(end)


def _end(error: BaseException | None) -> Done | Failed:
    if error is None:
        return Done()
    if isinstance(error, SqlError):
        return Failed(error.state, str(error))
    log.error("a query could not be run", exc_info=error)
    return Failed(SqlState.INTERNAL, "the query could not be run, and the correlator's log says why")


def _cut(rows: ResultRows, count: int) -> tuple[bytes, ResultRows]:
    at = 0
    for _ in range(count):
        at += 1 + int.from_bytes(rows.messages[at + 1 : at + 5])
    return rows.messages[:at], ResultRows(rows.count - count, rows.messages[at:])
