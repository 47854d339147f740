"""Groups pods into job attempts, and continues the stored attempts after a restart."""

from collections import defaultdict

from msgspec.structs import replace

from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.inputs.schedulers import OpenRecords, PollResult
from stallscope_correlator.inputs.schedulers.kubernetes.attempt import Member, PodAttempt
from stallscope_correlator.inputs.schedulers.kubernetes.groups import PodGroup
from stallscope_correlator.inputs.schedulers.kubernetes.inventory import ClusterGpus, PodGpus
from stallscope_correlator.inputs.schedulers.kubernetes.pods import Pod, PodEnd

LAG_S = 10
"""How far a watch may be behind."""


class PodAttempts:
    def __init__(self, cluster: str, known: OpenRecords, pods: dict[str, Pod]) -> None:
        self._cluster = cluster
        self._by_job: dict[str, list[PodAttempt]] = defaultdict(list)
        stored = {(job.job, job.attempt): PodAttempt(job) for job in sorted(known.jobs, key=lambda job: job.attempt)}
        for attempt in stored.values():
            self._by_job[attempt.job.job].append(attempt)
        for grant in known.grants:
            if grant.pod and (holder := stored.get((grant.job, grant.attempt))):
                holder.add(Member(pods.get(grant.pod) or _vanished(grant), PodGpus(grant.gpus, grant.gpu_uuids)))
        # A finished pod stays listed until somebody deletes it, and must be booked only once.
        self._placed = {grant.pod for grant in known.grants}
        for uid, pod in pods.items():
            if uid not in self._placed and _was_stored(pod, known.seen_time or 0):
                self._placed.add(uid)
                self._add_finished(pod)

    def poll_result(
        self, present: dict[str, Pod], departed: dict[str, Pod], inventory: ClusterGpus, stored_at: int, now: int
    ) -> PollResult:
        """`stored_at` is when the last poll that was stored began."""
        self._drop_stored(stored_at)
        for attempt in self._all():
            for uid, member in attempt.members.items():
                if not member.pod.ending:
                    member.pod = present.get(uid) or _gone(departed.get(uid, member.pod), stored_at)
        pods = present | {uid: _gone(pod, stored_at) for uid, pod in departed.items()}
        for pod in sorted((pods[uid] for uid in pods.keys() - self._placed), key=lambda pod: (pod.created, pod.uid)):
            self._attempt_for(pod).add(Member(pod))
        self._placed = set(present)

        result = PollResult()
        for attempt in self._all():
            attempt.update(inventory, now)
            if attempt.job.gpus:
                result.jobs.append(replace(attempt.job, seen_time=None))
            for member in attempt.members.values():
                if member.holding.gpus and not _is_stored(member, stored_at):
                    result.grants.append(attempt.grant(member))
                if member.pod.ending:
                    member.end_reported = member.end_reported or now
        return result

    def _all(self) -> list[PodAttempt]:
        return [attempt for attempts in self._by_job.values() for attempt in attempts]

    def _add_finished(self, finished: Pod) -> None:
        """A finished pod that is already stored still affects the outcome of its attempt."""
        for attempt in reversed(self._by_job[finished.group.job]):
            if (attempt.job.submit_time or 0) <= finished.created and attempt.takes(finished):
                attempt.add(Member(finished, end_reported=finished.created))
                break

    def _attempt_for(self, pod: Pod) -> PodAttempt:
        earlier = self._by_job[pod.group.job]
        if found := next((attempt for attempt in reversed(earlier) if attempt.takes(pod)), None):
            return found
        taken, number = {attempt.job.attempt for attempt in earlier}, pod.created
        while number in taken:
            number += 1
        job = Job(
            cluster=self._cluster,
            job=pod.group.job,
            attempt=number,
            state="pending",
            name=pod.group.job.partition("/")[2],
            kind=pod.group.kind,
            owner=pod.owner,
            team=pod.team,
            partition=pod.group.queue,
            submit_time=pod.created,
        )
        earlier.append(PodAttempt(job))
        return earlier[-1]

    def _drop_stored(self, stored_at: int) -> None:
        """An ended pod is reported in every poll until it is certain to be stored."""
        attempts, self._by_job = self._all(), defaultdict(list)
        for attempt in attempts:
            stored = {uid for uid, member in attempt.members.items() if _is_stored(member, stored_at)}
            if attempt.job.end_time and attempt.job.end_time < stored_at and len(stored) == len(attempt.members):
                continue
            self._by_job[attempt.job.job].append(attempt)
            if stored and not attempt.job.end_time:
                for uid in stored - {member.pod.uid for member in attempt.unreplaced()}:
                    del attempt.members[uid]


def _was_stored(pod: Pod, seen_time: int) -> bool:
    """For a pod with no open grant. Its start counts too, because the node's clock that dates its end may be fast."""
    return pod.ending is not None and min(pod.ending.time, (pod.bound or pod.ending.time) + LAG_S) <= seen_time


def _is_stored(member: Member, stored_at: int) -> bool:
    return member.end_reported is not None and member.end_reported < stored_at


def _gone(pod: Pod, last_seen: int) -> Pod:
    return pod if pod.ending else replace(pod, ending=PodEnd(max(last_seen, pod.bound or pod.created), "unknown"))


def _vanished(grant: Grant) -> Pod:
    group = PodGroup(grant.job, run=None, kind="batch", queue=None, leads=False)
    return Pod(uid=grant.pod or "", group=group, created=grant.attempt, node=grant.node or "", bound=grant.start_time)
