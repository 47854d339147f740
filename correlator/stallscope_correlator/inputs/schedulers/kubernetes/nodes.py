"""Reads a Kubernetes node's state, and its topology from its labels."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from stallscope_correlator.common.settings.kubernetes import LabelledPart
from stallscope_correlator.inputs.schedulers.kubernetes.gpu_sharing import Cards
from stallscope_correlator.inputs.schedulers.kubernetes.objects import NodeObject

OLD_TOPOGRAPH, GKE = "network.topology.nvidia.com/", "cloud.google.com/gce-topology-"
SWITCHES: tuple[LabelledPart, ...] = ("leaf", "spine", "core")
FABRICS = (
    tuple(f"fabric.topograph.run/tier-{tier}" for tier in range(3)),
    (OLD_TOPOGRAPH + "leaf", OLD_TOPOGRAPH + "spine", OLD_TOPOGRAPH + "core"),
    (OLD_TOPOGRAPH + "block", OLD_TOPOGRAPH + "spine", OLD_TOPOGRAPH + "datacenter"),
    tuple(f"topology.k8s.aws/network-node-layer-{layer}" for layer in (4, 3, 2)),
    tuple(f"topology.k8s.aws/network-node-layer-{layer}" for layer in (3, 2, 1)),
    (GKE + "subblock", GKE + "block", GKE + "cluster"),
)
"""The labels of `SWITCHES`. The first row whose leaf a node has is used."""
NVLINK_DOMAINS = (
    "nvidia.com/gpu.clique",
    "accelerator.topograph.run/domain",
    OLD_TOPOGRAPH + "accelerator",
    "topology.k8s.aws/ultraserver-id",
)
SCALE_DOWN_TAINTS = {"ToBeDeletedByClusterAutoscaler", "karpenter.sh/disrupted", "karpenter.sh/disruption"}


class Node(NamedTuple):
    name: str
    state: Literal["available", "drained", "down"] | None
    """None if it is being removed on purpose."""
    reason: str | None
    cards: Cards
    parts: dict[LabelledPart, str]


def read_node(chosen: Mapping[LabelledPart, str], sent: NodeObject, *_: object) -> Node:
    name, cards, parts = sent.metadata.name, Cards(sent), _parts(sent.metadata.labels, chosen)
    if sent.metadata.deletion_timestamp or any(taint.key in SCALE_DOWN_TAINTS for taint in sent.spec.taints):
        return Node(name, None, None, cards, parts)
    ready = next((each for each in sent.status.conditions if each.type == "Ready"), None)
    if not ready or ready.status != "True":
        return Node(name, "down", (ready.reason if ready else "") or "NotReady", cards, parts)
    if sent.spec.unschedulable:
        return Node(name, "drained", "cordoned", cards, parts)
    return Node(name, "available", None, cards, parts)


def _parts(labels: dict[str, str], chosen: Mapping[LabelledPart, str]) -> dict[LabelledPart, str]:
    keys = dict(zip(SWITCHES, next((row for row in FABRICS if row[0] in labels), FABRICS[0]), strict=True))
    keys["block"] = next((key for key in NVLINK_DOMAINS if key in labels), "")
    return {kind: labels[key] for kind, key in {**keys, **chosen}.items() if labels.get(key)}
