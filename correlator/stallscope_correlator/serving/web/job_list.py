"""The list of jobs, with the totals of all that match. An array or a sweep is this list with one filter."""

import math
from collections import defaultdict
from typing import Any, Literal

import msgspec

from stallscope_collector.clock import DAY, HOUR
from stallscope_correlator.serving.reports.explain import NOT_LOST
from stallscope_correlator.serving.web import queries
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.serving.web.listing import ListFilter, ListPage
from stallscope_correlator.store import database

END_MS = 100_000 * DAY * 1000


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


class JobList(ListPage, kw_only=True):
    jobs: list[ListedJob]
    gpu_seconds: dict[str, float]
    states: dict[str, int]
    """These two are of all that match: their ledger, and how many are in each of the scheduler's states."""


def load(context: PageContext, wanted: JobFilter) -> JobList:
    views, since = context.views, wanted.start(context.data_time)
    unit_s = DAY if context.data_time - since > 2 * DAY else HOUR  # The ledger's roll-ups are quick to add up.
    since = since // unit_s * unit_s
    given = wanted.parameters | context.viewer.parameters | {"since": since, "not_lost": list(NOT_LOST)}
    given |= {"lo": since * 1000, "hi": END_MS}
    queries.run(views, "job_list/matching", **given)
    states = views.execute(
        """SELECT coalesce(state, 'unknown'), count(*), min(coalesce(attempt, 0))
        FROM matching GROUP BY 1 ORDER BY 2 DESC, 1"""
    ).fetchall()
    # No ledger is older than its job's submission.
    given["lo"] = max(since, min((first for *_, first in states), default=0) // unit_s * unit_s) * 1000
    return JobList(
        since=since,
        total=(total := sum(jobs for _, jobs, _ in states)),
        page=wanted.page,
        pages=math.ceil(total / wanted.limit),
        jobs=_with_ledgers(context, queries.run(views, "job_list/page", **given), given) if total else [],
        gpu_seconds=_totals(queries.run(views, "job_list/totals", **given)) if total else {},
        states={state: jobs for state, jobs, _ in states},
    )


def _with_ledgers(context: PageContext, jobs: list[dict[str, Any]], given: dict[str, object]) -> list[ListedJob]:
    query = queries.text("job_list/ledgers").format(jobs=", ".join(database.text(each["job"]) for each in jobs) or "''")
    ledgers: dict[object, dict[str, float]] = defaultdict(dict)
    for row in queries.rows(context.views, query, **given):
        ledgers[row["cluster"], row["job"], row["attempt"]][row["state"]] = row["seconds"]

    def listed(job: dict[str, Any]) -> ListedJob:
        ledger = ledgers[job["cluster"], job["job"], job["attempt"]]
        lost = {state: seconds for state, seconds in ledger.items() if state not in NOT_LOST}
        lost_seconds = sum(lost.values()) if ledger.keys() - {"unmeasured"} else None
        cause = max(lost, key=lost.__getitem__, default=None)
        return ListedJob(**job, gpu_seconds=sum(ledger.values()), lost_gpu_seconds=lost_seconds, cause=cause)

    return [listed(job) for job in jobs]


def _totals(rows: list[dict[str, Any]]) -> dict[str, float]:
    """What was granted and not booked is unmeasured."""
    seconds = {row["state"]: row["seconds"] for row in rows}
    unbooked = seconds.pop("granted", 0) - sum(row["scheduled"] for row in rows if row["state"] != "granted")
    seconds["unmeasured"] = seconds.get("unmeasured", 0) + max(0, round(unbooked, 3))
    return {state: each for state, each in sorted(seconds.items(), key=lambda item: -item[1]) if each}
