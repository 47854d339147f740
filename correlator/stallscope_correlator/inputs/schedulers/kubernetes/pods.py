"""Reduces a pod to what is needed: its job, its GPU requests, its node, and when and how it ended."""

from collections import Counter

import msgspec

from stallscope_correlator.common.records.jobs import JobState
from stallscope_correlator.common.settings.kubernetes import KubernetesSettings
from stallscope_correlator.inputs.schedulers.kubernetes.gpu_sharing import COUNTED, SHARE_ANNOTATIONS
from stallscope_correlator.inputs.schedulers.kubernetes.groups import PodGroup, group_of
from stallscope_correlator.inputs.schedulers.kubernetes.objects import (
    Container,
    PodObject,
    StatusCondition,
    number,
    seconds,
)

RESERVATION_NAMESPACES = ("kai-resource-reservation", "runai-reservation")
"""Namespaces whose pods hold a GPU on behalf of the pods that share it."""
SLINKY_NODE = "nodeset.slinky.slurm.net/pod-name"
OUTCOMES: dict[str, JobState] = {
    "PreemptionByScheduler": "preempted",
    "EvictionByEvictionAPI": "preempted",
    "TerminationByKubelet": "preempted",
    "Evicted": "preempted",
    "DeletionByTaintManager": "node_fail",
    "DeletionByPodGC": "node_fail",
    "NodeLost": "node_fail",
    "DeadlineExceeded": "timeout",
    "OOMKilled": "out_of_memory",
}


class PodEnd(msgspec.Struct, frozen=True, gc=False):
    time: int
    state: JobState
    reason: str = ""
    exit_code: int | None = None


class Pod(msgspec.Struct, frozen=True, kw_only=True, gc=False):
    uid: str
    name: str | None = None
    """`NAMESPACE/POD`."""
    group: PodGroup
    created: int
    team: str | None = None
    owner: str | None = None
    devices: dict[str, float] = {}
    """How many it asks of each of the device plugins' resources."""
    annotations: dict[str, str] = {}
    claims: tuple[str, ...] = ()
    """Each as `NAMESPACE/NAME`."""
    node: str = ""
    bound: int | None = None
    waits_for: str = ""
    deletion_asked: int | None = None
    """When its deletion was asked for."""
    ending: PodEnd | None = None
    runs_slurm: bool = False
    """Whether it is a Slurm node, whose GPUs Slurm gives out again."""


def read_pod(settings: KubernetesSettings, sent: PodObject, before: Pod | None, deleted_at: int | None) -> Pod | None:
    """None for a pod that has nothing to do with GPUs."""
    if before and before.ending:
        return before
    about, spec = sent.metadata, sent.spec
    devices, group = _devices(sent), group_of(about)
    annotations = {key: about.annotations[key] for key in SHARE_ANNOTATIONS if key in about.annotations}
    if about.namespace in RESERVATION_NAMESPACES or not (devices or annotations or spec.resource_claims or group.leads):
        return None
    created, scheduled = seconds(about.creation_timestamp), _condition(sent, "PodScheduled")
    bound = max(created, seconds(scheduled.last_transition_time)) if scheduled.status == "True" else created
    deletion_asked = seconds(about.deletion_timestamp) - about.deletion_grace_period_seconds
    claims = (each.resource_claim_name for each in spec.resource_claims + sent.status.resource_claim_statuses)
    labels = about.annotations | about.labels
    return Pod(
        uid=about.uid,
        name=f"{about.namespace}/{about.name}",
        group=group,
        created=created,
        team=labels.get(settings.team_label or "") or about.namespace,
        owner=labels.get(settings.owner_label or ""),
        devices=devices,
        annotations=annotations,
        claims=tuple(f"{about.namespace}/{name}" for name in claims if name),
        node=spec.node_name,
        bound=bound if spec.node_name else None,
        waits_for="" if spec.node_name else (scheduled.message or scheduled.reason)[:200],
        deletion_asked=(before and before.deletion_asked) or (deletion_asked if about.deletion_timestamp else None),
        ending=_ending(sent, bound, deleted_at),
        runs_slurm=SLINKY_NODE in about.labels,
    )


def _devices(sent: PodObject) -> dict[str, float]:
    """As the scheduler counts: init containers run one by one, beside the sidecars that were started before them."""
    sidecars: Counter[str] = Counter()
    starting: Counter[str] = Counter()
    for container in sent.spec.init_containers:
        if container.restart_policy == "Always":
            sidecars += _limits(container)
        else:
            starting |= sidecars + _limits(container)
    return dict(starting | sum(map(_limits, sent.spec.containers), sidecars))


def _limits(container: Container) -> Counter[str]:
    limits = container.resources.limits
    return Counter({name: int(number(count)) for name, count in limits.items() if COUNTED.fullmatch(name)})


def _condition(sent: PodObject, name: str) -> StatusCondition:
    return next((each for each in sent.status.conditions if each.type == name), StatusCondition(name, "Unknown"))


def _ending(sent: PodObject, earliest: int, deleted_at: int | None) -> PodEnd | None:
    status, about = sent.status, sent.metadata
    disruption = _condition(sent, "DisruptionTarget")
    cause = disruption.reason if disruption.status == "True" else status.reason
    deadline = seconds(about.deletion_timestamp)
    # Ray's workers never finish. They are deleted whether their job succeeded, failed or was cancelled.
    deleted: JobState = "unknown" if "ray.io/cluster" in about.labels else "cancelled"
    if status.phase not in ("Succeeded", "Failed"):
        if deleted_at is None:
            return None
        return PodEnd(max(earliest, min(deleted_at, deadline or deleted_at)), OUTCOMES.get(cause, deleted), cause)

    containers = status.container_statuses + status.init_container_statuses
    stops = [each.state.terminated for each in containers if each.state.terminated]
    finishes = [seconds(stop.finished_at) for stop in stops]
    if len(stops) < len(containers) or not finishes or not all(finishes):  # Refused, evicted or lost with its node.
        finishes += [seconds(each.last_transition_time) for each in status.conditions]
    time = max([earliest, *finishes])
    failure = next((stop for stop in stops if stop.exit_code), None)
    exit_code = failure.exit_code if failure else None
    if cause not in OUTCOMES and deadline and deadline - about.deletion_grace_period_seconds <= time:
        return PodEnd(time, deleted)
    if status.phase == "Succeeded":
        return PodEnd(time, "completed", exit_code=0)
    cause = cause or (failure.reason if failure else "")
    return PodEnd(time, OUTCOMES.get(cause, "failed"), cause, exit_code)
