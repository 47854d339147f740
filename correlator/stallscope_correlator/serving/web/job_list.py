"""The list of jobs, with the totals of all that match. An array or a sweep is this list with one filter."""

import math
from typing import Literal

import msgspec

from stallscope_collector.clock import DAY, HOUR
from stallscope_correlator.serving.reports.explain import NOT_LOST
from stallscope_correlator.serving.web import queries
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.serving.web.listing import ListFilter, Listing


class JobFilter(ListFilter, frozen=True, kw_only=True):
    name: str | None = None
    """Some of it, in any letter case, with `*` for any text."""
    owner: str | None = None
    team: str | None = None
    array: str | None = None
    node: str | None = None
    cluster: str | None = None
    state: str | None = None
    sort: Literal["lost", "start", "size"] = "lost"


class ListedJob(msgspec.Struct):
    cluster: str | None
    job: str
    attempt: int | None
    shown_as: str | None
    name: str | None
    owner: str | None
    team: str | None
    state: str | None
    gpus: float | None
    start_time: int | None
    gpu_seconds: float
    lost_gpu_seconds: float | None
    """None if none of its time was measured."""
    cause: str | None
    """The state that it lost most to."""


class JobList(Listing, kw_only=True):
    jobs: list[ListedJob]
    gpu_seconds: dict[str, float]
    states: dict[str, int]
    """These two are of all that match: their ledger, and how many are in each of the scheduler's states."""


def load(context: PageContext, wanted: JobFilter) -> JobList:
    views, since = context.views, wanted.start(context.data_time)
    unit_s = DAY if context.data_time - since > 2 * DAY else HOUR  # The ledger's roll-ups are quick to add up.
    since = since // unit_s * unit_s
    given = wanted.parameters | context.viewer.parameters | {"since": since, "not_lost": list(NOT_LOST)}
    queries.run(views, "job_list/matching", **given)
    [totals] = queries.run(views, "job_list/totals")
    states = {each["state"]: each["jobs"] for each in totals["states"] or ()}
    return JobList(
        since=since,
        total=(total := sum(states.values())),
        page=wanted.page,
        pages=math.ceil(total / wanted.limit),
        jobs=msgspec.convert(queries.run(views, "job_list/page", **given), list[ListedJob]),
        gpu_seconds={each["state"]: each["seconds"] for each in totals["ledger"] or ()},
        states=states,
    )
