"""Posts alerts to one destination. Its URL and token may be secrets, so no error quotes them."""

import asyncio
import os
import re
import socket
import ssl
from collections.abc import Sequence
from http import HTTPStatus
from ipaddress import ip_address
from pathlib import Path

import aiohttp
import msgspec
from yarl import URL

from stallscope_collector.errors import UserError
from stallscope_correlator.common.settings.alerts import DestinationSettings
from stallscope_correlator.incidents.alerts import payloads
from stallscope_correlator.incidents.alerts.payloads import Alert

TIMEOUT_S = 10
ALERTS_PATH = "/api/v2/alerts"
ALERTS_PER_POST = 100
LARGEST_SECRET = 16_384
PERMANENT_ERRORS = (HTTPStatus.BAD_REQUEST, HTTPStatus.REQUEST_ENTITY_TOO_LARGE, HTTPStatus.UNPROCESSABLE_ENTITY)


class UndeliveredError(UserError):
    pass


class MessageRejectedError(UndeliveredError):
    """The destination will never take this message."""


class Destination:
    def __init__(self, settings: DestinationSettings) -> None:
        """Its files are read now, so that a mistake shows at the start, and for each post, so that they may change."""
        self.settings = settings
        self._url()
        self._headers()
        try:
            self._tls = ssl.create_default_context(cafile=settings.ca_file) if settings.ca_file else None
        except OSError as error:
            raise UserError(f"{settings.ca_file}: cannot be read as certificates: {error.strerror}") from None

    async def send(self, alerts: Sequence[Alert], now: float) -> None:
        """Raises unless it took them, which for Alertmanager means every replica."""
        if self.settings.kind == "alertmanager":
            for error in filter(None, (await self.send_to_replicas(alerts, now)).values()):
                raise error
            return
        for alert in alerts:
            await self._post(
                payloads.for_slack(alert) if self.settings.kind == "slack" else payloads.for_webhook(alert)
            )

    async def send_to_replicas(self, alerts: Sequence[Alert], now: float) -> dict[str, UndeliveredError | None]:
        """Alertmanager's replicas do not pass alerts on, so each address of its name gets them. Raises if none does.

        Addresses of an IP version on which none answers are left out: `localhost` has one of each for one server.
        """
        addresses = await self._addresses()
        errors = await asyncio.gather(*(self.send_to_replica(address, alerts, now) for address in addresses))
        outcomes = dict(zip(addresses, errors, strict=True))
        working = {ip_address(address).version for address, error in outcomes.items() if not error}
        if not working and errors[0]:
            raise errors[0]
        return {address: error for address, error in outcomes.items() if ip_address(address).version in working}

    async def send_to_replica(self, address: str, alerts: Sequence[Alert], now: float) -> UndeliveredError | None:
        try:
            for first in range(0, max(1, len(alerts)), ALERTS_PER_POST):
                some = alerts[first : first + ALERTS_PER_POST]
                await self._post([payloads.for_alertmanager(alert, now) for alert in some], address)
        except UndeliveredError as error:
            return error
        return None

    async def _addresses(self) -> list[str]:
        try:
            async with asyncio.timeout(TIMEOUT_S):
                host = URL(self._url()).raw_host
                found = await asyncio.get_running_loop().getaddrinfo(host, None, type=socket.SOCK_STREAM)
        except (OSError, ValueError):
            raise UndeliveredError(f"{self.settings.name}: its host name is not known") from None
        return sorted({str(address[0]) for *_, address in found})

    async def _post(self, payload: object, address: str | None = None) -> None:
        """With an `address`, the URL's host name serves only for the Host header and the certificate."""
        headers, timeout, name = self._headers(), aiohttp.ClientTimeout(TIMEOUT_S), self.settings.name
        try:
            url, server_name = URL(self._url()), None
            if address and address != url.raw_host:
                headers["Host"], name = url.host_port_subcomponent or "", f"{name} at {address}"
                url, server_name = url.with_host(address), url.raw_host
            may_need_proxy = not address and url.scheme == "https"
            async with (
                aiohttp.ClientSession(timeout=timeout, headers=headers, trust_env=may_need_proxy) as session,
                session.post(
                    url,
                    data=msgspec.json.encode(payload),
                    ssl=self._tls or True,
                    server_hostname=server_name,
                    allow_redirects=False,
                ) as reply,
            ):
                status = reply.status
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise UndeliveredError(f"{name}: {_reason(error)}") from None
        if status >= HTTPStatus.MULTIPLE_CHOICES:
            raise (MessageRejectedError if status in PERMANENT_ERRORS else UndeliveredError)(f"{name}: HTTP {status}")

    def _url(self) -> str:
        settings = self.settings
        url = _secret(settings.url_file) if settings.url_file else settings.url or ""
        if not re.match(r"https?://[^/]", url, re.IGNORECASE):
            raise UndeliveredError(f"{settings.url_file}: must hold one URL that begins with http:// or https://")
        return url.rstrip("/").removesuffix(ALERTS_PATH) + ALERTS_PATH if settings.kind == "alertmanager" else url

    def _headers(self) -> dict[str, str]:
        token = self.settings.token_file
        return {"Content-Type": "application/json"} | ({"Authorization": f"Bearer {_secret(token)}"} if token else {})


def _secret(path: Path) -> str:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            secret = file.read(LARGEST_SECRET + 1).strip()
    except OSError as error:
        raise UndeliveredError(f"{path}: {error.strerror}") from None
    if not re.fullmatch(f"[!-~]{{1,{LARGEST_SECRET - 2}}}", secret):
        raise UndeliveredError(f"{path}: must hold one line of ASCII, without spaces")
    return secret


def _reason(error: Exception) -> str:
    match error:
        case TimeoutError():
            return f"no answer in {TIMEOUT_S} s"
        case aiohttp.ClientConnectorCertificateError():
            return "its certificate is not trusted: see `ca_file`"
        case aiohttp.ClientConnectorDNSError():
            return "its host name is not known"
        case OSError(errno=int(number)) if not isinstance(error, aiohttp.ClientSSLError):
            return os.strerror(number)
        case _:
            return type(error).__name__
