"""One attempt of a job: the verdict, where its time went, and its layers."""

from collections.abc import Sequence

import msgspec

from stallscope_correlator.common.records.clusters import SIMULATED
from stallscope_correlator.serving.reports.attempts import FoundAttempt
from stallscope_correlator.serving.reports.results import Stall
from stallscope_correlator.serving.web import layers, queries, verdict
from stallscope_correlator.serving.web.layers import Layers, PlottedCulprit, StallSpan
from stallscope_correlator.serving.web.time_axis import TimeSpan
from stallscope_correlator.store.database import Connection

MOST_LISTED = 50


class Related(msgspec.Struct):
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
    nodes: list[str] = []
    gpu_seconds: dict[str, float] = {}
    stalls: list[Stall] = []
    """The costliest first. Like the plots, they follow the range that was asked for."""
    stalls_left_out: int = 0
    incidents: list[Related] = []
    layers: Layers | None = None
    """None for a job that has not started."""


def load(views: Connection, attempt: FoundAttempt, others: Sequence[FoundAttempt], span: TimeSpan) -> JobPage:
    page = JobPage(
        job=attempt,
        other_attempts=list(others[:MOST_LISTED]),
        simulated=attempt.cluster == SIMULATED,
        verdict=verdict.sentences({}, []),
        reply=verdict.reply(attempt, {}, []),
    )
    if attempt.since is None:
        return page
    life = attempt.since, attempt.until or attempt.since
    usage = queries.rows(views, queries.text("job_usage"), **attempt.key, since=life[0], until=life[1])
    page.gpu_seconds = {row["state"]: row["seconds"] for row in usage}
    page.nodes = sorted({node for row in usage for node in row["nodes"] or ()})
    page.stalls, page.stalls_left_out = _stalls(views, attempt, 0, 2**37)
    page.verdict = verdict.sentences(page.gpu_seconds, page.stalls)
    page.reply = verdict.reply(attempt, page.gpu_seconds, page.stalls)
    related = queries.rows(views, queries.text("job_incidents"), **attempt.key, most=MOST_LISTED)
    page.incidents = msgspec.convert(related, list[Related])

    since, until = span.or_else(*life)
    if span != TimeSpan():
        page.stalls, page.stalls_left_out = _stalls(views, attempt, since, until)
    shades = [StallSpan(each.cause, each.start, each.end) for each in page.stalls]
    key = attempt.cluster, attempt.job, attempt.attempt
    page.layers = layers.load(views, [key], blame(page), shades, since, until)
    return page


def blame(page: JobPage) -> PlottedCulprit:
    """That of the costliest stall that names a part, or sets some of the job's nodes apart."""
    telling = (
        each for each in page.stalls if each.part_kind not in (None, "node") or 0 < len(each.culprits) < len(page.nodes)
    )
    return next((PlottedCulprit(each.part_kind, each.part, each.culprits) for each in telling), PlottedCulprit())


def _stalls(views: Connection, attempt: FoundAttempt, since: int, until: int) -> tuple[list[Stall], int]:
    rows = queries.rows(views, queries.text("job_stalls"), **attempt.key, since=since, until=until, most=MOST_LISTED)
    return msgspec.convert(rows, list[Stall]), rows[0]["in_all"] - len(rows) if rows else 0
