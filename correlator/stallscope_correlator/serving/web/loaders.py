"""One function for each page: it reads the request's parameters, and loads what the page shows."""

import io
from http import HTTPStatus
from typing import NamedTuple

from aiohttp import web
from rich.console import Console

from stallscope_collector.errors import UserError
from stallscope_correlator.incidents import responses
from stallscope_correlator.incidents.alerts import runbooks
from stallscope_correlator.serving.reports import freshness
from stallscope_correlator.serving.reports.attempts import AmbiguousJobError, find
from stallscope_correlator.serving.reports.explain import explain
from stallscope_correlator.serving.web import incident, incident_list, job, job_list, overview, part, paths, search
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.serving.web.requests import PageParameters, RequestError, parameters


class Loaded(NamedTuple):
    template: str
    page: object


class Redirect(NamedTuple):
    path: str


class PlainText(NamedTuple):
    text: str


Answer = Loaded | Redirect | PlainText


def first_page(_: web.Request, context: PageContext) -> Answer:
    return Loaded("overview", overview.load(context)) if context.viewer.sees_all else Redirect("jobs")


def search_results(request: web.Request, context: PageContext) -> Answer:
    found = search.load(context, request.query.get("q", ""))
    return Redirect(found.only.path) if found.only and request.path == "/search" else Loaded("search", found)


def jobs(request: web.Request, context: PageContext) -> Answer:
    chosen = parameters(request, PageParameters)
    if not chosen.job:
        return Loaded("jobs", job_list.load(context, parameters(request, job_list.JobFilter)))
    try:
        meant, *others = find(context.views, chosen.job, chosen.cluster, chosen.attempt, context.viewer)
    except UserError as error:
        if isinstance(error, AmbiguousJobError) and request.path.startswith("/jobs") and not chosen.format:
            return Redirect(paths.with_query("search", q=chosen.job))
        reason = str(error) if chosen.format else str(error).replace("--cluster", "`cluster=` in the address")
        raise RequestError(HTTPStatus.NOT_FOUND, reason, chosen.job) from None
    if chosen.format not in ("text", "colour"):
        return Loaded("job", job.load(context, meant, others, chosen.span))
    file, in_colour = io.StringIO(), chosen.format == "colour"
    console = Console(file=file, width=chosen.width, color_system="truecolor" if in_colour else None, no_color=False)
    if stale := freshness.warning(context.snapshot.manifest, context.now):
        console.print(stale, style="yellow", highlight=False)
    console.print(explain(context.views, meant, chosen.width, others, context.viewer))
    return PlainText(file.getvalue())


def incidents(request: web.Request, context: PageContext) -> Answer:
    return Loaded("incidents", incident_list.load(context, parameters(request, incident_list.IncidentFilter)))


def one_incident(request: web.Request, context: PageContext) -> Answer:
    name = request.match_info["id"]
    if page := incident.load(context, name, parameters(request, PageParameters).span):
        return Loaded("incident", page)
    whose = "" if context.viewer.sees_all else " that hit your jobs"
    raise RequestError(HTTPStatus.NOT_FOUND, f"There is no incident {name!r}{whose}.", name)


def one_part(request: web.Request, context: PageContext) -> Answer:
    chosen = parameters(request, PageParameters)
    if chosen.name and (page := part.load(context, chosen.kind, chosen.name, chosen.span)):
        return Loaded("part", page)
    raise RequestError(HTTPStatus.NOT_FOUND, f"No {chosen.kind} {chosen.name!r} is known.", chosen.name)


def silences(request: web.Request, context: PageContext) -> Answer:
    return Loaded("", responses.silences(context.snapshot, context.now))


def runbook(request: web.Request, _: PageContext) -> Answer:
    name = request.match_info["name"].removesuffix(".md")  # They link to each other as files.
    if markdown := runbooks.text(name):
        return Loaded("runbook", markdown)
    raise RequestError(HTTPStatus.NOT_FOUND, f"There is no runbook {name!r}.")
