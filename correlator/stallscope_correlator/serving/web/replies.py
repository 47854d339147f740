"""Builds HTTP replies. An error is a page with ways onward for a browser, and JSON for a program."""

from contextlib import suppress
from http import HTTPStatus

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from stallscope_collector import wire
from stallscope_correlator.common.security.access import acting_user
from stallscope_correlator.common.security.viewer import viewer_of
from stallscope_correlator.serving.web import html, requests
from stallscope_correlator.serving.web.html import PageFrame
from stallscope_correlator.serving.web.requests import RequestError

HEADERS = {
    "Content-Security-Policy": f"{html.POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    # With `no-referrer`, a browser would hide the origin of the pages' own forms.
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}
NO_ROUTE = {404: "There is nothing at this address.", 405: "This address does not take that method."}


def is_api(request: web.Request) -> bool:
    return request.path.startswith("/v1/")


def text(content: str, kind: str = "text/html", status: int = HTTPStatus.OK) -> web.Response:
    return web.Response(status=status, text=content, content_type=kind, charset="utf-8", headers=HEADERS)


def json(value: object, status: int = HTTPStatus.OK) -> web.Response:
    return text(msgspec.json.encode(value).decode(), "application/json", status)


def redirect(request: web.Request, path: str) -> web.Response:
    return web.Response(status=HTTPStatus.SEE_OTHER, headers=HEADERS | {"Location": requests.root(request) + path})


def error(request: web.Request, status: int, reason: str, search_for: str = "") -> web.Response:
    if is_api(request):
        return json({"error": reason}, status)
    frame = PageFrame(requests.root(request), viewer_of(acting_user(request)).sees_all, typed=search_for)
    return text(html.render("error", frame, title=HTTPStatus(status).phrase, reason=reason), status=status)


@web.middleware
async def readable_errors(request: web.Request, handler: Handler) -> web.StreamResponse:
    """It must come before the middleware that checks logins, so that it sees their refusals."""
    try:
        reply = await handler(request)
    except RequestError as refused:
        return error(request, refused.status, str(refused), refused.search_for)
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed) as unrouted:
        page = error(request, unrouted.status, NO_ROUTE[unrouted.status], request.path.rpartition("/")[2][:80])
        page.headers.update({name: value for name, value in unrouted.headers.items() if name == "Allow"})
        return page
    is_refusal = reply.status in (401, 403) and reply.content_type == "application/json"
    if (
        is_refusal
        and isinstance(reply, web.Response)
        and not is_api(request)
        and "html" in request.headers.get("Accept", "")
    ):
        with suppress(msgspec.DecodeError):
            page = error(request, reply.status, msgspec.json.decode(reply.text or "", type=wire.Refusal).error)
            reply.headers.update(page.headers)
            reply.body = page.body
    return reply
