"""Parses Slurm's nodes and reservations, as slurmrestd gives them in any version."""

from collections.abc import Iterable, Mapping
from typing import Any, Literal, NamedTuple

from stallscope_correlator.common.records.clusters import NodeState, Reservation
from stallscope_correlator.inputs.schedulers.slurm import gres, values
from stallscope_correlator.inputs.schedulers.slurm.attempts import ShardsPerGpu

DOWN = frozenset({"DOWN", "ERROR", "NOT_RESPONDING", "INVALID_REG", "REBOOT_ISSUED"})
OFF = frozenset({"POWERED_DOWN", "POWERING_DOWN", "POWERING_UP"})
DRAINED = frozenset({"DRAIN", "DRAINED", "DRAINING", "FAIL", "FAILING", "REBOOT_REQUESTED"})


class NodeGres(NamedTuple):
    """What must be known of the nodes to count a job's GPUs."""

    shards: ShardsPerGpu
    unaccounted: frozenset[str]
    """Nodes with GPUs or shards that `AccountingStorageTRES` leaves out."""


def node_state(node: Mapping[str, Any], cluster: str) -> NodeState | None:
    """None for a node that does not exist yet, or that power saving has switched off."""
    if not (state := _state({*values.words(node["state"]), *values.words(node.get("state_flags"))})):
        return None
    installed = gres.from_gres(node.get("gres") or "")
    return NodeState(
        cluster=cluster,
        node=node["name"],
        state=state,
        reason=values.text(node.get("reason")),
        gpus=float(gres.cards(installed)),
        gpu_model=gres.model(installed),
        partitions=sorted(node.get("partitions") or ()) or None,
        shown_as=node.get("shown_as"),
    )


def node_gres(nodes: Iterable[Mapping[str, Any]]) -> NodeGres:
    shards: dict[str | None, float] = {}
    unaccounted = set()
    for node in nodes:
        installed = gres.from_gres(node.get("gres") or "")
        if per_gpu := gres.shards_per_gpu(installed):
            shards[node["name"]] = per_gpu
        if {each.name for each in installed} - {each.name for each in gres.from_tres(node.get("tres") or "")}:
            unaccounted.add(node["name"])
    if len(sizes := set(shards.values())) == 1:
        shards[None] = sizes.pop()
    return NodeGres(shards, frozenset(unaccounted))


def reservation(entry: Mapping[str, Any], cluster: str) -> Reservation:
    return Reservation(
        cluster=cluster,
        name=entry["name"],
        start_time=values.number(entry["start_time"]),
        end_time=values.number(entry["end_time"]),
        nodes=list(values.nodes(entry.get("node_list"))),
        maintenance="MAINT" in values.words(entry.get("flags")),
    )


def _state(words: set[str]) -> Literal["available", "drained", "down"] | None:
    """A machine that is off but also down or drained needs repair. A cloud node that is off is no machine at all."""
    if "FUTURE" in words or (words & OFF and ("CLOUD" in words or not words & {"DOWN", "DRAIN", "FAIL"})):
        return None
    return "down" if words & DOWN else "drained" if words & DRAINED else "available"
