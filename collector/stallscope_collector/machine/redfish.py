"""Reads one Redfish service. Apart from logging in and out, it sends only GET, and only to that service."""

import asyncio
import base64
import errno
import functools
import resource
import ssl
from collections.abc import Callable, Mapping
from contextlib import suppress
from http import HTTPStatus
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import urljoin, urlsplit

import aiohttp
import msgspec

from stallscope_collector.machine import Machine, poller_files

KIND = "redfish"
SESSIONS = "/redfish/v1/SessionService/Sessions"
LARGEST_REPLY = 8 * 2**20
MOST_REDIRECTS = 3
REFUSED = errno.EACCES
BUSY = (HTTPStatus.SERVICE_UNAVAILABLE, HTTPStatus.TOO_MANY_REQUESTS)
NO_SESSIONS = (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED, HTTPStatus.NOT_IMPLEMENTED)

_OBJECT = msgspec.json.Decoder(dict[str, Any])


class Reply(msgspec.Struct):
    status: int = 200
    body: dict[str, Any] | None = None
    """None unless a JSON object came with success."""


class _Response(NamedTuple):
    status: int
    headers: Mapping[str, str]
    content: bytes


class Service:
    """Holds at most one session: a BMC may have only eight, and keep a forgotten one for half an hour."""

    def __init__(
        self, name: str, origin: str, trust: Path | bool, timeout_s: int, login: Callable[[], tuple[str, str]] | None
    ) -> None:
        """`trust` is a CA file, True for the system's, or False to verify nothing."""
        self._name = name
        self._origin = origin
        self._trust = trust
        self._timeout_s = timeout_s
        self._login = login
        self._http: aiohttp.ClientSession | None = None
        self._logging_in: asyncio.Task[None] | None = None
        self._auth_headers: dict[str, str] = {}
        self._session_path = ""

    async def get(self, machine: Machine, link: str) -> Reply:
        """Raises OSError, with the errno `REFUSED` when it would do harm to ask again soon."""
        return await machine.consult_async(KIND, f"{self._name} {link}", Reply, lambda: self._get(link))

    async def close(self) -> None:
        if self._logging_in:
            with suppress(OSError):
                await self._logging_in
        await self._log_out()
        if self._http:
            await self._http.close()

    async def _get(self, link: str) -> Reply:
        for _ in range(MOST_REDIRECTS + 1):
            if not (path := self._own_path(link)):
                break
            status, headers, content = await self._get_logged_in(path)
            if not 300 <= status < 400:
                return Reply(status, _document(content) if status == HTTPStatus.OK else None)
            link = headers.get("Location", "")
        return Reply(HTTPStatus.MISDIRECTED_REQUEST.value)

    def _own_path(self, link: str) -> str | None:
        with suppress(ValueError):
            url, own = urlsplit(urljoin(self._origin, link)), urlsplit(self._origin)
            if (url.scheme, url.hostname, url.port or 443) == (own.scheme, own.hostname, own.port or 443):
                return url.path and url.path + (url.query and f"?{url.query}")
        return None

    async def _get_logged_in(self, path: str) -> _Response:
        response = await self._send("GET", path) if self._auth_headers or not self._login else None
        if self._login and (not response or response.status == HTTPStatus.UNAUTHORIZED):
            await self._log_out()
            self._auth_headers, self._session_path = {}, ""
            # Shielded, so that a stop in mid-login still learns which session to end.
            self._logging_in = asyncio.create_task(self._log_in(*await poller_files.read(self._login)))
            await asyncio.shield(self._logging_in)
            response = None
        response = response or await self._send("GET", path)
        if response.status in (HTTPStatus.UNAUTHORIZED, *BUSY):
            await self._log_out()
            raise _refusal(response.status)
        return response

    async def _log_in(self, username: str, password: str) -> None:
        try:
            status, headers, content = await self._send("POST", SESSIONS, {"UserName": username, "Password": password})
        except TimeoutError as error:  # Each such try may leave a session that nobody can end.
            raise OSError(REFUSED, f"login: {error.strerror}") from None
        if status in NO_SESSIONS:
            self._auth_headers = {
                "Authorization": "Basic " + base64.b64encode(f"{username}:{password}".encode()).decode()
            }
        elif status < 300 and (token := headers.get("X-Auth-Token")):
            self._auth_headers = {"X-Auth-Token": token}
            # The device may call itself by another name, so only the path counts.
            with suppress(ValueError):
                path = urlsplit(headers.get("Location") or str((_document(content) or {}).get("@odata.id"))).path
                self._session_path = path if "/sessions/" in path.lower() and path.startswith("/") else ""
        else:
            raise _refusal(status)

    async def _log_out(self) -> None:
        """A session that cannot be ended just now is kept, or each pause would leave one more behind."""
        with suppress(OSError):
            if not self._session_path or (await self._send("DELETE", self._session_path)).status not in BUSY:
                self._auth_headers, self._session_path = {}, ""

    async def _send(self, method: str, path: str, body: dict[str, str] | None = None) -> _Response:
        self._http = self._http or _client(await poller_files.read(lambda: _tls(self._trust)), self._timeout_s)
        try:
            async with self._http.request(
                method, self._origin + path, json=body, headers=self._auth_headers, allow_redirects=False
            ) as response:
                content = bytearray()
                async for chunk in response.content.iter_any():
                    content += chunk
                    if len(content) > LARGEST_REPLY:
                        return _Response(HTTPStatus.REQUEST_ENTITY_TOO_LARGE.value, {}, b"")
                return _Response(response.status, response.headers, bytes(content))
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise self._safe_error(error) from None

    def _safe_error(self, error: Exception) -> OSError:
        """The library's own message is not used, because it may quote the header with the token."""
        match error:
            case aiohttp.ClientConnectorCertificateError():
                reason = getattr(error.certificate_error, "verify_message", "")
                fix = "name its authority in `ca_file`, or set `verify_tls = false`"
                return OSError(errno.EPROTO, f"the certificate of {self._origin} is not trusted ({reason}): {fix}")
            case aiohttp.ClientConnectorError() | aiohttp.ConnectionTimeoutError():
                reason = errno.errorcode.get(error.errno or errno.ETIMEDOUT, error.strerror or "")
                reason = "no TLS there" if isinstance(error, aiohttp.ClientSSLError) else reason
                return OSError(errno.EHOSTUNREACH, f"cannot connect to {self._origin} ({reason}): check `address`")
            case TimeoutError():
                return OSError(errno.ETIMEDOUT, f"no answer in {self._timeout_s} s: if it is slow, raise `timeout_s`")
        return OSError(errno.EIO, f"{self._origin} broke off the exchange ({type(error).__name__})")


def _refusal(status: int) -> OSError:
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN):
        return OSError(
            REFUSED, f"access is refused (HTTP {status}): check `credentials`, and that the account may read"
        )
    return OSError(REFUSED, f"it turns requests away (HTTP {status}): it may be starting, or have no free session")


def _document(content: bytes) -> dict[str, Any] | None:
    try:
        return _OBJECT.decode(content.decode("utf-8-sig", errors="replace"))
    except (ValueError, RecursionError):
        return None


def _client(tls: ssl.SSLContext | bool, timeout_s: int) -> aiohttp.ClientSession:
    _allow_many_connections()
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=1, ssl=tls, keepalive_timeout=70),
        timeout=aiohttp.ClientTimeout(total=2 * timeout_s, connect=timeout_s, sock_read=timeout_s),
        headers={"Accept": "application/json", "OData-Version": "4.0"},
        cookie_jar=aiohttp.DummyCookieJar(),
    )


@functools.cache
def _tls(trust: Path | bool) -> ssl.SSLContext | bool:
    """Shared, because each context parses all of its authorities anew."""
    if isinstance(trust, bool):
        return trust
    try:
        return ssl.create_default_context(cafile=trust)
    except OSError as error:
        raise OSError(errno.EINVAL, f"cannot read PEM certificates from the `ca_file` {trust}: {error}") from None


@functools.cache
def _allow_many_connections() -> None:
    """The usual soft limit of 1,024 open files is less than one for each target."""
    _, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError, OSError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
