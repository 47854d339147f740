"""The page of one attempt of a job: its verdict, where its time went, and its plots."""

from collections.abc import Sequence

import msgspec

from stallscope_correlator.common.records.clusters import SIMULATED
from stallscope_correlator.common.records.responses import Silence
from stallscope_correlator.incidents import responses
from stallscope_correlator.incidents.alerts.facts import NamedJob
from stallscope_correlator.incidents.redaction import without_other_jobs
from stallscope_correlator.serving.reports import aggressors, efficiency, job_failure, overload, suggestions
from stallscope_correlator.serving.reports.attempts import FoundAttempt
from stallscope_correlator.serving.reports.efficiency import Efficiency
from stallscope_correlator.serving.reports.job_failure import JobFailure
from stallscope_correlator.serving.reports.results import StallRow
from stallscope_correlator.serving.reports.suggestions import Suggestion
from stallscope_correlator.serving.web import layers, queries, verdict
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.serving.web.layers import Layers, PlottedCulprit, StallSpan
from stallscope_correlator.serving.web.time_axis import TimeSpan
from stallscope_correlator.store.manifest import FOREVER

MOST_LISTED = 50


class RelatedIncident(msgspec.Struct):
    id: str
    cause: str
    summary: str
    start_time: int


class JobPage(msgspec.Struct, kw_only=True):
    job: FoundAttempt
    other_attempts: list[FoundAttempt]
    simulated: bool
    verdict: list[str]
    reply: str
    failure: JobFailure | None = None
    nodes: list[str] = []
    gpu_seconds: dict[str, float] = {}
    efficiency: Efficiency | None = None
    stalls: list[StallRow] = []
    """The costliest first. Like the plots, they follow the range that was asked for."""
    stalls_left_out: int = 0
    aggressors: dict[str, NamedJob] = {}
    """By the `aggressor` of its stalls."""
    incidents: list[RelatedIncident] = []
    silence: Silence | None = None
    suggestions: list[Suggestion] = []
    layers: Layers | None = None
    """None for a job that has not started."""


def load(context: PageContext, attempt: FoundAttempt, others: Sequence[FoundAttempt], span: TimeSpan) -> JobPage:
    views = context.views
    page = JobPage(
        job=attempt,
        other_attempts=list(others[:MOST_LISTED]),
        simulated=attempt.cluster == SIMULATED,
        verdict=verdict.sentences({}, []),
        reply=verdict.reply(attempt, verdict.sentences({}, []), [], []),
    )
    if attempt.since is None:
        return page
    life = attempt.since, attempt.until or attempt.since
    usage = queries.run(views, "job_usage", **attempt.key, since=life[0], until=life[1])
    page.gpu_seconds = {row["state"]: row["seconds"] for row in usage}
    page.nodes = sorted({node for row in usage for node in row["nodes"] or ()})
    page.failure, page.efficiency = job_failure.load(views, attempt), efficiency.load(views, attempt)
    page.stalls, page.stalls_left_out = _stalls(context, attempt, 0, FOREVER)
    page.verdict = verdict.sentences(page.gpu_seconds, page.stalls, page.failure)
    page.verdict += overload.sentences(views, attempt, page.nodes)
    chronic = {row["state"]: row["chronic"] or 0 for row in usage}
    page.suggestions = suggestions.suggest(page.gpu_seconds, chronic, page.stalls)
    page.reply = verdict.reply(attempt, page.verdict, page.stalls, page.suggestions)
    related = queries.run(views, "job_incidents", **attempt.key, since=life[0], most=MOST_LISTED)
    page.incidents = msgspec.convert(related, list[RelatedIncident])
    if context.viewer.sees_all:
        page.silence = responses.silence_of(context.snapshot, context.now, "job", attempt.job, attempt.cluster)

    since, until = span.or_else(*life)
    if span != TimeSpan():
        page.stalls, page.stalls_left_out = _stalls(context, attempt, since, until)
    page.aggressors = aggressors.load(views, page.stalls)
    shades = [StallSpan(each.cause, each.start, each.end) for each in page.stalls]
    key = attempt.cluster, attempt.job, attempt.attempt
    page.layers = layers.load(views, context.snapshot, [key], blame(page), shades, (since, until))
    return page


def blame(page: JobPage) -> PlottedCulprit:
    """That of the costliest stall that names a part, or sets some of the job's nodes apart."""
    specific = (
        each for each in page.stalls if each.part_kind not in (None, "node") or 0 < len(each.culprits) < len(page.nodes)
    )
    return next((PlottedCulprit(each.part_kind, each.part, each.culprits) for each in specific), PlottedCulprit())


def _stalls(context: PageContext, attempt: FoundAttempt, since: int, until: int) -> tuple[list[StallRow], int]:
    rows = queries.run(context.views, "job_stalls", **attempt.key, since=since, until=until, most=MOST_LISTED)
    stalls = [
        each if context.viewer.sees_all else without_other_jobs(each) for each in msgspec.convert(rows, list[StallRow])
    ]
    return stalls, rows[0]["in_all"] - len(rows) if rows else 0
