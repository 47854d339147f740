"""Makes one story of what the controller lists, what accounting says, and what is stored."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec.structs import replace

from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.inputs.schedulers import OpenRecords, PollResult
from stallscope_correlator.inputs.schedulers.slurm.attempts import SlurmAttempt
from stallscope_correlator.inputs.schedulers.slurm.gres import Gres
from stallscope_correlator.inputs.schedulers.slurm.nodes import Hardware

OVERLAP_S = 120
"""How far each look reaches back before the last one, because accounting lags."""

Key = tuple[str, int]


class Reconciler:
    """Slurm forgets which GPUs an attempt held as soon as it ends, yet tells of the attempt for minutes more.

    `OpenRecords` forgets it too, so its grants are kept here until nobody tells of it.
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

    def vanished(self, told: Iterable[SlurmAttempt]) -> list[Job]:
        keys = {attempt.key for attempt in told}
        return [job for key, job in self._open.items() if key not in keys]

    def sighting(
        self, listed: list[SlurmAttempt], ended: list[SlurmAttempt], hardware: Hardware, lost_before: int
    ) -> PollResult:
        """A vanished attempt that was last seen before `lost_before` ends at that sighting."""
        attempts = {attempt.key: attempt for attempt in listed}
        unlisted = {attempt.key for attempt in ended} - attempts.keys()
        for attempt in ended:
            attempts[attempt.key] = _joined(attempts.get(attempt.key), attempt)
        sighting = PollResult()
        for key, attempt in attempts.items():
            may_have_gpus = key in unlisted and not hardware.unaccounted.isdisjoint(attempt.nodes)
            counts = key in self._stored or attempt.is_exact or attempt.total or may_have_gpus
            if counts and self._is_news(attempt):
                self._add(sighting, *self._records(attempt, hardware))
        for job in self.vanished(attempts.values()):
            if (last := job.seen_time or job.start_time or job.attempt) < lost_before:
                self._add(sighting, replace(job, state="unknown", end_time=max(last, job.start_time or 0)), None)
        return sighting

    def _is_news(self, attempt: SlurmAttempt) -> bool:
        """The controller tells of an end for longer than accounting, which has the last word, is asked."""
        return attempt.end is None or attempt.key in self._open or attempt.end >= self._horizon

    def _records(self, attempt: SlurmAttempt, hardware: Hardware) -> tuple[Job, list[Grant] | None]:
        """The grants are None where the stored ones stand."""
        before = self._open.get(attempt.key)
        if attempt.state == "unknown":
            job, _ = replace(attempt, state="pending").records(self._cluster, hardware.shards)
            return replace(before or replace(job, state="unknown"), seen_time=None), []
        if before and before.gpus and not attempt.total:
            attempt = replace(attempt, total=(Gres("gpu", None, before.gpus),))
        job, grants = attempt.records(self._cluster, hardware.shards)
        if before:
            job = replace(job, reason=job.reason or "", kind=before.kind or job.kind)
        if not attempt.is_exact and self._grants_of(job):
            return replace(job, gpus=None, gpu_model=None), None
        return job, grants

    def _add(self, sighting: PollResult, job: Job, grants: list[Grant] | None) -> None:
        stored = self._grants_of(job)
        sighting.jobs.append(job)
        if grants is None:
            sighting.grants += (replace(grant, end_time=job.end_time) for grant in stored)
        elif grants:
            # An import may have guessed at other nodes, or at none.
            nodes = {grant.node for grant in grants}
            sighting.grants += (replace(each, end_time=each.start_time) for each in stored if each.node not in nodes)
            sighting.grants += grants

    def _grants_of(self, job: Job) -> list[Grant]:
        return self._stored.get((job.job, job.attempt), (0, []))[1]


def _joined(listed: SlurmAttempt | None, ended: SlurmAttempt) -> SlurmAttempt:
    """Accounting has the last word on how an attempt ended. The controller knows more of the rest."""
    if listed is None:
        return ended
    return replace(
        ended,
        kind=listed.kind,
        reason=listed.reason if listed.end else None,
        exit_status=listed.exit_status if listed.end and None in ended.exit_status else ended.exit_status,
        total=ended.total or listed.total,
        by_node=listed.by_node if listed.nodes == ended.nodes else (),
        sluid=listed.sluid or ended.sluid,
    )
