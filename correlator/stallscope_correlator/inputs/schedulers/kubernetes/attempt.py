"""Works out the job and grant records of one group of pods. The attempt lasts while any of its pods does."""

import math
from dataclasses import dataclass, field

from msgspec.structs import replace

from stallscope_correlator.common.records.jobs import Grant, Job
from stallscope_correlator.inputs.schedulers.kubernetes.inventory import ClusterGpus, PodGpus
from stallscope_correlator.inputs.schedulers.kubernetes.pods import Pod, PodEnd

NEXT_TURN_S = 30
"""How long a Job whose pods have succeeded may take to make the next. Its pods do not say whether it will."""


@dataclass
class Member:
    pod: Pod
    holding: PodGpus = field(default_factory=PodGpus)
    """Stays empty until the pod has a node."""
    end_reported: int | None = None
    """When its end was first reported in a poll."""

    def count_gpus(self, inventory: ClusterGpus) -> None:
        """The smallest share that it ever had counts, so that no GPU is given out more than once."""
        if not self.pod.node or (self.pod.ending and self.holding.gpus):
            return
        old, new = self.holding, inventory.holding(self.pod)
        gpus = min(filter(None, (old.gpus, new.gpus)), default=0)
        self.holding = PodGpus(gpus, old.uuids or new.uuids, old.model or new.model)

    def left(self) -> float:
        pod = self.pod
        return min(pod.deletion_asked or math.inf, pod.ending.time if pod.ending else math.inf)


@dataclass
class PodAttempt:
    job: Job
    """As it was last reported."""
    run: str | None = None
    members: dict[str, Member] = field(default_factory=dict)

    def takes(self, pod: Pod) -> bool:
        """A pod that is made after all the others have left is a restart."""
        if self.job.end_time or (self.run and pod.group.run and self.run != pod.group.run):
            return False
        if pod.created <= max(self.job.attempt, self.job.seen_time or 0):
            return True
        overlaps = any(pod.created < member.left() for member in reversed(self.members.values()))
        return overlaps or pod.created <= self._next_turn_by()

    def add(self, member: Member) -> None:
        self.members[member.pod.uid] = member
        self.run = self.run or member.pod.group.run

    def unreplaced(self) -> list[Member]:
        """Those that were still there when the newest pod was made."""
        newest = max((member.pod.created for member in self.members.values()), default=0)
        return [each for each in self.members.values() if each.left() > newest or each.pod.created == newest]

    def update(self, inventory: ClusterGpus, now: int) -> None:
        for member in self.members.values():
            member.count_gpus(inventory)
        job, members, unreplaced = self.job, self.members.values(), self.unreplaced()
        starts = [job.start_time, *(each.pod.bound for each in members if each.holding.gpus)]
        if start := min(filter(None, starts), default=None):
            held = [each for each in unreplaced if each.holding.gpus]
            gpus, nodes = sum(each.holding.gpus for each in held), len({each.pod.node for each in held})
            if job.start_time:
                gpus, nodes = max(gpus, job.gpus or 0), max(nodes, job.node_count or 0)
            model = next((each.holding.model for each in held), None)
            job = replace(
                job, state="running", reason="", start_time=start, gpus=gpus, node_count=nodes, gpu_model=model
            )
        else:
            asked = sum(inventory.holding(each.pod).gpus for each in unreplaced)
            reason = next(filter(None, (each.pod.waits_for for each in unreplaced)), "")
            job = replace(job, state="pending", reason=reason, gpus=asked or job.gpus)
        endings = [each.pod.ending for each in members if each.pod.ending]
        if len(endings) == len(members) and now > self._next_turn_by():
            end = max((each.time for each in endings), default=job.seen_time or job.attempt)
            how = _outcome([each.pod for each in unreplaced]) or PodEnd(end, "unknown")
            job = replace(job, state=how.state, reason=how.reason, exit_code=how.exit_code, end_time=end)
        self.job = job

    def _next_turn_by(self) -> int:
        pods = [each.pod for each in self.unreplaced()]
        ends = [
            pod.ending.time for pod in pods if pod.group.in_turns and pod.ending and pod.ending.state == "completed"
        ]
        return max(ends) + NEXT_TURN_S if ends and len(ends) == len(pods) else 0

    def grant(self, member: Member) -> Grant:
        pod = member.pod
        return Grant(
            cluster=self.job.cluster,
            job=self.job.job,
            attempt=self.job.attempt,
            node=pod.node,
            pod=pod.uid,
            pod_name=pod.name,
            workload=f"pod-{pod.uid}",
            gpus=member.holding.gpus,
            gpu_uuids=member.holding.uuids,
            start_time=pod.bound,
            end_time=pod.ending.time if pod.ending else None,
        )


def _outcome(pods: list[Pod]) -> PodEnd | None:
    """The leader's success, or else the first failure, which the others follow from, or else the last to end."""
    ended = sorted(((pod.ending, pod.group.leads) for pod in pods if pod.ending), key=lambda each: each[0].time)
    led = [ending for ending, leads in ended if leads and ending.state == "completed"]
    failures = [ending for ending, _ in ended if ending.state not in ("completed", "cancelled", "unknown")]
    return next(iter(led + failures + [ending for ending, _ in reversed(ended)]), None)
