"""A client for Prometheus's HTTP API. It retries while the server is busy."""

import base64
import gzip
import logging
import ssl
import time
import urllib.request
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from http.client import HTTPException, HTTPResponse
from pathlib import Path
from typing import Generic, TypeVar
from urllib.error import HTTPError
from urllib.parse import urlencode

import msgspec

from stallscope_collector.errors import UserError
from stallscope_correlator.common.settings.prometheus import PrometheusSettings

PAUSES_S = (1, 2, 4, 8, 15, 30)
TIMEOUT_S = 180
LARGEST_REPLY = 256 * 2**20
TENANT = "X-Scope-OrgID"
BUSY = (408, 429, 500, 502, 503, 504)
OVER_A_LIMIT = ("too many", "exceed", "limit", "timed out", "timeout", "not enough memory", "cannot select more")
# Thanos and VictoriaMetrics would rather answer without a store that is down, and that would look like a gap.
WHOLE_ANSWERS = {"partial_response": "false", "deny_partial_response": "1"}
HARMLESS_WARNING = "PromQL info"
"""Thanos, and Prometheus before 2.54, list hints such as "might not be a counter" among their warnings."""

Data = TypeVar("Data")

log = logging.getLogger(__name__)


class TooMuchError(UserError):
    """A shorter range may be answered."""


class _Reply(msgspec.Struct, Generic[Data]):
    data: Data
    warnings: list[str] = []


class _Failure(msgspec.Struct):
    error: str


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    def redirect_request(self, *_: object) -> None:
        """Credentials must not follow a redirect."""


@dataclass
class PrometheusClient:
    url: str
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    tls: ssl.SSLContext | None = None
    pauses_s: Sequence[int] = PAUSES_S
    """Before each further try."""
    pause: Callable[[float], object] = time.sleep
    warnings: list[str] = field(default_factory=list)
    _has_answered: bool = False

    def ask(self, path: str, parameters: Mapping[str, object], kind: type[Data]) -> Data:
        content = self._get_with_retries(f"{self.url}/api/v1/{path}?{urlencode({**parameters, **WHOLE_ANSWERS})}")
        try:
            reply = msgspec.json.decode(content, type=_Reply[kind])  # type: ignore[valid-type]
        except msgspec.DecodeError as error:
            raise UserError(f"{self.url} does not answer like Prometheus: {error}") from None
        self.warnings += (each for each in reply.warnings if not each.startswith(HARMLESS_WARNING))
        self._has_answered = True
        return reply.data

    def _get_with_retries(self, url: str) -> bytes:
        opener = urllib.request.build_opener(_NoRedirects, urllib.request.HTTPSHandler(context=self.tls))
        request = urllib.request.Request(url, headers={**self.headers, "Accept-Encoding": "gzip"})
        for pause_s in (*self.pauses_s, None):
            try:
                with opener.open(request, timeout=TIMEOUT_S) as response:
                    return _body(response)
            except HTTPError as refusal:
                with refusal:
                    problem = self._retryable_error(refusal)
            except (OSError, HTTPException, EOFError, zlib.error) as error:
                problem = str(reason := getattr(error, "reason", None) or error)
                if isinstance(reason, ssl.SSLCertVerificationError):
                    raise UserError(f"{self.url}: {problem}. Name its authority with `ca_file` or --ca-file") from None
                if not self._has_answered:
                    raise UserError(f"{self.url} cannot be reached: {problem}") from None
            if pause_s:
                log.warning("%s: %s; asking again in %d s", self.url, problem, pause_s)
                self.pause(pause_s)
        advice = ". Run the same command again to carry on" if self.pauses_s else ""
        raise UserError(f"{self.url} does not answer: {problem}{advice}")

    def _retryable_error(self, refusal: HTTPError) -> str:
        """Describes an error that a retry may fix, and raises any other."""
        problem = f"{refusal.code} {_explanation(refusal)}"
        if refusal.code in (401, 403):
            raise UserError(f"{self.url} refuses access ({refusal.code}): check the token, password and tenant")
        if refusal.code == 404 or refusal.code < 400:
            raise UserError(f"{self.url} answers {problem}. Give the address that comes before /api/v1/query")
        if refusal.code == 413 or (refusal.code != 429 and any(sign in problem.lower() for sign in OVER_A_LIMIT)):
            raise TooMuchError(f"{self.url} answers {problem}")
        if refusal.code not in BUSY:
            raise UserError(f"{self.url} answers {problem}")
        return problem


def _body(response: HTTPResponse | HTTPError) -> bytes:
    stream = gzip.GzipFile(fileobj=response) if response.headers["Content-Encoding"] == "gzip" else response
    if len(content := stream.read(LARGEST_REPLY + 1)) > LARGEST_REPLY:
        raise TooMuchError(f"a reply is over {LARGEST_REPLY // 2**20} MiB")
    return content


def _explanation(refusal: HTTPError) -> str:
    try:
        return " ".join(msgspec.json.decode(_body(refusal), type=_Failure).error.split())[:400]
    except (msgspec.DecodeError, OSError, HTTPException, EOFError, zlib.error):
        return refusal.reason


def client_for(settings: PrometheusSettings, pauses_s: Sequence[int] = PAUSES_S) -> PrometheusClient:
    headers = {TENANT: settings.tenant} if settings.tenant else {}
    if settings.token_file:
        headers["Authorization"] = _bearer(settings.token_file)
    if settings.user and settings.password_file:
        headers["Authorization"] = _basic(settings.user, settings.password_file)
    try:
        tls = ssl.create_default_context(cafile=settings.ca_file)
    except ssl.SSLError:
        raise UserError(f"{settings.ca_file} holds no certificate in PEM format") from None
    except OSError as error:
        raise UserError(f"{settings.ca_file}: {error.strerror}") from None
    return PrometheusClient(settings.base_url, headers, tls, pauses_s)


def _bearer(token_file: Path) -> str:
    if not (token := _secret(token_file)).isascii():
        raise UserError(f"{token_file} holds characters that no token has")
    return f"Bearer {token}"


def _basic(user: str, password_file: Path) -> str:
    return f"Basic {base64.b64encode(f'{user}:{_secret(password_file)}'.encode()).decode()}"


def _secret(path: Path) -> str:
    if not (secret := path.read_text(encoding="utf-8-sig", errors="replace").strip()) or not secret.isprintable():
        raise UserError(f"{path} must hold the secret alone, on one line")
    return secret
