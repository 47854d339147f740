"""An HTTP client with which `doctor` reads the correlator's /healthz and /metrics on its own host."""

import os
import ssl
from contextlib import closing
from http import HTTPStatus
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from pathlib import Path

from stallscope_collector.address import Address, listening_address
from stallscope_collector.client import read_token
from stallscope_collector.errors import UserError
from stallscope_collector.service import HEALTH_PATH
from stallscope_correlator.common.security.credentials import Credentials
from stallscope_correlator.common.settings import CorrelatorSettings

READER = "doctor"
TIMEOUT_S = 10
_LOOPBACK = {"0.0.0.0": "127.0.0.1", "::": "::1"}


def nearby(listen: str) -> Address:
    host, port = listening_address(listen, insecure=True)
    return Address(_LOOPBACK.get(host, host), port)


class Port:
    def __init__(self, settings: CorrelatorSettings) -> None:
        self.address = nearby(settings.listen)
        self.certificate = settings.security.tls_files[0] if settings.security.tls_files else None
        self._credentials = settings.security.credentials

    def ping(self) -> None:
        self._get(HEALTH_PATH, {})

    def metrics(self) -> str:
        if not self._credentials:
            return self._get("/metrics", {})
        if not os.access(path := Credentials(self._credentials).token_file(READER), os.R_OK):
            raise UserError(f"they need {path}, which `stallscope credentials add {READER} --role reader` makes")
        return self._get("/metrics", {"Authorization": f"Bearer {read_token(path)}"})

    def _get(self, path: str, headers: dict[str, str]) -> str:
        try:
            with closing(self._connection()) as connection:
                connection.request("GET", path, headers=headers)
                reply = connection.getresponse()
                if reply.status != HTTPStatus.OK:
                    raise UserError(f"{self.address}{path} answers HTTP {reply.status}")
                return reply.read().decode(errors="replace")
        except (OSError, HTTPException) as error:
            raise UserError(f"{self.address}: {getattr(error, 'strerror', None) or error}") from None

    def _connection(self) -> HTTPConnection:
        if self.certificate:
            return HTTPSConnection(*self.address, timeout=TIMEOUT_S, context=_trusting_only(self.certificate))
        return HTTPConnection(*self.address, timeout=TIMEOUT_S)


def _trusting_only(certificate: Path) -> ssl.SSLContext:
    """The address may be none of its names, so it is known by the configured certificate and that one's chain."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_verify_locations(certificate)
    return context
