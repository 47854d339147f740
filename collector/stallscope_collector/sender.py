"""Delivers the spool to the correlator, at least once, and keeps the shared clock in step."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from functools import partial

import aiohttp
from msgspec.structs import replace

from stallscope_collector import wire
from stallscope_collector.clock import SharedClock
from stallscope_collector.clock_history import ClockHistory
from stallscope_collector.exchange import (
    FIRST_RETRY_S,
    LONGEST_RETRY_S,
    BatchRejectedError,
    BusyError,
    CorrelatorClient,
    DeliveryError,
    ForbiddenError,
)
from stallscope_collector.spool import Spool

log = logging.getLogger(__name__)


class Sender:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        url: str,
        spool: Spool,
        clock: SharedClock,
        sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
        history: ClockHistory | None = None,
    ) -> None:
        self.correlator = CorrelatorClient(session, url, clock)
        self._url = self.correlator.url
        self._history = history
        self._spool = spool
        self._clock = clock
        self._sleep = sleep
        self._current = self._newest_forbidden = self._last_forbidden = 0
        self.spooled = asyncio.Event()
        self.delivered = 0

    async def run(self) -> None:
        """Send for ever. No batch is given up because of its age."""
        retry_s, last_error = FIRST_RETRY_S, None
        while True:
            self.spooled.clear()
            delivered = self.delivered
            try:
                await self._drain_with_pauses()
            except DeliveryError as error:
                if str(error) != last_error:
                    log.warning("cannot deliver to %s, so batches wait in the spool: %s", self._url, error)
                retry_s, last_error = FIRST_RETRY_S if self.delivered > delivered else retry_s, str(error)
                # The jitter keeps a fleet from returning all at once.
                await self._sleep(retry_s * random.uniform(0.5, 1))
                retry_s = min(retry_s * 2, LONGEST_RETRY_S)
                continue
            if last_error:
                log.info("delivering to %s again", self._url)
            retry_s, last_error = FIRST_RETRY_S, None
            await self.spooled.wait()

    async def drain(self, newer_than: int = 0) -> None:
        """Empty the spool, newest first: live data never waits for a backlog."""
        if not self.correlator.connected:  # Its clock may have been set since the last answer.
            await self.correlator.read_clock()
        while number := await asyncio.to_thread(self._next, newer_than):
            self._current = number
            await self._deliver(number)

    def _next(self, newer_than: int) -> int | None:
        """The newest batch. Once that is a forbidden one, each gets its turn, so that none blocks those behind it."""
        oldest, newest = self._spool.ends() or (0, 0)
        if newest > max(newer_than, self._newest_forbidden):
            return newest
        if newer_than or not newest:
            return None
        return next(filter(self._spool.read, range(self._last_forbidden - 1, oldest - 1, -1)), newest)

    async def _drain_with_pauses(self) -> None:
        """Like `drain`, with a pause for the backlog whenever the correlator asks for one."""
        step, told = self.drain, set[type[BusyError]]()
        while True:
            try:
                return await step()
            except BusyError as busy:
                if isinstance(busy, ForbiddenError) and ForbiddenError not in told:
                    log.error("%s refuses this node, so batches wait in the spool: %s", self._url, busy)
                elif type(busy) not in told:
                    log.info("%s does not take a batch yet, so it waits in the spool: %s", self._url, busy)
                step, told = partial(self._drain_after, busy.retry_s * random.uniform(1, 2)), told | {type(busy)}

    async def _drain_after(self, pause_s: float) -> None:
        """Meanwhile, send only what is newer than the batch that was deferred."""
        deferred, pause = self._current, asyncio.ensure_future(self._sleep(pause_s))
        pause.add_done_callback(lambda _: self.spooled.set())
        try:
            while not pause.done():
                await self.spooled.wait()
                self.spooled.clear()
                await self.drain(newer_than=deferred)
        finally:
            pause.cancel()
        await self.drain()

    async def _deliver(self, number: int) -> None:
        if not (batch := await asyncio.to_thread(self._spool.read, number)):
            return
        error_s = self._error_s(batch)
        try:
            await self.correlator.send(_shifted(batch, error_s))
        except ForbiddenError:
            self._newest_forbidden, self._last_forbidden = max(self._newest_forbidden, number), number
            raise
        except BatchRejectedError as error:
            await self.correlator.read_clock()  # If that has stepped back, the batch was only dated too far ahead.
            if self._error_s(batch) == error_s:
                await asyncio.to_thread(self._spool.set_aside, number, str(error))
        else:
            await asyncio.to_thread(self._spool.remove, number)
            self.delivered += 1

    def _error_s(self, batch: wire.Batch) -> int:
        """Without a history, a batch on the node's own clock is taken to be as far off as that clock is now."""
        if self._history and (known := self._history.error_s(batch, self._clock)) is not None:
            return known
        return 0 if batch.on_shared_clock else round(self._clock.correction or 0)


def _shifted(batch: wire.Batch, seconds: int) -> wire.Batch:
    tables = {name: replace(each, times=[time + seconds for time in each.times]) for name, each in batch.tables.items()}
    return replace(batch, tables=tables, on_shared_clock=True)
