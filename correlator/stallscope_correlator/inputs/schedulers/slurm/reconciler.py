"""Combines the controller's jobs, accounting's records and the stored records into the records to store."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.inputs.schedulers import OpenRecords, PollResult
from stallscope_correlator.inputs.schedulers.run_periods import during, periods_of
from stallscope_correlator.inputs.schedulers.slurm.attempts import SlurmAttempt
from stallscope_correlator.inputs.schedulers.slurm.gres import Gres
from stallscope_correlator.inputs.schedulers.slurm.nodes import NodeGres

OVERLAP_S = 120
"""How far each poll reaches back before the last one, because accounting lags."""

Key = tuple[str, int]


class Reconciler:
    """Slurm forgets which GPUs an attempt held as soon as it ends, but lists the attempt for minutes more.

    An ended attempt is not in `OpenRecords`, so its grants are kept here for as long as Slurm lists it.
    """

    def __init__(self, cluster: str) -> None:
        self._cluster = cluster
        self._stored: dict[Key, tuple[int, list[Grant]]] = {}
        self._open: dict[Key, Job] = {}
        self._horizon = 0

    def remember(self, known: OpenRecords, since: int, now: int) -> None:
        self._horizon = since - OVERLAP_S
        self._open = {(job.job, job.attempt): job for job in known.jobs}
        grants = defaultdict(list)
        for grant in known.grants:
            grants[grant.job, grant.attempt].append(grant)
        self._stored = {key: each for key, each in self._stored.items() if each[0] >= self._horizon - OVERLAP_S}
        self._stored |= {key: (now, grants[key]) for key in self._open}

    def vanished_since(self, listed: Iterable[SlurmAttempt]) -> int | None:
        """When the oldest attempt that is no longer listed was last seen to run."""

        def last_ran(job: Job) -> int | None:
            periods = periods_of(self._grants_of(job))
            return (periods[-1].end if periods else None) or job.seen_time

        return min(filter(None, (last_ran(job) for job in self._vanished(listed) if job.start_time)), default=None)

    def _vanished(self, reported: Iterable[SlurmAttempt]) -> list[Job]:
        keys = {attempt.key for attempt in reported}
        return [job for key, job in self._open.items() if key not in keys]

    def poll_result(
        self, listed: list[SlurmAttempt], ended: list[SlurmAttempt], node_gres: NodeGres, lost_before: int
    ) -> PollResult:
        """A vanished attempt that was last seen before `lost_before` ends when it was last seen."""
        attempts = {attempt.key: attempt for attempt in listed}
        unlisted = {attempt.key for attempt in ended} - attempts.keys()
        for attempt in ended:
            attempts[attempt.key] = _joined(attempts.get(attempt.key), attempt)
        result = PollResult()
        for key, attempt in attempts.items():
            may_have_gpus = key in unlisted and not node_gres.unaccounted.isdisjoint(attempt.nodes)
            counts = key in self._stored or attempt.is_exact or attempt.total or may_have_gpus
            if counts and self._is_current(attempt):
                job, grants = self._records(attempt, node_gres)
                if may_have_gpus and job.start_time and not grants:
                    job = replace(job, uncounted_nodes=list(attempt.nodes))
                self._add(result, job, grants)
        for job in self._vanished(attempts.values()):
            if (last := job.seen_time or job.start_time or job.attempt) < lost_before:
                end, stored = max(last, job.start_time or 0), self._grants_of(job)
                grants = [replace(each, end_time=each.end_time or max(end, each.start_time or 0)) for each in stored]
                self._add(result, replace(job, state="unknown", end_time=end), grants)
        return result

    def _is_current(self, attempt: SlurmAttempt) -> bool:
        """The controller lists an end for longer than accounting is asked, and must not overwrite accounting."""
        return attempt.end is None or attempt.key in self._open or attempt.end >= self._horizon

    def _records(self, attempt: SlurmAttempt, node_gres: NodeGres) -> tuple[Job, list[Grant]]:
        before = self._open.get(attempt.key)
        if attempt.state == "unknown":
            job, _ = replace(attempt, state="pending").records(self._cluster, node_gres.shards)
            return replace(before or replace(job, state="unknown"), seen_time=None), []
        if before and before.gpus and not attempt.total:
            attempt = replace(attempt, total=(Gres("gpu", None, before.gpus),))
        job, grants = attempt.records(self._cluster, node_gres.shards)
        if before:
            job = replace(job, reason=job.reason or "", kind=before.kind or job.kind)
        if (stored := self._grants_of(job)) and not attempt.is_exact:
            job, grants = replace(job, gpus=None, gpu_model=None), stored
        if not attempt.start:
            return job, [replace(each, end_time=each.end_time or job.end_time) for each in grants]
        return job, during(grants, attempt.periods(periods_of(stored)), attempt.start)

    def _add(self, result: PollResult, job: Job, grants: list[Grant]) -> None:
        key, stored = (job.job, job.attempt), self._grants_of(job)
        result.jobs.append(job)
        if grants:
            # An import may have guessed at other nodes, or at none.
            nodes = {grant.node for grant in grants}
            result.grants += (replace(each, end_time=each.start_time) for each in stored if each.node not in nodes)
            result.grants += grants
            if key in self._stored:
                self._stored[key] = self._stored[key][0], grants

    def _grants_of(self, job: Job) -> list[Grant]:
        return self._stored.get((job.job, job.attempt), (0, []))[1]


def _joined(listed: SlurmAttempt | None, ended: SlurmAttempt) -> SlurmAttempt:
    """Accounting decides how an attempt ended. The controller has the other details."""
    if listed is None:
        return ended
    knows_periods = listed.changed is not None and listed.end is not None
    return replace(
        ended,
        kind=listed.kind,
        reason=listed.reason if listed.end else None,
        exit_status=listed.exit_status if listed.end and None in ended.exit_status else ended.exit_status,
        total=ended.total or listed.total,
        by_node=listed.by_node if listed.nodes == ended.nodes else (),
        sluid=listed.sluid or ended.sluid,
        changed=listed.changed if knows_periods else None,
        ran_s=listed.ran_s if knows_periods else ended.ran_s,
    )
