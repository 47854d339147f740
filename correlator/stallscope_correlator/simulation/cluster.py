"""The simulated hardware: how many of each part there are, what each is called, and which depends on which."""

import math
from functools import cached_property
from typing import Any, Literal

import msgspec
import numpy as np
from numpy.typing import NDArray

from stallscope_correlator.simulation.gpu_models import GPU_MODELS, GpuSpecification

Array = NDArray[Any]

GPUS_PER_NODE = 8
NODES_PER_RACK = 4
NODES_PER_LOOP = 8
UPLINKS_PER_LEAF = 2
LINE_MBIT_PER_S = 400_000
ETHERNET_MBIT_PER_S = 200_000
EXPORTS = ("datasets", "scratch", "projects")
MOUNT_SERVER = np.array([0, 0, 1])


class Cluster(msgspec.Struct, kw_only=True, dict=True):
    """Each array named `a_b` gives, for every `a`, the index of its `b`."""

    nodes: int
    site: int = 0
    """Clusters of different sites share no name, so they can share a data directory."""
    prefix: str = ""
    """What every name begins with."""
    link_layer: Literal["infiniband", "ethernet"] = "infiniband"
    link_efficiency: float = 0.94
    """The share of the line rate that a collective reaches. Published nccl-tests results lie from 0.8 to 0.97."""
    tcp_retransmit_share: float = 3e-4
    gpu_model: Literal["H200", "A100", "A100 with DCGM"] = "H200"
    rails: int = 4
    """RDMA ports in each node."""
    rail_optimised: bool = True
    """Whether each rail has leaves of its own. If not, all of a node's ports go to one leaf."""
    nodes_per_leaf: int = 8
    liquid_cooled: bool = False
    feed_rated_w: int = 19_000
    switch_period_s: int = 10
    facility_period_s: int = 10
    missing_share: float = 0.05
    clock_error_s: float = 0.4
    """The spread of what is left of the nodes' clock offsets after correction."""

    @property
    def gpu_specification(self) -> GpuSpecification:
        return GPU_MODELS[self.gpu_model]

    @cached_property
    def gpu_node(self) -> Array:
        return np.arange(self.nodes * GPUS_PER_NODE) // GPUS_PER_NODE

    @cached_property
    def gpu_port(self) -> Array:
        return np.arange(self.nodes * GPUS_PER_NODE) * self.rails // GPUS_PER_NODE

    @cached_property
    def port_node(self) -> Array:
        return np.arange(self.nodes * self.rails) // self.rails

    @cached_property
    def port_rail(self) -> Array:
        return np.arange(self.nodes * self.rails) % self.rails

    @cached_property
    def port_leaf(self) -> Array:
        group = self.port_node // self.nodes_per_leaf
        return group * self.rails + self.port_rail if self.rail_optimised else group

    @cached_property
    def port_uplink(self) -> Array:
        """Routes are static, so each port's traffic leaves its leaf by one uplink."""
        return np.asarray(self.port_leaf * UPLINKS_PER_LEAF + (self.port_node + self.port_rail) % UPLINKS_PER_LEAF)

    @cached_property
    def uplink_leaf(self) -> Array:
        return np.arange((self.port_leaf.max() + 1) * UPLINKS_PER_LEAF) // UPLINKS_PER_LEAF

    @property
    def uplink_lines(self) -> int:
        """An uplink's rate, in multiples of a node port's. A leaf is oversubscribed by at most four to one."""
        return math.ceil(self.nodes_per_leaf * (1 if self.rail_optimised else self.rails) / (4 * UPLINKS_PER_LEAF))

    @cached_property
    def node_rack(self) -> Array:
        return np.arange(self.nodes) // NODES_PER_RACK

    @cached_property
    def node_loop(self) -> Array:
        return np.arange(self.nodes) // NODES_PER_LOOP

    @cached_property
    def names(self) -> dict[str, list[str]]:
        """Every part's name, by its kind. Each rack has two feeds, A and then B."""

        def numbered(stem: str, count: int) -> list[str]:
            return [f"{self._prefix}{stem}{number + 1:02}" for number in range(count)]

        nodes, racks = numbered("gpu", self.nodes), numbered("rack", self.node_rack[-1] + 1)
        leaves, servers = numbered("leaf", self.uplink_leaf[-1] + 1), numbered("nfs", MOUNT_SERVER[-1] + 1)
        return {
            "gpu": [f"GPU-{self.site:08x}-0000-4000-8000-{index:012x}" for index in range(len(self.gpu_node))],
            "node": nodes,
            "port": [f"{node}/mlx5_{rail}" for node in nodes for rail in range(self.rails)],
            "leaf": leaves,
            "uplink": [f"{leaf}/{33 + number}" for leaf in leaves for number in range(UPLINKS_PER_LEAF)],
            "rail": numbered("rail", self.rails),
            "spine": numbered("spine", UPLINKS_PER_LEAF),
            "rack": racks,
            "feed": [f"{rack}-pdu-{side}" for rack in racks for side in "ab"],
            "cooling_loop": numbered("cdu", self.node_loop[-1] + 1),
            "server": servers,
            "mount": [f"{servers[server]}:/{export}" for server, export in zip(MOUNT_SERVER, EXPORTS, strict=True)],
        }

    @property
    def management_host(self) -> str:
        return f"{self._prefix}mgmt"

    @property
    def _prefix(self) -> str:
        return self.prefix + (f"s{self.site}-" if self.site else "")
