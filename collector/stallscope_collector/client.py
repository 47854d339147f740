"""An HTTP session that logs in to a correlator with a token, and checks its certificate."""

import re
import ssl
from pathlib import Path

import aiohttp
from aiohttp import ClientHandlerType, ClientRequest, ClientResponse

from stallscope_collector.errors import UserError
from stallscope_collector.file_watch import FileWatch

_TOKEN = re.compile(r"[!-~]{16,1024}")


def logged_in(token_file: Path | None, ca_file: Path | None) -> aiohttp.ClientSession:
    """Both files are read again when they change. While one is unreadable, requests fail like a network error."""
    if not (token_file or ca_file):
        return aiohttp.ClientSession()
    authorities = _Authorities(ca_file) if ca_file else None

    async def log_in(request: ClientRequest, send: ClientHandlerType) -> ClientResponse:
        try:
            if authorities:
                authorities.follow()
            if token_file:
                request.headers["Authorization"] = f"Bearer {read_token(token_file)}"
        except UserError as error:
            raise aiohttp.ClientError(str(error)) from None
        return await send(request)

    connector = aiohttp.TCPConnector(ssl=authorities.context if authorities else True)
    return aiohttp.ClientSession(connector=connector, middlewares=[log_in])


def read_token(path: Path) -> str:
    try:
        token = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except OSError as error:
        raise UserError(f"cannot read the token in {path}: {error.strerror}") from None
    if not _TOKEN.fullmatch(token):
        raise UserError(f"{path} must hold one token of at least 16 characters, and nothing else")
    return token


class _Authorities:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._watch = FileWatch(path)
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # A site's issuing authority is seldom its root.

    def follow(self) -> None:
        try:
            if self._watch.changed():
                self.context.load_verify_locations(self._path)
        except OSError as error:
            self._watch = FileWatch(self._path)
            raise UserError(f"{self._path} must hold an authority's certificate, in PEM: {error.strerror}") from None
