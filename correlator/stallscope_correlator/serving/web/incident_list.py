"""The list of incidents. `stallscope incidents` prints the same."""

import math
from typing import Literal

from stallscope_correlator.common.records.incidents import Incident, Owner, Severity
from stallscope_correlator.incidents import responses
from stallscope_correlator.incidents.alerts import details
from stallscope_correlator.incidents.redaction import without_other_jobs
from stallscope_correlator.serving.reports import freshness
from stallscope_correlator.serving.web import queries
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.serving.web.listing import ListFilter, ListPage


class IncidentFilter(ListFilter, frozen=True, kw_only=True):
    state: Literal["open", "ended"] | None = None
    severity: Severity | None = None
    owner: Owner | None = None
    cause: str | None = None
    node: str | None = None
    part: str | None = None
    sort: Literal["lost", "start"] = "lost"


class IncidentList(ListPage, kw_only=True):
    incidents: list[Incident]
    lost_gpu_seconds: float
    """Of all that match."""
    costs: dict[str, float]
    currency: str
    acknowledged: dict[str, str]
    newest_time: int | None
    stale: str | None
    """How old the results are, if they are not current."""


def load(context: PageContext, wanted: IncidentFilter) -> IncidentList:
    snapshot, viewer, since = context.snapshot, context.viewer, wanted.start(context.data_time)
    rows = queries.run(context.views, "incident_list", **wanted.parameters | viewer.parameters | {"since": since})
    total, lost_gpu_seconds = rows[0]["total"], rows[0]["total_lost"]
    found = [Incident(**{name: row[name] for name in Incident.__struct_fields__}) for row in rows if row["id"]]
    return IncidentList(
        since=since,
        total=total,
        page=wanted.page,
        pages=math.ceil(total / wanted.limit),
        incidents=found if viewer.sees_all else [*map(without_other_jobs, found)],
        lost_gpu_seconds=lost_gpu_seconds,
        costs=details.costs(snapshot, found, context.settings) if viewer.sees_all else {},
        currency=context.settings.reports.currency,
        acknowledged=responses.acknowledged(snapshot, found) if viewer.sees_all else {},
        newest_time=snapshot.manifest.newest or None,
        stale=freshness.warning(snapshot.manifest, context.now),
    )
