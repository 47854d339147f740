"""Gives Slurm nodes that run in Kubernetes pods the names of their hosts, which are the names that agents use.

Slinky's operator names a Slurm node after its pod, and writes the pod's host into the node's comment.
"""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from msgspec.structs import replace

from stallscope_correlator.common.records.clusters import NodeState
from stallscope_correlator.inputs.schedulers.slurm.attempts import SlurmAttempt
from stallscope_correlator.inputs.schedulers.slurm.client import Entries
from stallscope_correlator.inputs.schedulers.slurm.gres import Gres

_WORST_LAST = ("available", "drained", "down")


class _PodInfo(msgspec.Struct, rename="camel"):
    pod_name: str
    node: str


def hosts(nodes: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """The host of each node that is a pod."""
    found = {}
    for node in nodes:
        with suppress(msgspec.DecodeError):
            if host := msgspec.json.decode(node.get("comment") or "", type=_PodInfo).node:
                found[node["name"]] = host
    return found


def nodes_on_hosts(nodes: Entries, host_of: Mapping[str, str]) -> Entries:
    return [
        node | {"name": host, "shown_as": node["name"]} if (host := host_of.get(node.get("name", ""))) else node
        for node in nodes
    ]


def attempt_on_hosts(attempt: SlurmAttempt, host_of: Mapping[str, str]) -> SlurmAttempt:
    """A pod numbers only the GPUs that it was given, so its indexes say nothing about the host's."""
    if host_of.keys().isdisjoint(attempt.nodes):
        return attempt
    held: dict[str, tuple[Gres, ...]] = {}
    for node, listed in zip(attempt.nodes, attempt.by_node if attempt.is_exact else (), strict=False):
        host = host_of.get(node, node)
        held[host] = (*held.get(host, ()), *(each._replace(indexes=None) for each in listed))
    nodes = dict.fromkeys(host_of.get(node, node) for node in attempt.nodes)
    return replace(attempt, nodes=tuple(nodes), by_node=tuple(held.values()))


def one_for_each_host(states: Iterable[NodeState]) -> list[NodeState]:
    """Several pods on one host have their GPUs added up, and the worst of their states."""
    merged: dict[str, NodeState] = {}
    for state in sorted(states, key=lambda each: _WORST_LAST.index(each.state)):
        other = merged.get(state.node)
        merged[state.node] = replace(state, gpus=(state.gpus or 0) + (other.gpus or 0)) if other else state
    return list(merged.values())
