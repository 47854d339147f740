"""Limits how many connections a server holds, and how long each may take."""

import asyncio
import ssl
import time
from collections.abc import Callable
from dataclasses import dataclass

from aiohttp import web
from aiohttp.typedefs import Handler

from stallscope_collector.tls import ServerTls

FIRST_REQUEST_S = 30
"""Long enough for a whole fleet to shake hands at once."""
NEXT_REQUEST_S = 120
USER = web.RequestKey("user", str)
"""Set by whatever checks logins."""

ReportRefusal = Callable[[str | None, str | None, str], None]
"""Takes the user, the address and what happened."""


@dataclass(slots=True)
class _Connection:
    transport: asyncio.Transport
    deadline: float
    needs_login: bool
    """Without TLS none is expected, and browsers open connections that they never use."""
    user: str | None = None

    @property
    def is_gone(self) -> bool:
        """A closing transport still counts: it stays open for as long as its peer does not read."""
        return bool(self.transport.get_extra_info("socket").fileno() < 0)


class Connections:
    """One deadline covers the handshake, headers, body, reply and idling, so none of them can be slow for long."""

    def __init__(
        self,
        most: int = 8192,
        report_refusal: ReportRefusal = lambda *_: None,
        now: Callable[[], float] = time.monotonic,
    ) -> None:
        self.most = most
        self._report_refusal = report_refusal
        self._now = now
        self._open: dict[object, _Connection] = {}

    def __len__(self) -> int:
        return len(self._open)

    def protocol(self, http: asyncio.Protocol, tls: ssl.SSLContext | None) -> asyncio.Protocol:
        """For a connection that was just accepted. It is counted before its handshake, where a flood would wait."""

        def begin(transport: asyncio.Transport) -> None:
            self._make_room()
            self._open[http] = _Connection(transport, self._now() + FIRST_REQUEST_S, needs_login=tls is not None)
            outer = ServerTls(asyncio.get_running_loop(), http, tls, None, server_side=True) if tls else http  # type: ignore[arg-type]
            transport.set_protocol(outer)
            outer.connection_made(transport)

        return _NewConnection(begin)

    @web.middleware
    async def renew(self, request: web.Request, handler: Handler) -> web.StreamResponse:
        """The last middleware, which only admitted requests reach."""
        if connection := self._open.get(request.protocol):
            connection.deadline = self._now() + NEXT_REQUEST_S
            connection.user, connection.needs_login = request.get(USER), False
        return await handler(request)

    def sweep(self) -> None:
        self._forget_gone()
        now = self._now()
        for key in [key for key, each in self._open.items() if each.deadline < now]:
            reason = f"closed: no request was admitted within {FIRST_REQUEST_S} s"
            self._close(key, reason if self._open[key].needs_login else None)

    def abort(self) -> None:
        self._forget_gone()
        for key in list(self._open):
            self._close(key, None)

    def _make_room(self) -> None:
        """Closes a connection of the user who has the most, so that nobody can fill all the slots."""
        if len(self) >= self.most:
            self._forget_gone()
        if len(self) >= self.most:
            held: dict[str | None, list[object]] = {}
            for key, each in self._open.items():
                held.setdefault(each.user, []).append(key)
            busiest_user = max(held, key=lambda user: (len(held[user]), user is None))
            self._close(held[busiest_user][0], f"closed to make room: all {self.most} connections are in use")

    def _forget_gone(self) -> None:
        self._open = {key: each for key, each in self._open.items() if not each.is_gone}

    def _close(self, key: object, reason: str | None) -> None:
        connection = self._open.pop(key)
        if reason:
            self._report_refusal(
                connection.user, (connection.transport.get_extra_info("peername") or [None])[0], reason
            )
        connection.transport.abort()


class _NewConnection(asyncio.Protocol):
    def __init__(self, begin: Callable[[asyncio.Transport], None]) -> None:
        self._begin = begin

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._begin(transport)  # type: ignore[arg-type]
