"""Evidence that a stall is over. That it has closed is none, because it also closes when its telemetry stops."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from stallscope_correlator.incidents.queries import SqlReader
from stallscope_correlator.incidents.symptom import LONGEST_LAG_S, Recovery, Symptom
from stallscope_correlator.store.manifest import FOREVER

AWAITED = pl.Schema(
    {"cluster": pl.String(), "job": pl.String(), "attempt": pl.Int64(), "cause": pl.String(), "ended": pl.Int64()}
)


def reliefs(
    reader: SqlReader,
    stalls: Sequence[Symptom],
    heard: Mapping[str, int],
    dark: Collection[str],
    recovery_s: int,
    until: int,
) -> dict[tuple[str, int], Recovery]:
    """By short name, `heard` has the time of each node's newest row, and `dark` those that were silent of late."""
    if not (awaited := [each for each in stalls if not each.relief and each.end + recovery_s <= until]):
        return {}
    rows = [(each.cluster, each.subject, each.attempt, each.cause, each.end) for each in awaited]
    frame = pl.DataFrame(rows, AWAITED, orient="row").with_row_index("number")

    def in_sight(hosts: Iterable[str], time: int) -> bool:
        return all(host not in dark and heard.get(host, 0) >= time for host in hosts)

    def relief(stall: Symptom, after: Mapping[str, Any]) -> Recovery | None:
        due = stall.end + recovery_s
        if after["healthy"] and (stall.is_shared or in_sight(stall.culprits, due)):
            return Recovery(after["healthy"], "recovered")
        if after["job_end"]:
            return Recovery(max(due, after["job_end"]), "jobs_ended")
        # With no scheduler to ask, a job has ended when its nodes go on reporting without it.
        vanished = stall.cluster is None and not after["seen"] and due + LONGEST_LAG_S <= until
        return Recovery(due, "jobs_ended") if vanished and in_sight(stall.hosts, due + LONGEST_LAG_S) else None

    answers = reader.rows("aftermath", awaited=frame, recovery_s=recovery_s, until=until)
    found = [(awaited[row["number"]], row) for row in answers]
    relieved = {(stall.subject, stall.end): over for stall, row in found if (over := relief(stall, row))}
    judged = [(each, each.relief or relieved.get((each.subject, each.end))) for each in stalls]
    for stall, row in found:
        key, moved_on = (stall.subject, stall.end), row["moved_on"]
        if stall.is_definite and moved_on and (stall.is_shared or in_sight(stall.culprits, moved_on)):
            time = max(moved_on, _others_recovered(stall, judged))
            if time < (relieved[key].time if key in relieved else FOREVER):
                relieved[key] = Recovery(time, "recovered")
    return relieved


def _others_recovered(stall: Symptom, judged: Iterable[tuple[Symptom, Recovery | None]]) -> int:
    """If all the jobs on a shared part hang, it may still be down. One that works again shows that it is not."""
    others = [
        relief
        for each, relief in (judged if stall.is_shared else ())
        if each.part == stall.part and each.subject != stall.subject and each.end >= stall.start
    ]
    times = [each.time for each in others if each and each.phase == "recovered"]
    return min(times, default=0 if all(others) else FOREVER)
