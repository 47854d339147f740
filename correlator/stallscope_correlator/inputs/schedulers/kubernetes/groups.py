"""Finds the job that a pod belongs to, from its owner, labels and annotations."""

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
    """Differs between two groups of one name, and between their restarts. None if this pod does not show it."""
    kind: Literal["batch", "service", "interactive"]
    queue: str | None
    leads: bool
    """Whether this pod's outcome is the job's, as a launcher's is."""
    in_turns: bool = False
    """Whether another pod may follow when this one succeeds, as in a Job with several completions."""


def group_of(pod: Metadata) -> PodGroup:
    labels = pod.annotations | pod.labels
    owner = next((each for each in pod.owner_references if each.controller), OwnerReference("Pod", pod.name, pod.uid))
    name, run = _named_by_operator(labels, owner) or _gang(labels) or _owned(labels, owner)
    queue = next(filter(None, map(labels.get, QUEUES)), None)
    leads = labels.get("training.kubeflow.org/job-role") in ("launcher", "master")
    leads |= labels.get("jobset.sigs.k8s.io/replicatedjob-name") == "launcher"  # MPI under Kubeflow Trainer.
    in_turns = owner.kind == "Job" and run == owner.uid
    return PodGroup(f"{pod.namespace}/{name}", run, _kind(labels, owner), queue, leads, in_turns)


def _named_by_operator(labels: dict[str, str], owner: OwnerReference) -> tuple[str, str | None] | None:
    if name := labels.get("jobset.sigs.k8s.io/jobset-name"):
        return name, f"{labels.get('jobset.sigs.k8s.io/jobset-uid')}/{labels.get('jobset.sigs.k8s.io/restart-attempt')}"
    if name := labels.get("training.kubeflow.org/job-name"):
        return name, None if owner.kind == "Job" else owner.uid  # An MPIJob's launcher has a Job of its own.
    if name := labels.get("ray.io/cluster") or labels.get("volcano.sh/job-name"):
        return name, None if owner.kind == "Pod" else owner.uid
    if name := labels.get(LEADER_WORKER_SET):
        return f"{name}-{labels.get('leaderworkerset.sigs.k8s.io/group-index', '0')}", "LeaderWorkerSet"
    return None


def _gang(labels: dict[str, str]) -> tuple[str, str] | None:
    names = filter(None, map(labels.get, GANGS))
    return next(((name[:253], "gang") for name in names if not GENERATED.fullmatch(name)), None)


def _owned(labels: dict[str, str], owner: OwnerReference) -> tuple[str, str]:
    if owner.kind == "ReplicaSet" and (template := labels.get("pod-template-hash")):
        return owner.name.removesuffix(f"-{template}"), "Deployment"  # Each rollout has another ReplicaSet.
    return owner.name, owner.uid


def _kind(labels: dict[str, str], owner: OwnerReference) -> Literal["batch", "service", "interactive"]:
    if "notebook-name" in labels or labels.get("component") == "singleuser-server":  # Kubeflow, JupyterHub
        return "interactive"
    return "service" if owner.kind in SERVICES or LEADER_WORKER_SET in labels else "batch"
