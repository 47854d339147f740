"""Finds the parts on which a fault would slow a given job."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from stallscope_correlator.simulation.cluster import GPUS_PER_NODE, MOUNT_SERVER, UPLINKS_PER_LEAF, Array, Cluster
from stallscope_correlator.simulation.faults import FaultTarget
from stallscope_correlator.simulation.jobs import JobPlacement

NO_GPUS = np.array([], dtype=int)


@dataclass(frozen=True)
class TargetJob:
    cluster: Cluster
    placement: JobPlacement
    job: int

    @property
    def gpus(self) -> Array:
        return np.flatnonzero(self.placement.gpu_job == self.job)

    def parts(self, kind: str, gpu_part: Array) -> Iterator[FaultTarget]:
        for part in np.unique(gpu_part[self.gpus]):
            yield FaultTarget(kind, self.cluster.names[kind][part], np.flatnonzero(gpu_part == part))

    def own(self, gpus: Array) -> list[FaultTarget]:
        return [FaultTarget(None, None, gpus, blames_nodes=False)]


def _fabric(target_job: TargetJob, kind: str, port_part: Array) -> Iterator[FaultTarget]:
    """Only a job that spans leaves uses their uplinks."""
    cluster = target_job.cluster
    nodes = cluster.gpu_node[target_job.gpus]
    if len(np.unique(nodes // cluster.nodes_per_leaf)) == 1 or (kind == "rail" and not cluster.rail_optimised):
        return
    for part in np.unique(port_part[cluster.gpu_port[target_job.gpus]]):
        leaves = cluster.port_leaf[port_part == part]
        uplinks = np.array([part]) if kind == "uplink" else np.flatnonzero(np.isin(cluster.uplink_leaf, leaves))
        if kind == "spine":
            uplinks = uplinks[uplinks % UPLINKS_PER_LEAF == part]
        gpus = np.flatnonzero(port_part[cluster.gpu_port] == part)
        yield FaultTarget(kind, cluster.names[kind][part], gpus, uplinks)


def _feeds(target_job: TargetJob) -> Iterator[FaultTarget]:
    cluster = target_job.cluster
    for rack in target_job.parts("rack", cluster.node_rack[cluster.gpu_node]):
        first = 2 * cluster.names["rack"].index(rack.name or "")
        yield from (
            FaultTarget("feed", cluster.names["feed"][at], rack.gpus, np.array([at])) for at in (first, first + 1)
        )


def _storage(target_job: TargetJob, kind: str) -> Iterator[FaultTarget]:
    """A server with one export is no target: its fault would look the same as a fault of that export."""
    mount = target_job.placement.shapes[target_job.job].mount
    part = mount if kind == "mount" else MOUNT_SERVER[mount]
    if kind == "mount" or np.count_nonzero(part == MOUNT_SERVER) > 1:
        yield FaultTarget(kind, target_job.cluster.names[kind][part], NO_GPUS, np.array([part]))


def _far_gpus(target_job: TargetJob) -> Iterator[FaultTarget]:
    for node in target_job.parts("node", target_job.cluster.gpu_node):
        held = np.intersect1d(node.gpus, target_job.gpus)
        far = held[held % GPUS_PER_NODE >= GPUS_PER_NODE // 2]
        if len(far) < len(held) < GPUS_PER_NODE and len(far):
            yield replace(node, gpus=far)


def _last_stage(target_job: TargetJob) -> list[FaultTarget]:
    gpus = target_job.gpus
    return target_job.own(gpus[-max(len(gpus) // 4, 2 * GPUS_PER_NODE) :])


def with_aggressors(target_job: TargetJob, target: FaultTarget) -> Iterator[FaultTarget]:
    """The target, once for each job that could flood it: one without collectives, with a port on each of its leaves."""
    cluster, placement = target_job.cluster, target_job.placement
    gpu_leaf = cluster.port_leaf[cluster.gpu_port]
    for job, shape in enumerate(placement.shapes):
        gpus = target.gpus[placement.gpu_job[target.gpus] == job]
        if not shape.synchronous and shape.kind == "batch" and {*gpu_leaf[gpus]} == {*gpu_leaf[target.gpus]}:
            yield replace(target, aggressor=job)


TARGETS: dict[str, Callable[[TargetJob], Iterator[FaultTarget] | list[FaultTarget]]] = {
    "gpu": lambda target_job: target_job.parts("gpu", np.arange(len(target_job.cluster.gpu_node))),
    "node": lambda target_job: target_job.parts("node", target_job.cluster.gpu_node),
    "far_gpus": _far_gpus,
    "port": lambda target_job: target_job.parts("port", target_job.cluster.gpu_port),
    "uplink": lambda target_job: _fabric(target_job, "uplink", target_job.cluster.port_uplink),
    "leaf": lambda target_job: _fabric(target_job, "leaf", target_job.cluster.port_leaf),
    "rail": lambda target_job: _fabric(target_job, "rail", target_job.cluster.port_rail),
    "spine": lambda target_job: _fabric(target_job, "spine", target_job.cluster.port_uplink % UPLINKS_PER_LEAF),
    "rack": lambda target_job: target_job.parts("rack", target_job.cluster.node_rack[target_job.cluster.gpu_node]),
    "cooling_loop": lambda target_job: target_job.parts(
        "cooling_loop", target_job.cluster.node_loop[target_job.cluster.gpu_node]
    ),
    "feed": _feeds,
    "mount": lambda target_job: _storage(target_job, "mount"),
    "server": lambda target_job: _storage(target_job, "server"),
    "every_node": lambda target_job: [FaultTarget(None, None, target_job.gpus)],
    "job": lambda target_job: target_job.own(target_job.gpus),
    "last_stage": _last_stage,
    "first_of_each_node": lambda target_job: target_job.own(target_job.gpus[::GPUS_PER_NODE]),
}
