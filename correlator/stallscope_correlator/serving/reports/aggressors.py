"""Finds whose job it was that caused a stall with its load."""

from collections.abc import Sequence

from stallscope_correlator.incidents.alerts.facts import NamedJob
from stallscope_correlator.serving.reports.results import StallRow
from stallscope_correlator.store.database import Connection, as_dicts

_AS_THEY_RAN = """
    SELECT cluster, job, attempt, shown_as, name, owner, team FROM jobs
    WHERE cluster = $cluster AND list_contains($jobs, job) AND start_time <= to_timestamp($until)
    QUALIFY row_number() OVER (PARTITION BY job ORDER BY attempt DESC) = 1"""


def load(views: Connection, stalls: Sequence[StallRow]) -> dict[str, NamedJob]:
    """By `aggressor`, for the stalls of one attempt. Remove other jobs from those first, for the owner of a job."""
    if not (caused := [each for each in stalls if each.aggressor]):
        return {}
    about = {"jobs": [each.aggressor for each in caused], "until": max(each.end for each in caused)}
    rows = as_dicts(views.execute(_AS_THEY_RAN, about | {"cluster": caused[0].cluster}))
    return {row["job"]: NamedJob(**row) for row in rows}


def named(aggressor: str, job: NamedJob | None) -> str:
    if not job:
        return f"job {aggressor}"
    facts = [job.name and f' "{job.name[:60]}"', job.owner and f", of {job.owner}", job.team and f" in team {job.team}"]
    return f"job {job.shown_as or job.job}" + "".join(filter(None, facts))
