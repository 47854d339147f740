"""Delivers the spool to the correlator, at least once, and keeps the shared clock in step."""

import asyncio
import logging
import random
from collections.abc import Awaitable, Callable
from functools import partial
from http import HTTPStatus

import aiohttp
import msgspec

from stallscope_collector import wire
from stallscope_collector.clock import SharedClock
from stallscope_collector.spool import Spool

EXCHANGE_TIMEOUT_S = 20
FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 15.0
LONGEST_PAUSE_S = 300
LONGEST_REPLY = 1024
NEVER_ACCEPTED = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)

log = logging.getLogger(__name__)


class DeliveryError(Exception):
    """The exchange failed, and may succeed later."""


class BatchRejectedError(DeliveryError):
    """The correlator says that the batch itself is at fault."""


class BusyError(DeliveryError):
    """The correlator will take this batch later."""

    def __init__(self, reason: str, retry_after: str = "") -> None:
        super().__init__(reason)
        asked_s = float(retry_after) if retry_after.isdecimal() else LONGEST_RETRY_S
        self.retry_s = min(max(asked_s, FIRST_RETRY_S), LONGEST_PAUSE_S)


class ForbiddenError(BusyError):
    """The correlator will take this batch when the agent's credential allows it."""


class Sender:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        url: str,
        spool: Spool,
        clock: SharedClock,
        sleep: Callable[[float], Awaitable[None]] = asyncio.sleep,
    ) -> None:
        self._session = session
        self._url = url.rstrip("/")
        self._spool = spool
        self._clock = clock
        self._sleep = sleep
        self._in_hand = self._newest_forbidden = self._last_forbidden = 0
        self.spooled = asyncio.Event()
        self.delivered = 0
        self.connected = False

    async def run(self) -> None:
        """Send for ever. No batch is given up because of its age."""
        retry_s, complaint = FIRST_RETRY_S, None
        while True:
            self.spooled.clear()
            delivered = self.delivered
            try:
                await self._drain_patiently()
            except DeliveryError as error:
                if str(error) != complaint:
                    log.warning("cannot deliver to %s, so batches wait in the spool: %s", self._url, error)
                retry_s, complaint = FIRST_RETRY_S if self.delivered > delivered else retry_s, str(error)
                # The jitter keeps a fleet from returning all at once.
                await self._sleep(retry_s * random.uniform(0.5, 1))
                retry_s = min(retry_s * 2, LONGEST_RETRY_S)
                continue
            if complaint:
                log.info("delivering to %s again", self._url)
            retry_s, complaint = FIRST_RETRY_S, None
            await self.spooled.wait()

    async def drain(self, newer_than: int = 0) -> None:
        """Empty the spool, newest first: live data never waits for a backlog."""
        if self._clock.correction is None:
            await self._exchange("GET", wire.CLOCK_PATH)
        while number := await asyncio.to_thread(self._next, newer_than):
            self._in_hand = number
            await self._deliver(number)

    def _next(self, newer_than: int) -> int | None:
        """The newest batch. Once that is a forbidden one, each gets its turn, so that none blocks those behind it."""
        oldest, newest = self._spool.ends() or (0, 0)
        if newest > max(newer_than, self._newest_forbidden):
            return newest
        if newer_than or not newest:
            return None
        return next(filter(self._spool.read, range(self._last_forbidden - 1, oldest - 1, -1)), newest)

    async def _drain_patiently(self) -> None:
        """Like `drain`, with a pause for the backlog whenever the correlator asks for one."""
        step, told = self.drain, set[int]()
        while True:
            try:
                return await step()
            except BusyError as busy:
                if (level := logging.WARNING if isinstance(busy, ForbiddenError) else logging.INFO) not in told:
                    log.log(level, "%s does not take a batch yet, so it waits in the spool: %s", self._url, busy)
                step, told = partial(self._drain_after, busy.retry_s * random.uniform(1, 2)), told | {level}

    async def _drain_after(self, pause_s: float) -> None:
        """Meanwhile, send only what is newer than the batch that was put off."""
        put_off, pause = self._in_hand, asyncio.ensure_future(self._sleep(pause_s))
        pause.add_done_callback(lambda _: self.spooled.set())
        try:
            while not pause.done():
                await self.spooled.wait()
                self.spooled.clear()
                await self.drain(newer_than=put_off)
        finally:
            pause.cancel()
        await self.drain()

    async def _deliver(self, number: int) -> None:
        if not (batch := await asyncio.to_thread(self._spool.read, number)):
            return
        if not batch.on_shared_clock:
            _shift(batch, round(self._clock.correction or 0))
        try:
            await self._exchange("POST", wire.BATCHES_PATH, wire.encode(batch))
        except ForbiddenError:
            self._newest_forbidden, self._last_forbidden = max(self._newest_forbidden, number), number
            raise
        except BatchRejectedError as error:
            await asyncio.to_thread(self._spool.set_aside, number, str(error))
        else:
            await asyncio.to_thread(self._spool.remove, number)
            self.delivered += 1

    async def _exchange(self, method: str, path: str, body: bytes | None = None) -> None:
        sent = self._clock.uncorrected()
        try:
            async with self._session.request(
                method,
                self._url + path,
                data=body,
                headers={"Content-Type": wire.CONTENT_TYPE},
                timeout=aiohttp.ClientTimeout(total=EXCHANGE_TIMEOUT_S),
                allow_redirects=False,
            ) as response:
                receipt = _receipt(response, await _reply(response))
        except (aiohttp.ClientError, TimeoutError, DeliveryError) as error:
            self.connected = type(error) in (BatchRejectedError, BusyError)
            raise error if isinstance(error, DeliveryError) else DeliveryError(str(error) or "timed out") from None
        self.connected = True
        self._clock.observe(sent, receipt.received, receipt.replied, self._clock.uncorrected())


async def _reply(response: aiohttp.ClientResponse) -> bytes:
    """The whole body, in however many pieces it arrives, up to the limit."""
    try:
        return await response.content.readexactly(LONGEST_REPLY)
    except asyncio.IncompleteReadError as end:
        return end.partial


def _receipt(response: aiohttp.ClientResponse, reply: bytes) -> wire.Receipt:
    """Only the correlator's own word counts: a proxy's page neither acknowledges nor condemns a batch."""
    try:
        if response.status == HTTPStatus.OK:
            return msgspec.json.decode(reply, type=wire.Receipt)
        reason = msgspec.json.decode(reply, type=wire.Refusal).error
    except msgspec.DecodeError:
        raise DeliveryError(f"HTTP {response.status} from something that is not a correlator") from None
    if response.status == HTTPStatus.TOO_MANY_REQUESTS:
        raise BusyError(reason, response.headers.get("Retry-After", ""))
    if response.status == HTTPStatus.FORBIDDEN:
        raise ForbiddenError(f"HTTP {response.status}: {reason}")
    raise (BatchRejectedError if response.status in NEVER_ACCEPTED else DeliveryError)(
        f"HTTP {response.status}: {reason}"
    )


def _shift(batch: wire.Batch, seconds: int) -> None:
    for block in batch.tables.values():
        block.times = [time + seconds for time in block.times]
    batch.on_shared_clock = True
