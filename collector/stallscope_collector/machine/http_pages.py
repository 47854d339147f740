"""Fetches a page that needs no credentials, such as an exporter's."""

import errno
import http.client
import urllib.request

import aiohttp

from stallscope_collector.machine import Machine

KIND = "pages"
LARGEST_PAGE = 16 * 2**20


def fetch(machine: Machine, url: str, timeout_s: float = 5) -> str:
    """Raises OSError. It goes through no proxy, follows no redirect, and speaks only HTTP and HTTPS."""

    def live() -> str:
        opener = urllib.request.OpenerDirector()
        for handler in (urllib.request.HTTPHandler(), urllib.request.HTTPSHandler(), urllib.request.UnknownHandler()):
            opener.add_handler(handler)
        try:
            with opener.open(url, timeout=timeout_s) as reply:
                status, page = reply.status, reply.read(LARGEST_PAGE + 1)
        except (OSError, ValueError, http.client.HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise OSError(getattr(cause, "errno", None) or errno.EIO, f"{url}: {cause}") from error
        return _text(url, status, page)

    return machine.consult(KIND, url, str, live)


async def fetch_async(machine: Machine, url: str, timeout_s: float) -> str:
    """The same for pollers."""

    async def live() -> str:
        page = bytearray()
        try:
            async with (
                aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=timeout_s)) as session,
                session.get(url, allow_redirects=False, headers={"Accept": "text/plain"}) as reply,
            ):
                status = reply.status
                while len(page) <= LARGEST_PAGE and (chunk := await reply.content.read(2**16)):
                    page += chunk
        except TimeoutError:
            raise OSError(errno.ETIMEDOUT, f"{url}: no answer in {timeout_s:g} s") from None
        except (OSError, ValueError, aiohttp.ClientError) as error:
            raise OSError(errno.EIO, f"{url}: {error}") from error
        return _text(url, status, bytes(page))

    return await machine.consult_async(KIND, url, str, live)


def _text(url: str, status: int, page: bytes) -> str:
    if status != http.HTTPStatus.OK:
        raise OSError(errno.EPROTO, f"{url}: HTTP {status}")
    if len(page) > LARGEST_PAGE:
        raise OSError(errno.EFBIG, f"{url}: larger than the limit of {LARGEST_PAGE} bytes")
    return page.decode(errors="replace")
