"""Finds the attempts of a job from its id as a person types it."""

import re

import msgspec

from stallscope_collector.errors import UserError
from stallscope_correlator.common.security.viewer import MAY_SEE, OPERATOR, Viewer
from stallscope_correlator.store.database import Connection

IS_THE_ATTEMPT = "job = $job AND cluster IS NOT DISTINCT FROM $cluster AND attempt IS NOT DISTINCT FROM $attempt"
LATEST_NAMED = 8


class FoundAttempt(msgspec.Struct, frozen=True):
    job: str
    cluster: str | None
    attempt: int | None
    since: int | None
    until: int | None
    """Whole minutes around it where no scheduler knows better. None while it waits."""
    name: str | None
    owner: str | None
    team: str | None
    state: str | None
    shown_as: str | None = None

    @property
    def key(self) -> dict[str, object]:
        """The parameters of `IS_THE_ATTEMPT`."""
        return {"job": self.job, "cluster": self.cluster, "attempt": self.attempt}


class AmbiguousJobError(UserError):
    pass


def plain_id(typed: str) -> str:
    """`1030` for `#1030`, `job 1030`, `JobId=1030` and the step `1030.batch`."""
    found = re.fullmatch(r"(?:job(?:id)?[ =:]*)?#?(\d+(?:[_+]\d+)?)(?:\.\w+\+?)?", typed.strip(), re.IGNORECASE)
    return found[1] if found else typed.strip()


def attempts(
    views: Connection, called: str | None = None, most: int | None = None, viewer: Viewer = OPERATOR
) -> list[FoundAttempt]:
    """The newest first. A job goes by its id, or else by what its scheduler shows or its name without the namespace."""
    if called and (found := _attempts(views, "job = $called", called, most, viewer)):  # The quick case.
        return found
    return _attempts(views, "($called IS NULL OR $called IN (shown_as, split_part(job, '/', 2)))", called, most, viewer)


def _attempts(
    views: Connection, is_meant: str, called: str | None, most: int | None, viewer: Viewer
) -> list[FoundAttempt]:
    rows = views.execute(
        f"""WITH known AS (
            SELECT job, cluster, attempt, start_time, coalesce(end_time, seen_time) AS end_time,
                name, owner, team, state, shown_as
            FROM jobs WHERE {MAY_SEE} AND {is_meant}
            UNION ALL BY NAME
            SELECT job, min(time) AS start_time, max(time) + INTERVAL 1 MINUTE AS end_time
            FROM stored.ledger WHERE $viewer IS NULL AND cluster IS NULL AND job = coalesce($called, job) GROUP BY job
        )
        SELECT * REPLACE (epoch(start_time)::BIGINT AS start_time, epoch(end_time)::BIGINT AS end_time) FROM known
        ORDER BY start_time DESC NULLS LAST, attempt DESC NULLS LAST, job LIMIT $most""",
        {"called": called, "most": most} | viewer.parameters,
    ).fetchall()
    return [FoundAttempt(*row) for row in rows]


def find(
    views: Connection, called: str, cluster: str | None = None, attempt: int | None = None, viewer: Viewer = OPERATOR
) -> list[FoundAttempt]:
    """The attempt that is meant, and then the job's others."""
    found = [each for each in attempts(views, plain_id(called), viewer=viewer) if cluster in (None, each.cluster)]
    if not found:
        known = ", ".join(dict.fromkeys(each.job for each in attempts(views, most=LATEST_NAMED, viewer=viewer)))
        whose = "" if viewer.sees_all else f" among those that {viewer.owner} may see"
        raise UserError(f"no job {called!r}{whose}. " + (f"The latest are: {known}" if known else "None is known yet."))
    if len(clusters := sorted({each.cluster for each in found if each.cluster})) > 1:
        raise AmbiguousJobError(
            f"clusters {' and '.join(clusters)} each have a job {called!r}; choose one with --cluster"
        )
    if attempt not in (None, *(each.attempt for each in found)):
        raise UserError(
            f"job {called!r} has no attempt {attempt}, but {', '.join(str(each.attempt) for each in found)}"
        )
    return sorted(found, key=lambda each: each.attempt != attempt if attempt else each.cluster is None)
