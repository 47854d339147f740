"""Finds evidence that a stall is over. Its end is not enough, because a stall also ends when telemetry stops."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.culprits.devices import Part
from stallscope_correlator.incidents.queries import SqlReader
from stallscope_correlator.incidents.symptom import LONGEST_LAG_S, Recovery, Symptom
from stallscope_correlator.store.manifest import FOREVER

PENDING_STALLS = pl.Schema(
    {"cluster": pl.String(), "job": pl.String(), "attempt": pl.Int64(), "cause": pl.String(), "ended": pl.Int64()}
)


def recoveries(
    reader: SqlReader,
    stalls: Sequence[Symptom],
    last_seen: Mapping[str, int],
    silent: Collection[str],
    recovery_s: int,
    until: int,
) -> dict[tuple[str, int], Recovery]:
    """`last_seen` has the time of each node's newest row, and `silent` the nodes that were silent lately."""
    if not (pending := [each for each in stalls if not each.recovery and each.end + recovery_s <= until]):
        return {}
    rows = [(each.cluster, each.subject, each.attempt, each.cause, each.end) for each in pending]
    frame = pl.DataFrame(rows, PENDING_STALLS, orient="row").with_row_index("number")

    def are_reporting(hosts: Iterable[str], time: int) -> bool:
        return all(host not in silent and last_seen.get(host, 0) >= time for host in hosts)

    def recovery(stall: Symptom, after: Mapping[str, Any]) -> Recovery | None:
        due = stall.end + recovery_s
        if after["healthy"] and (stall.is_shared or are_reporting(stall.culprits, due)):
            return Recovery(after["healthy"], "recovered")
        if after["job_end"]:
            return Recovery(max(due, after["job_end"]), "jobs_ended")
        # With no scheduler to ask, a job has ended when its nodes go on reporting without it.
        vanished = stall.cluster is None and not after["seen"] and due + LONGEST_LAG_S <= until
        return Recovery(due, "jobs_ended") if vanished and are_reporting(stall.hosts, due + LONGEST_LAG_S) else None

    answers = reader.since(min(each.end for each in pending) - MINUTE).rows(
        "job_after_stall", pending=frame, recovery_s=recovery_s, until=until
    )
    found = [(pending[row["number"]], row) for row in answers]
    recovered = {(stall.subject, stall.end): over for stall, row in found if (over := recovery(stall, row))}
    parts = _SharedParts((each, each.recovery or recovered.get((each.subject, each.end))) for each in stalls)
    for stall, row in found:
        key, moved_on = (stall.subject, stall.end), row["moved_on"]
        if stall.is_infrastructure and moved_on and (stall.is_shared or are_reporting(stall.culprits, moved_on)):
            time = max(moved_on, parts.works_from(stall))
            if time < (recovered[key].time if key in recovered else FOREVER):
                recovered[key] = Recovery(time, "recovered")
    return recovered


class _SharedParts:
    """If all the jobs on a shared part hang, it may still be down. One that works again shows that it is not."""

    def __init__(self, stalls: Iterable[tuple[Symptom, Recovery | None]]) -> None:
        self._recovered = defaultdict[Part | None, list[tuple[int, Symptom]]](list)
        self._pending = defaultdict[Part | None, list[Symptom]](list)
        for stall, recovery in sorted(stalls, key=lambda pair: pair[1].time if pair[1] else -pair[0].end):
            if stall.is_shared and not recovery:
                self._pending[stall.part].append(stall)
            elif stall.is_shared and recovery and recovery.phase == "recovered":
                self._recovered[stall.part].append((recovery.time, stall))

    def works_from(self, stall: Symptom) -> int:
        """When the first other job that was stalled with it recovered. 0 if there is none to wait for."""

        def is_peer(other: Symptom) -> bool:
            return other.subject != stall.subject and other.end >= stall.start

        times = (time for time, other in self._recovered[stall.part] if is_peer(other))
        return next(times, FOREVER if any(map(is_peer, self._pending[stall.part])) else 0)
