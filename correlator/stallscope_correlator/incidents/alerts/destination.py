"""Posts alerts to one destination. Its URL and token may be secrets, so no error quotes them."""

import os
import re
import ssl
from collections.abc import Sequence
from http import HTTPStatus
from pathlib import Path

import aiohttp
import msgspec

from stallscope_collector.errors import UserError
from stallscope_correlator.common.settings.alerts import DestinationSettings
from stallscope_correlator.incidents.alerts import payloads
from stallscope_correlator.incidents.alerts.payloads import Alert

TIMEOUT_S = 10
ALERTS_PATH = "/api/v2/alerts"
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
        if self.settings.kind == "alertmanager":
            await self._post([payloads.for_alertmanager(alert, now) for alert in alerts])
            return
        for alert in alerts:
            await self._post(
                payloads.for_slack(alert) if self.settings.kind == "slack" else payloads.for_webhook(alert)
            )

    async def _post(self, payload: object) -> None:
        url, timeout = self._url(), aiohttp.ClientTimeout(TIMEOUT_S)
        may_need_proxy = self.settings.kind != "alertmanager" and url.startswith("https:")
        try:
            async with (
                aiohttp.ClientSession(timeout=timeout, headers=self._headers(), trust_env=may_need_proxy) as session,
                session.post(
                    url, data=msgspec.json.encode(payload), ssl=self._tls or True, allow_redirects=False
                ) as reply,
            ):
                status = reply.status
        except (aiohttp.ClientError, OSError, ValueError) as error:
            raise UndeliveredError(f"{self.settings.name}: {_reason(error)}") from None
        if status >= HTTPStatus.MULTIPLE_CHOICES:
            raise (MessageRejectedError if status in PERMANENT_ERRORS else UndeliveredError)(
                f"{self.settings.name}: HTTP {status}"
            )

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
