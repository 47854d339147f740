"""TLS for servers: reloads a changed certificate, and answers plain HTTP with an explanation."""

import logging
import ssl
from asyncio import Transport, sslproto
from pathlib import Path
from typing import cast

from stallscope_collector.errors import UserError
from stallscope_collector.file_watch import FileWatch

_HANDSHAKE = 0x16
_NOT_TLS = (
    b"HTTP/1.1 426 Upgrade Required\r\nConnection: close\r\nContent-Type: application/json\r\n\r\n"
    b'{"error": "this port speaks only TLS: write https://"}'
)

log = logging.getLogger(__name__)


class Certificate:
    """Follows its files. A renewal may write them one after the other, so a pair that fails leaves the last in use."""

    def __init__(self, path: Path, key: Path) -> None:
        self.path = path
        self._key = key
        self._watch = FileWatch(path, key)
        self._watch.changed()
        self._context = self._load()

    def context(self) -> ssl.SSLContext:
        if self._watch.changed():
            try:
                self._context = self._load()
            except UserError as error:
                log.error("the last certificate stays in use: %s", error)
        return self._context

    def _load(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.num_tickets = 0  # Clients keep their connections, and resume none.
        try:
            context.load_cert_chain(self.path, self._key, password="")  # Never prompt for one.
        except OSError as error:
            files = self.path if self.path == self._key else f"{self.path} and {self._key}"
            raise UserError(f"{files} must be a certificate and its unencrypted key, in PEM: {error}") from None
        return context


class ServerTls(sslproto.SSLProtocol):
    """asyncio's own, which tells a client that speaks plain HTTP what is wrong."""

    max_size = 2**14
    """One TLS record. asyncio would fill 256 KiB for each connection, which is 256 MiB for 1,024 agents."""
    _has_begun = False

    def buffer_updated(self, nbytes: int) -> None:
        if self._has_begun or self.get_buffer(nbytes)[0] == _HANDSHAKE:
            self._has_begun = True
            super().buffer_updated(nbytes)
        elif transport := cast(Transport | None, self._transport):
            transport.write(_NOT_TLS)
            transport.close()
