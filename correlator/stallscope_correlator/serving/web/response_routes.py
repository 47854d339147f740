"""Takes on-call's notes, acknowledgements, feedback and silences, from the pages' forms and from the API."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import partial
from http import HTTPStatus
from typing import TypeVar

import msgspec
from aiohttp import web

from stallscope_collector.errors import UserError
from stallscope_correlator.common.records.responses import IncidentNote, Silence
from stallscope_correlator.common.security.audit import AuditLog
from stallscope_correlator.incidents import responses
from stallscope_correlator.incidents.alerts import details
from stallscope_correlator.incidents.responses import NoteRequest
from stallscope_correlator.serving.web import paths, replies, requests, silencing
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.serving.web.requests import Parameters, RequestError
from stallscope_correlator.serving.web.routes import Pages
from stallscope_correlator.serving.web.silencing import SilenceRequest
from stallscope_correlator.store import records
from stallscope_correlator.store.writer import Change

LARGEST_BODY = 64 * 1024
Stored = TypeVar("Stored", IncidentNote, Silence)


@dataclass(frozen=True)
class ResponseRoutes:
    pages: Pages
    change: Callable[[Callable[[Change], object]], Awaitable[object]]
    audit: AuditLog

    def add_to(self, app: web.Application) -> None:
        for prefix in ("", "/v1"):
            app.router.add_post(f"{prefix}/incidents/{{id}}/notes", self._note)
            app.router.add_post(f"{prefix}/silences", self._silence)

    async def _note(self, request: web.Request) -> web.Response:
        who, name = self._responder(request), request.match_info["id"].lower()
        asked = await _body(request, NoteRequest)

        def make(context: PageContext) -> list[IncidentNote]:
            if not details.stored(context.snapshot, [name]):
                raise RequestError(HTTPStatus.NOT_FOUND, f"There is no incident {name!r}.", name)
            return [responses.note(name, asked, who, context.now)]

        note = await self._store(request, who, make)
        return (
            replies.json(note)
            if replies.is_api(request)
            else replies.redirect(request, f"{paths.incident(name)}#notes")
        )

    async def _silence(self, request: web.Request) -> web.Response:
        who = self._responder(request)
        asked = await _body(request, SilenceRequest)
        made = await self._store(request, who, lambda context: silencing.records_for(context, asked, who))
        if replies.is_api(request):
            return replies.json(made)
        return replies.redirect(request, paths.of(made.kind, made.name, made.cluster))

    def _responder(self, request: web.Request) -> str:
        try:
            requests.check_same_origin(request, self.pages.settings)
            if who := requests.responder(request):
                return who
            reason = (
                "Without credentials, only the correlator's own account and root may do this, and not through a proxy."
            )
            raise RequestError(HTTPStatus.FORBIDDEN, reason)
        except RequestError as refused:
            self.audit.refusal(requests.responder(request), request.remote, str(refused))
            raise

    async def _store(self, request: web.Request, who: str, make: Callable[[PageContext], Sequence[Stored]]) -> Stored:
        def checked(context: PageContext) -> Sequence[Stored]:
            try:
                return make(context)
            except UserError as error:
                raise RequestError(HTTPStatus.BAD_REQUEST, str(error)) from None

        made = await self.pages.read(request, checked)
        await self.change(partial(records.put, kind=type(made[-1]), records=made))
        self.audit.action(responses.described(made[-1], int(self.pages.now())), who, request.remote)
        return made[-1]


async def _body(request: web.Request, kind: type[Parameters]) -> Parameters:
    """JSON for the API, and otherwise a form, whose buttons may add fields in the query."""
    if (request.content_length or LARGEST_BODY + 1) > LARGEST_BODY:
        raise RequestError(
            HTTPStatus.BAD_REQUEST, f"The request needs a body with a length of up to {LARGEST_BODY} bytes."
        )
    try:
        if replies.is_api(request):
            return requests.converted(msgspec.json.decode(await request.read(), type=dict[str, object]), kind)
        return requests.converted({**request.query, **await request.post()}, kind)
    except (msgspec.DecodeError, ValueError, LookupError) as error:
        raise RequestError(HTTPStatus.BAD_REQUEST, f"The body cannot be read: {error}") from None
