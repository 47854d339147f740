"""Serves each page, and the same data as JSON under `/v1/`."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import TypeVar

from aiohttp import web

from stallscope_collector.errors import UserError
from stallscope_correlator.common.security.access import acting_user
from stallscope_correlator.common.security.viewer import viewer_of
from stallscope_correlator.common.settings import CorrelatorSettings
from stallscope_correlator.serving.reports import freshness
from stallscope_correlator.serving.web import html, loaders, replies, requests
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.serving.web.html import PageFrame
from stallscope_correlator.serving.web.loaders import Answer, PlainText, Redirect
from stallscope_correlator.serving.web.query_pool import PoolBusyError, QueryPool
from stallscope_correlator.serving.web.requests import RequestError
from stallscope_correlator.store.database import Snapshot

Load = Callable[[web.Request, PageContext], Answer]
Result = TypeVar("Result")
WITH_JSON: dict[str, Load] = {
    "/search": loaders.search_results,
    "/jobs": loaders.jobs,
    "/jobs/{job:.*}": loaders.jobs,
    "/incidents": loaders.incidents,
    "/incidents/{id}": loaders.one_incident,
    "/nodes/{name}": loaders.one_part,
    "/parts": loaders.one_part,
}
LOADERS = WITH_JSON | {f"/v1{path}": load for path, load in WITH_JSON.items()}
LOADERS |= {"/": loaders.first_page, "/runbooks/{name}": loaders.runbook}
LOADERS |= {"/v1/overview": loaders.first_page, "/v1/silences": loaders.silences}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Pages:
    settings: CorrelatorSettings
    snapshot: Callable[[], Snapshot]
    now: Callable[[], float]
    pool: QueryPool

    def add_to(self, app: web.Application) -> None:
        app.middlewares.insert(0, replies.readable_errors)
        app.add_routes(web.get(path, partial(self._answer, load)) for path, load in LOADERS.items())

    async def read(self, request: web.Request, work: Callable[[PageContext], Result]) -> Result:
        """Run `work` in the pool of queries."""
        requests.check_host(request, self.settings)
        viewer = viewer_of(acting_user(request))
        try:
            return await self.pool.run(
                lambda views: work(PageContext(views, self.snapshot(), self.settings, int(self.now()), viewer))
            )
        except PoolBusyError:
            raise RequestError(HTTPStatus.SERVICE_UNAVAILABLE, "Too many pages are being made. Try again.") from None
        except TimeoutError:
            raise RequestError(
                HTTPStatus.GATEWAY_TIMEOUT, "This took too long. Try again, or a shorter range."
            ) from None
        except RequestError:
            raise
        except Exception as error:
            log.warning("a page could not be made: %s", error, exc_info=not isinstance(error, UserError))
            reason = "The data could not be read. The correlator's log says why."
            raise RequestError(HTTPStatus.INTERNAL_SERVER_ERROR, reason) from None

    async def _answer(self, load: Load, request: web.Request) -> web.Response:
        may_respond = requests.responder(request) is not None

        def reply(context: PageContext) -> web.Response:
            answer = load(request, context)
            if isinstance(answer, Redirect):
                return replies.redirect(request, answer.path)
            if isinstance(answer, PlainText):
                return replies.text(answer.text, "text/plain")
            stale, sees_all = freshness.warning(context.snapshot.manifest, context.now), context.viewer.sees_all
            if request.query.get("format") == "html" and answer.template in ("job", "incident"):
                frame = PageFrame(None, sees_all, stale=stale, now=context.now)
            elif replies.is_api(request):
                return replies.json(answer.page)
            else:
                typed = request.query.get("q", "")
                frame = PageFrame(
                    requests.root(request), sees_all, may_respond, request.query, typed, stale, context.now
                )
            return replies.text(html.render(answer.template, frame, page=answer.page))

        return await self.read(request, reply)
