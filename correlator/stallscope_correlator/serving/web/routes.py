"""Each page, and the same data as JSON under `/v1/`."""

import logging
from collections.abc import Callable
from functools import partial
from http import HTTPStatus
from typing import Any

import msgspec
from aiohttp import web

from stallscope_collector.errors import UserError
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.incidents.alerts import runbooks
from stallscope_correlator.serving.reports.attempts import find
from stallscope_correlator.serving.web import html, incident, job, overview, requests
from stallscope_correlator.serving.web.query_pool import PoolBusyError, QueryPool
from stallscope_correlator.serving.web.requests import BadRequestError
from stallscope_correlator.store.database import Connection, Snapshot

HEADERS = {
    "Content-Security-Policy": f"{html.POLICY}; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-store",
}

Load = Callable[[web.Request, Connection], Any]
Render = Callable[[Any, str], str]

log = logging.getLogger(__name__)


class Pages:
    def __init__(
        self,
        settings: CorrelatorSettings,
        snapshot: Callable[[], Snapshot],
        now: Callable[[], float],
        readers: QueryPool,
    ) -> None:
        self._settings = settings
        self._snapshot = snapshot
        self._now = now
        self._readers = readers

    def routes(self) -> list[web.RouteDef]:
        """A path with no way to render it is JSON."""
        paths: dict[str, tuple[Load, Render | None]] = {
            "/": (self._overview, html.overview),
            "/incidents/{id}": (self._incident, html.incident),
            "/jobs": (_job, html.job),
            "/jobs/{job:.*}": (_job, html.job),
            "/runbooks/{name}": (_runbook, html.runbook),
            "/v1/overview": (self._overview, None),
            "/v1/incidents/{id}": (self._incident, None),
            "/v1/jobs": (_job, None),
            "/v1/jobs/{job:.*}": (_job, None),
        }
        return [web.get(path, partial(self._answer, *ways)) for path, ways in paths.items()]

    async def _answer(self, load: Load, render: Render | None, request: web.Request) -> web.Response:
        root = requests.root(request)

        def body(views: Connection) -> bytes:
            page = load(request, views)
            return render(page, root).encode() if render else msgspec.json.encode(page)

        try:
            requests.check_host(request, self._settings)
            status, content = HTTPStatus.OK, await self._read(body)
        except BadRequestError as refused:
            status, reason = refused.status, str(refused)
            content = html.refusal(status.phrase, reason, root).encode() if render else _error(reason)
        kind = "text/html" if render else "application/json"
        return web.Response(status=status, body=content, content_type=kind, charset="utf-8", headers=HEADERS)

    async def _read(self, body: Callable[[Connection], bytes]) -> bytes:
        try:
            return await self._readers.run(body)
        except PoolBusyError:
            raise BadRequestError(HTTPStatus.SERVICE_UNAVAILABLE, "Too many pages are being made. Try again.") from None
        except TimeoutError:
            reason = "This took too long. Try again, or ask for a shorter range with `since` and `until`."
            raise BadRequestError(HTTPStatus.GATEWAY_TIMEOUT, reason) from None
        except UserError as error:
            log.warning("a page could not be made: %s", error)
            reason = "The data could not be read. The correlator's log says why."
            raise BadRequestError(HTTPStatus.INTERNAL_SERVER_ERROR, reason) from None

    def _overview(self, _: web.Request, views: Connection) -> overview.Overview:
        return overview.load(views, self._snapshot(), self._settings.hosts, int(self._now()))

    def _incident(self, request: web.Request, views: Connection) -> incident.IncidentPage:
        name = request.match_info["id"]
        if page := incident.load(views, self._snapshot(), self._settings, name, requests.choices(request).span):
            return page
        raise BadRequestError(HTTPStatus.NOT_FOUND, f"There is no incident {name!r}.")


def _job(request: web.Request, views: Connection) -> job.JobPage:
    chosen = requests.choices(request)
    try:
        meant, *others = find(views, chosen.job.strip(), chosen.cluster, chosen.attempt)
    except UserError as error:
        raise BadRequestError(
            HTTPStatus.NOT_FOUND, str(error).replace("--cluster", "`cluster=` in the address")
        ) from None
    return job.load(views, meant, others, chosen.span)


def _runbook(request: web.Request, _: Connection) -> str:
    name = request.match_info["name"].removesuffix(".md")  # They link to each other as files.
    if markdown := runbooks.text(name):
        return markdown
    raise BadRequestError(HTTPStatus.NOT_FOUND, f"There is no runbook {name!r}.")


def _error(reason: str) -> bytes:
    return msgspec.json.encode({"error": reason})
