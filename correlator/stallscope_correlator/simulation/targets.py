"""The parts on which a fault could hit a given job."""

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
    seating: JobPlacement
    job: int

    @property
    def gpus(self) -> Array:
        return np.flatnonzero(self.seating.gpu_job == self.job)

    def parts(self, kind: str, gpu_part: Array) -> Iterator[FaultTarget]:
        for part in np.unique(gpu_part[self.gpus]):
            yield FaultTarget(kind, self.cluster.names[kind][part], np.flatnonzero(gpu_part == part))

    def own(self, gpus: Array) -> list[FaultTarget]:
        return [FaultTarget(None, None, gpus, blames_nodes=False)]


def _fabric(victim: TargetJob, kind: str, port_part: Array) -> Iterator[FaultTarget]:
    """Only a job that spans leaves uses their uplinks."""
    cluster = victim.cluster
    nodes = cluster.gpu_node[victim.gpus]
    if len(np.unique(nodes // cluster.nodes_per_leaf)) == 1 or (kind == "rail" and not cluster.rail_optimised):
        return
    for part in np.unique(port_part[cluster.gpu_port[victim.gpus]]):
        leaves = cluster.port_leaf[port_part == part]
        uplinks = np.array([part]) if kind == "uplink" else np.flatnonzero(np.isin(cluster.uplink_leaf, leaves))
        if kind == "spine":
            uplinks = uplinks[uplinks % UPLINKS_PER_LEAF == part]
        gpus = np.flatnonzero(port_part[cluster.gpu_port] == part)
        yield FaultTarget(kind, cluster.names[kind][part], gpus, uplinks)


def _feeds(victim: TargetJob) -> Iterator[FaultTarget]:
    cluster = victim.cluster
    for rack in victim.parts("rack", cluster.node_rack[cluster.gpu_node]):
        first = 2 * cluster.names["rack"].index(rack.name or "")
        yield from (
            FaultTarget("feed", cluster.names["feed"][at], rack.gpus, np.array([at])) for at in (first, first + 1)
        )


def _storage(victim: TargetJob, kind: str) -> Iterator[FaultTarget]:
    """A server with one export could not be told from that export."""
    mount = victim.seating.shapes[victim.job].mount
    part = mount if kind == "mount" else MOUNT_SERVER[mount]
    if kind == "mount" or np.count_nonzero(part == MOUNT_SERVER) > 1:
        yield FaultTarget(kind, victim.cluster.names[kind][part], NO_GPUS, np.array([part]))


def _far_gpus(victim: TargetJob) -> Iterator[FaultTarget]:
    for node in victim.parts("node", victim.cluster.gpu_node):
        held = np.intersect1d(node.gpus, victim.gpus)
        far = held[held % GPUS_PER_NODE >= GPUS_PER_NODE // 2]
        if len(far) < len(held) < GPUS_PER_NODE and len(far):
            yield replace(node, gpus=far)


def _last_stage(victim: TargetJob) -> list[FaultTarget]:
    gpus = victim.gpus
    return victim.own(gpus[-max(len(gpus) // 4, 2 * GPUS_PER_NODE) :])


def with_aggressors(victim: TargetJob, target: FaultTarget) -> Iterator[FaultTarget]:
    """The same part, once for each job without collectives that has a port on every leaf that the part spans."""
    cluster, seating = victim.cluster, victim.seating
    gpu_leaf = cluster.port_leaf[cluster.gpu_port]
    for job, shape in enumerate(seating.shapes):
        gpus = target.gpus[seating.gpu_job[target.gpus] == job]
        if not shape.synchronous and shape.kind == "batch" and {*gpu_leaf[gpus]} == {*gpu_leaf[target.gpus]}:
            yield replace(target, aggressor=job)


TARGETS: dict[str, Callable[[TargetJob], Iterator[FaultTarget] | list[FaultTarget]]] = {
    "gpu": lambda victim: victim.parts("gpu", np.arange(len(victim.cluster.gpu_node))),
    "node": lambda victim: victim.parts("node", victim.cluster.gpu_node),
    "far_gpus": _far_gpus,
    "port": lambda victim: victim.parts("port", victim.cluster.gpu_port),
    "uplink": lambda victim: _fabric(victim, "uplink", victim.cluster.port_uplink),
    "leaf": lambda victim: _fabric(victim, "leaf", victim.cluster.port_leaf),
    "rail": lambda victim: _fabric(victim, "rail", victim.cluster.port_rail),
    "spine": lambda victim: _fabric(victim, "spine", victim.cluster.port_uplink % UPLINKS_PER_LEAF),
    "rack": lambda victim: victim.parts("rack", victim.cluster.node_rack[victim.cluster.gpu_node]),
    "cooling_loop": lambda victim: victim.parts("cooling_loop", victim.cluster.node_loop[victim.cluster.gpu_node]),
    "feed": _feeds,
    "mount": lambda victim: _storage(victim, "mount"),
    "server": lambda victim: _storage(victim, "server"),
    "every_node": lambda victim: [FaultTarget(None, None, victim.gpus)],
    "job": lambda victim: victim.own(victim.gpus),
    "last_stage": _last_stage,
    "first_of_each_node": lambda victim: victim.own(victim.gpus[::GPUS_PER_NODE]),
}
