"""Which job a pod is part of, going by what its controller wrote on it."""

import re
from typing import Literal

import msgspec

from stallscope_correlator.inputs.schedulers.kubernetes.objects import Metadata, OwnerReference

GANGS = (
    "kueue.x-k8s.io/pod-group-name",
    "pod-group-name",  # KAI and Run:ai
    "scheduling.k8s.io/group-name",  # Volcano
    "scheduling.x-k8s.io/pod-group",
)
QUEUES = (
    "kueue.x-k8s.io/queue-name",
    "kai.scheduler/queue",
    "runai/queue",
    "volcano.sh/queue-name",
    "scheduling.volcano.sh/queue-name",
)
SERVICES = ("ReplicaSet", "StatefulSet", "DaemonSet", "ReplicationController")
LEADER_WORKER_SET = "leaderworkerset.sigs.k8s.io/name"
GENERATED = re.compile(r"(pg-.*|podgroup)-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")
"""A gang that a scheduler named after the pod's owner. It is written late, and the owner's name reads better."""


class PodGroup(msgspec.Struct, frozen=True, gc=False):
    job: str
    run: str | None
    """Differs between two groups of one name, and between their restarts. None if this pod does not tell."""
    kind: Literal["batch", "service", "interactive"]
    queue: str | None
    leads: bool
    """Whether this pod's outcome is the job's, as a launcher's is."""
    in_turns: bool = False
    """Whether another pod may follow when this one succeeds, as in a Job with several completions."""


def group_of(pod: Metadata) -> PodGroup:
    marks = pod.annotations | pod.labels
    owner = next((each for each in pod.owner_references if each.controller), OwnerReference("Pod", pod.name, pod.uid))
    name, run = _named_by_operator(marks, owner) or _gang(marks) or _owned(marks, owner)
    queue = next(filter(None, map(marks.get, QUEUES)), None)
    leads = marks.get("training.kubeflow.org/job-role") in ("launcher", "master")
    leads |= marks.get("jobset.sigs.k8s.io/replicatedjob-name") == "launcher"  # MPI under Kubeflow Trainer.
    in_turns = owner.kind == "Job" and run == owner.uid
    return PodGroup(f"{pod.namespace}/{name}", run, _kind(marks, owner), queue, leads, in_turns)


def _named_by_operator(marks: dict[str, str], owner: OwnerReference) -> tuple[str, str | None] | None:
    if name := marks.get("jobset.sigs.k8s.io/jobset-name"):
        return name, f"{marks.get('jobset.sigs.k8s.io/jobset-uid')}/{marks.get('jobset.sigs.k8s.io/restart-attempt')}"
    if name := marks.get("training.kubeflow.org/job-name"):
        return name, None if owner.kind == "Job" else owner.uid  # An MPIJob's launcher has a Job of its own.
    if name := marks.get("ray.io/cluster") or marks.get("volcano.sh/job-name"):
        return name, None if owner.kind == "Pod" else owner.uid
    if name := marks.get(LEADER_WORKER_SET):
        return f"{name}-{marks.get('leaderworkerset.sigs.k8s.io/group-index', '0')}", "LeaderWorkerSet"
    return None


def _gang(marks: dict[str, str]) -> tuple[str, str] | None:
    names = filter(None, map(marks.get, GANGS))
    return next(((name[:253], "gang") for name in names if not GENERATED.fullmatch(name)), None)


def _owned(marks: dict[str, str], owner: OwnerReference) -> tuple[str, str]:
    if owner.kind == "ReplicaSet" and (template := marks.get("pod-template-hash")):
        return owner.name.removesuffix(f"-{template}"), "Deployment"  # Each rollout has another ReplicaSet.
    return owner.name, owner.uid


def _kind(marks: dict[str, str], owner: OwnerReference) -> Literal["batch", "service", "interactive"]:
    if "notebook-name" in marks or marks.get("component") == "singleuser-server":  # Kubeflow, JupyterHub
        return "interactive"
    return "service" if owner.kind in SERVICES or LEADER_WORKER_SET in marks else "batch"
