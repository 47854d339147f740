"""Reads a request's parameters, and checks that it may be answered."""

import ipaddress
from collections.abc import Mapping
from http import HTTPStatus
from typing import Annotated, Literal, TypeVar
from urllib.parse import urlsplit

import msgspec
from aiohttp import web

from stallscope_correlator.common.security.access import acting_user
from stallscope_correlator.common.security.local_accounts import LocalAccounts, account_name, peer_uid
from stallscope_correlator.common.security.user import RESPONDING
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.serving.web.listing import Second
from stallscope_correlator.serving.web.time_axis import TimeSpan

Parameters = TypeVar("Parameters", bound=msgspec.Struct)
FORWARDING_HEADERS = "Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Real-IP"


class RequestError(Exception):
    def __init__(self, status: HTTPStatus, reason: str, search_for: str = "") -> None:
        """The error's page offers to search for `search_for`."""
        super().__init__(reason)
        self.status = status
        self.search_for = search_for


class PageParameters(msgspec.Struct, frozen=True):
    job: str = ""
    cluster: str | None = None
    attempt: Annotated[int, msgspec.Meta(ge=0, le=2**62)] | None = None
    kind: str = "node"
    name: str = ""
    since: Second | None = None
    until: Second | None = None
    format: Literal["text", "colour", "html"] | None = None
    width: Annotated[int, msgspec.Meta(ge=20, le=1000)] = 120

    def __post_init__(self) -> None:
        if self.since is not None and self.until is not None and self.since >= self.until:
            raise ValueError("`since` must be before `until`")

    @property
    def span(self) -> TimeSpan:
        return TimeSpan(self.since, self.until)


def parameters(request: web.Request, kind: type[Parameters]) -> Parameters:
    return converted({**request.query, **request.match_info}, kind)


def converted(given: Mapping[str, object], kind: type[Parameters]) -> Parameters:
    """A form sends its empty fields too, which count as not given."""
    stripped = {name: value.strip() if isinstance(value, str) else value for name, value in given.items()}
    try:
        return msgspec.convert({name: value for name, value in stripped.items() if value != ""}, kind, strict=False)
    except msgspec.ValidationError as error:
        hint = " Times are whole Unix seconds." if any(name in str(error) for name in ("since", "until")) else ""
        raise RequestError(HTTPStatus.BAD_REQUEST, f"A parameter is wrong: {error}.{hint}") from None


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
        raise RequestError(HTTPStatus.MISDIRECTED_REQUEST, reason) from None


def responder(request: web.Request) -> str | None:
    """Who it is from, if they may respond to incidents.

    Without credentials, only the correlator's own account and root may, and not through a proxy.
    """
    if user := acting_user(request):
        return user.name if user.role in RESPONDING else None
    if any(name in request.headers for name in FORWARDING_HEADERS) or LocalAccounts().why_refused(request):
        return None
    return account_name(peer_uid(request) or 0)


def check_same_origin(request: web.Request, settings: CorrelatorSettings) -> None:
    """A browser sends its login with another site's form too, but says where the form was."""
    if site := request.headers.get("Sec-Fetch-Site"):
        is_own = site == "same-origin"
    else:
        own = request.host, urlsplit(settings.alerts.public_url).netloc or request.host
        is_own = request.headers.get("Origin", f"//{request.host}").partition("//")[2] in own
    if not is_own:
        raise RequestError(HTTPStatus.FORBIDDEN, "This form was sent from another site, so nothing was changed.")
