"""Reads the schedulers' grants that reach into a span of time."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import polars as pl
from polars import col

from stallscope_collector.clock import HOUR
from stallscope_correlator.analysis.allocation.job_names import JOB_KEY
from stallscope_correlator.analysis.signals.grid import key_of
from stallscope_correlator.common.records.clusters import ClusterState
from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.store import node_names, records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.manifest import FOREVER
from stallscope_correlator.store.reruns import HANDOVER_S

TABLES = Grant.table, Job.table, ClusterState.table
_ATTEMPT = ["cluster", "job", "attempt"]


class NodeGrant(NamedTuple):
    node: str
    """As the scheduler spells it."""
    job: str
    """The job's key."""
    gpus: float
    job_id: str
    cgroup_name: str | None
    pod_name: str | None
    gpu_uuids: Sequence[str]
    gpu_indexes: Sequence[int]

    @classmethod
    def from_rows(cls, rows: pl.DataFrame) -> Iterator["NodeGrant"]:
        return map(cls._make, zip(*(rows[name].to_list() for name in cls._fields), strict=True))

    @property
    def names(self) -> tuple[str, ...]:
        """What its processes' workload may be called."""
        return tuple(filter(None, (self.job_id, self.cgroup_name, self.pod_name)))


class Grants:
    def __init__(self, snapshot: Snapshot, seconds: range) -> None:
        first, last = seconds.start - HANDOVER_S, seconds.stop + HANDOVER_S
        followed = records.scan(snapshot, ClusterState).select("cluster").collect()["cluster"].to_list()
        # Nobody will report the end of a job that was imported while it ran.
        given_up = pl.when(~col("cluster").is_in(followed)).then(col("seen_time") + HOUR)
        jobs = (
            records.scan(snapshot, Job, first, last)
            .filter(_overlaps(first, last))
            .select(*_ATTEMPT, "kind", job_gpus="gpus", began="start_time", ended=pl.coalesce("end_time", given_up))
            .collect()
        )
        grants = _grants(snapshot, first, last)
        suspended = jobs.filter(col("job_gpus") > 0).join(grants, _ATTEMPT, "anti")
        if (earliest := min(suspended["began"], default=first)) < first:
            grants = _grants(snapshot, earliest, last)
        rows = (
            grants.join(jobs.with_columns(job_until=col("ended").fill_null(FOREVER)), _ATTEMPT, "left")
            .with_columns(key=JOB_KEY, until=pl.coalesce("end_time", "ended", FOREVER))
            .with_columns(
                job_until=pl.max_horizontal("job_until", "until"), job_since=pl.min_horizontal("began", "start_time")
            )
            .filter(col("job_until") > first)
            .sort("start_time", "key", "pod")
        )
        self.jobs = rows.select(
            job="key", job_gpus="job_gpus", began="began", on_demand=col("kind").is_in(["service", "interactive"])
        )
        self.jobs = self.jobs.unique("job")
        self.names = node_names.known(snapshot)
        self._rows = rows

    def on(self, agents: Iterable[str]) -> pl.DataFrame:
        """A row for each `agent` and grant on its node, the earliest first, with the fields of `NodeGrant`.

        A job is known for longer than it is granted: a suspended job's processes stay on its GPUs between its grants.
        """
        pairs = self.names.match(self._rows["node"].unique(), agents)
        named = pl.DataFrame(pairs, {"node": pl.String, "agent": pl.String}, orient="row")
        return (
            self._rows.join(named, "node", maintain_order="left")
            .select(
                *("agent", "node", "gpus", "pod", "pod_name"),
                col("gpu_uuids", "gpu_indexes").fill_null([]),
                job="key",
                job_id="job",
                cgroup_name="workload",
                granted_since="start_time",
                granted_until="until",
                known_since=col("job_since") - HANDOVER_S,
                known_until=col("job_until") + HANDOVER_S,
            )
            .with_columns(grant_digest=key_of(*NodeGrant._fields, "granted_since", "pod"))
        )

    def nodes_of(self, jobs: frozenset[str]) -> set[str]:
        """By their short names."""
        return set(map(self.names.short, self._rows.filter(col("key").is_in(list(jobs)))["node"]))


def _grants(snapshot: Snapshot, first: int, last: int) -> pl.DataFrame:
    grants = records.scan(snapshot, Grant, first, last).filter(_overlaps(first, last), col("gpus") > 0)
    return grants.drop_nulls("node").collect()


def _overlaps(first: int, last: int) -> pl.Expr:
    return (col("start_time") < last) & (col("end_time").fill_null(FOREVER) > first)
