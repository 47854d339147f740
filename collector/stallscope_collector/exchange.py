"""One HTTP exchange with the correlator, and what its answer means. Each answer also corrects the shared clock."""

import asyncio
from http import HTTPStatus

import aiohttp
import msgspec

from stallscope_collector import wire
from stallscope_collector.clock import SharedClock

EXCHANGE_TIMEOUT_S = 20
FIRST_RETRY_S, LONGEST_RETRY_S = 0.5, 15.0
LONGEST_PAUSE_S = 300
LONGEST_REPLY = 1024
NEVER_ACCEPTED = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
NOT_ADMITTED = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


class DeliveryError(Exception):
    """The exchange failed, and may succeed later."""

    status: int | None = None
    """The HTTP status, if a correlator answered."""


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


class CorrelatorClient:
    def __init__(self, session: aiohttp.ClientSession, url: str, clock: SharedClock) -> None:
        self._session = session
        self._clock = clock
        self.url = url.rstrip("/")
        self.connected = False
        self.refused_with: int | None = None
        """401 or 403, from then until the correlator takes a batch."""

    async def read_clock(self) -> None:
        await self._exchange("GET", wire.CLOCK_PATH)

    async def send(self, batch: wire.Batch) -> None:
        await self._exchange("POST", wire.BATCHES_PATH, wire.encode(batch))
        self.refused_with = None

    async def _exchange(self, method: str, path: str, body: bytes | None = None) -> None:
        sent = self._clock.uncorrected()
        try:
            async with self._session.request(
                method,
                self.url + path,
                data=body,
                headers={"Content-Type": wire.CONTENT_TYPE},
                timeout=aiohttp.ClientTimeout(total=EXCHANGE_TIMEOUT_S),
                allow_redirects=False,
            ) as response:
                receipt = _receipt(response, await _reply(response))
        except (aiohttp.ClientError, TimeoutError) as error:
            self.connected = False
            raise DeliveryError(str(error) or "timed out") from None
        except DeliveryError as error:
            self.connected = type(error) in (BatchRejectedError, BusyError)
            self.refused_with = error.status if error.status in NOT_ADMITTED else self.refused_with
            raise
        self.connected = not self.refused_with or body is not None
        self._clock.observe(sent, receipt.received, receipt.replied, self._clock.uncorrected())


async def _reply(response: aiohttp.ClientResponse) -> bytes:
    """The whole body, in however many pieces it arrives, up to the limit."""
    try:
        return await response.content.readexactly(LONGEST_REPLY)
    except asyncio.IncompleteReadError as end:
        return end.partial


def _receipt(response: aiohttp.ClientResponse, reply: bytes) -> wire.Receipt:
    """Only the correlator's own answer counts: a proxy's page neither acknowledges nor rejects a batch."""
    try:
        if response.status == HTTPStatus.OK:
            return msgspec.json.decode(reply, type=wire.Receipt)
        reason = msgspec.json.decode(reply, type=wire.Refusal).error
    except msgspec.DecodeError:
        raise DeliveryError(f"HTTP {response.status} from something that is not a correlator") from None
    error = _refusal(response, reason)
    error.status = response.status
    raise error


def _refusal(response: aiohttp.ClientResponse, reason: str) -> DeliveryError:
    if response.status == HTTPStatus.TOO_MANY_REQUESTS:
        return BusyError(reason, response.headers.get("Retry-After", ""))
    if response.status == HTTPStatus.FORBIDDEN:
        return ForbiddenError(f"HTTP {response.status}: {reason}")
    kind = BatchRejectedError if response.status in NEVER_ACCEPTED else DeliveryError
    return kind(f"HTTP {response.status}: {reason}")
