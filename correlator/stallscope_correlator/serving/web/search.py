"""The search box: finds jobs, arrays, names, users, teams, nodes, GPUs, other parts and incidents."""

import re
from collections.abc import Iterator

import msgspec

from stallscope_correlator.incidents.alerts import details
from stallscope_correlator.incidents.alerts.wording import count
from stallscope_correlator.serving.reports.attempts import attempts, plain_id
from stallscope_correlator.serving.web import paths, queries
from stallscope_correlator.serving.web.context import PageContext
from stallscope_correlator.serving.web.listing import days_back_to

MOST_OF_A_KIND = 20
LONGEST_QUERY = 300
INCIDENT_ID = re.compile(r"\b\d{6}-[0-9a-f]{6}\b", re.IGNORECASE)


class Match(msgspec.Struct, frozen=True):
    kind: str
    """`job`, `array`, `name`, `owner`, `team`, `incident`, or a kind of part."""
    name: str
    about: str
    path: str
    """Of its page, from the first page."""
    is_exact: bool = True


class SearchResults(msgspec.Struct):
    query: str
    matches: list[Match]
    """The exact ones, or else those that hold the query."""

    @property
    def only(self) -> Match | None:
        return self.matches[0] if len(self.matches) == 1 and self.matches[0].is_exact else None


def load(context: PageContext, query: str) -> SearchResults:
    if not (typed := query.strip().strip("\"'`")[:LONGEST_QUERY]):
        return SearchResults("", [])
    groups = list(_job_groups(context, typed))
    # The id of an array is also that of one of its tasks.
    jobs = [] if any(each.kind == "array" for each in groups) else _jobs(context, typed)
    found = [*_incidents(context, typed), *jobs, *groups, *(parts(context, typed) if context.viewer.sees_all else ())]
    return SearchResults(typed, [each for each in found if each.is_exact] or found)


def parts(context: PageContext, typed: str) -> list[Match]:
    given = {"typed": typed.strip().lower(), "newest": context.snapshot.manifest.newest, "most": MOST_OF_A_KIND}
    return [
        Match(
            row["kind"],
            row["name"],
            f"on {row['node']}" if row["node"] else "",
            paths.part(row["kind"], row["name"]),
            row["is_exact"],
        )
        for row in queries.run(context.views, "find_parts", **given)
    ]


def _incidents(context: PageContext, typed: str) -> Iterator[Match]:
    name = INCIDENT_ID.search(typed)
    if name and (found := details.load(context.snapshot, name[0], context.settings, context.viewer)):
        yield Match("incident", found.incident.id, found.incident.summary, paths.incident(found.incident.id))


def _jobs(context: PageContext, typed: str) -> list[Match]:
    found = attempts(context.views, plain_id(typed), viewer=context.viewer)
    recorded = [each for each in found if each.cluster] or found
    latest = {(each.cluster, each.job): each for each in reversed(recorded)}
    return [
        Match(
            "job",
            each.shown_as or each.job,
            ", ".join(filter(None, [each.name, each.owner, each.cluster and f"cluster {each.cluster}"])),
            paths.job(each.job, cluster=each.cluster),
        )
        for each in list(latest.values())[:MOST_OF_A_KIND]
    ]


def _job_groups(context: PageContext, typed: str) -> Iterator[Match]:
    if array := re.fullmatch(r"#?(\d+)_(\*|\[.*\])?", typed):  # As `squeue` shows the tasks that wait.
        typed = array[1]
    elif "*" in typed:
        yield Match("name", typed, "", paths.with_query("jobs", name=typed))
        return
    given = {"typed": plain_id(typed).lower(), "most": MOST_OF_A_KIND} | context.viewer.parameters
    for row in queries.run(context.views, "find_job_groups", **given):
        path = paths.with_query(
            "jobs", **{row["kind"]: row["name"]}, days=days_back_to(row["latest"], context.data_time)
        )
        yield Match(row["kind"], row["name"], count(row["jobs"], "job"), path, row["is_exact"])
