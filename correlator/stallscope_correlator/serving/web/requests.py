"""What a request asks for, and whether it may."""

import ipaddress
from http import HTTPStatus
from typing import Annotated
from urllib.parse import urlsplit

import msgspec
from aiohttp import web

from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.serving.web.time_axis import TimeSpan

Second = Annotated[int, msgspec.Meta(ge=0, le=2**33)]


class BadRequestError(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        super().__init__(reason)
        self.status = status


class PageParameters(msgspec.Struct, frozen=True):
    job: str = ""
    cluster: str | None = None
    attempt: int | None = None
    since: Second | None = None
    until: Second | None = None

    def __post_init__(self) -> None:
        if self.since is not None and self.until is not None and self.since >= self.until:
            raise ValueError("`since` must be before `until`")

    @property
    def span(self) -> TimeSpan:
        return TimeSpan(self.since, self.until)


def choices(request: web.Request) -> PageParameters:
    given = {name: value for name, value in {**request.query, **request.match_info}.items() if value}
    try:
        return msgspec.convert(given, PageParameters, strict=False)
    except msgspec.ValidationError as error:
        raise BadRequestError(HTTPStatus.BAD_REQUEST, f"{error}. Times and attempts are whole Unix seconds.") from None


def root(request: web.Request) -> str:
    """The way to the first page, which holds behind any path prefix."""
    return "../" * (request.rel_url.raw_path.count("/") - 1) or "./"


def check_host(request: web.Request, settings: CorrelatorSettings) -> None:
    """A site that points its own name at 127.0.0.1 must not read a private port through its visitor's browser."""
    if settings.security.users:  # A browser sends a login only to the name that it was given for.
        return
    try:
        host = urlsplit(f"//{request.host}").hostname or ""
        if not settings.insecure and host not in ("localhost", urlsplit(settings.alerts.public_url).hostname):
            ipaddress.ip_address(host)
    except ValueError:
        reason = (
            f"The pages are not served as {request.host!r}. Behind a proxy, set `alerts.public_url` to its address."
        )
        raise BadRequestError(HTTPStatus.MISDIRECTED_REQUEST, reason) from None
