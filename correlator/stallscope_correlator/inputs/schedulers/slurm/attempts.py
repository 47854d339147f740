"""One attempt of a Slurm job, whatever format it was read from, and its conversion to job and grant records."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Literal

import msgspec

from stallscope_correlator.common.records.jobs import Grant, Job, JobState
from stallscope_correlator.inputs.schedulers.run_periods import Period, during, with_run_time
from stallscope_correlator.inputs.schedulers.slurm import gres
from stallscope_correlator.inputs.schedulers.slurm.gres import Gres

ShardsPerGpu = Mapping[str | None, float]
"""By node. The key None has the number for a job that has no node yet, if all nodes agree on one."""

NO_SHARDS: ShardsPerGpu = MappingProxyType({})


class SlurmAttempt(msgspec.Struct, kw_only=True):
    job: str
    state: JobState
    submit: int | None
    start: int | None
    end: int | None
    seen: int | None = None
    shown_as: str | None
    name: str | None
    kind: Literal["batch", "interactive"] | None = None
    owner: str | None
    account: str | None
    partition: str | None
    qos: str | None
    reason: str | None
    exit_status: tuple[int | None, int | None]
    nodes: tuple[str, ...]
    node_count: int | None
    total: tuple[Gres, ...]
    """What it holds, or else asks for."""
    by_node: tuple[tuple[Gres, ...], ...] = ()
    """In the order of `nodes`. Only the controller knows, and only while the job runs."""
    sluid: str | None = None
    changed: int | None = None
    """When it was last suspended or resumed. Only the controller knows."""
    ran_s: int | None = None
    """If it was ever suspended: for how long it had run before `changed`, or else in all."""

    @property
    def key(self) -> tuple[str, int]:
        return self.job, self.submit or self.start or 0

    @property
    def is_exact(self) -> bool:
        return any(self.by_node) and len(self.by_node) == len(self.nodes)

    def periods(self, known: Sequence[Period] = ()) -> list[Period]:
        """When it ran, given what earlier polls have seen."""
        start = self.start or 0
        if self.ran_s is None:
            return [Period(first, end or self.end) for first, end in known] if known[1:] else [Period(start, self.end)]
        if self.changed is None:
            return with_run_time(known, start, self.end or start + self.ran_s, self.ran_s)
        # Slurm dates the end of a job that is killed while suspended back to its suspension.
        if self.state == "suspended" or self.end == self.changed:
            return with_run_time(known, start, self.changed, self.ran_s)
        earlier = [each for each in known if each.start < self.changed]
        return [*with_run_time(earlier, start, self.changed, self.ran_s), Period(self.changed, self.end)]

    def records(self, cluster: str, shards: ShardsPerGpu = NO_SHARDS) -> tuple[Job, list[Grant]]:
        attempt = self.submit or self.start
        if attempt is None:
            raise ValueError("it has neither a submit time nor a start time")
        if self.start and self.end and self.end < self.start:
            raise ValueError("it ends before it starts")
        grants = self._grants(cluster, attempt, shards) if self.start else []
        held = [each for node in self.by_node for each in node] if self.is_exact else self.total
        gpus = gres.physical(held) or sum(grant.gpus for grant in grants) or gres.physical(held, shards.get(None))
        code, signal = self.exit_status if self.start and self.end and self.state != "unknown" else (None, None)
        job = Job(
            cluster=cluster,
            job=self.job,
            attempt=attempt,
            state=self.state,
            shown_as=self.shown_as,
            name=self.name,
            kind=self.kind,
            owner=self.owner,
            team=self.account,
            partition=self.partition,
            qos=self.qos,
            reason=None if self.state == "running" else self.reason,
            exit_code=code,
            exit_signal=signal,
            submit_time=self.submit,
            start_time=self.start,
            end_time=self.end,
            seen_time=None if self.end else self.seen,
            gpus=gpus or None,
            gpu_model=gres.model(held) or ("shard" if held and not gpus else None),
            node_count=len(self.nodes) or self.node_count or None,
            uncounted_nodes=list(self.nodes) if self.start and held and not gpus else None,
        )
        return job, grants if self.ran_s is None else during(grants, self.periods(), self.start)

    def _grants(self, cluster: str, attempt: int, shards: ShardsPerGpu) -> list[Grant]:
        nodes: tuple[str | None, ...] = self.nodes or (None,)
        exact = self.is_exact
        grants = []
        for node, held in zip(nodes, self.by_node if exact else [self.total] * len(nodes), strict=True):
            if gpus := gres.physical(held, shards.get(node)):
                grant = Grant(
                    cluster=cluster,
                    job=self.job,
                    attempt=attempt,
                    node=node,
                    start_time=self.start,
                    end_time=self.end,
                    gpus=gpus if exact else gpus / len(nodes),
                    workload=self.sluid,
                    gpu_indexes=_physical_indexes(held) if exact else None,
                )
                grants.append(grant)
        return grants


def _physical_indexes(held: tuple[Gres, ...]) -> list[int] | None:
    if any(each.is_mig or each.indexes is None for each in held):
        return None
    return sorted({index for each in held for index in each.indexes or ()})
