"""The RDMA fabric: a collective goes at the pace of its slowest port, and flows share each uplink fairly."""

import numpy as np

from stallscope_correlator.simulation.cluster import ETHERNET_MBIT_PER_S, LINE_MBIT_PER_S, Array
from stallscope_correlator.simulation.physics import FOREVER_S, Moment, RandomDrift
from stallscope_correlator.simulation.plan import Plan

CROSSING = 0.22
"""The share of a collective's traffic that leaves its leaf, if the job spans leaves."""
PCIE_HEADROOM = 1.25


class FabricModel:
    def __init__(self, plan: Plan) -> None:
        cluster, placement = self._cluster, _ = plan.cluster, plan.placement
        group = (cluster.gpu_node // cluster.nodes_per_leaf).astype(float)
        spans = placement.highest(group) > placement.mean(group)
        crosses = (spans & (placement.job["exchange"] > 0))[placement.gpu_job]
        self._port_gpus = np.bincount(cluster.gpu_port)
        self._crosses = np.bincount(cluster.gpu_port, crosses) > 0
        self._burst = self._on_uplinks(np.ones(len(cluster.port_node)))
        self._bursts = RandomDrift(plan.random("fabric"), len(cluster.uplink_leaf), 4)
        self._floods = [
            (fault.target.shared, np.unique(cluster.gpu_port[gpus[placement.gpu_job[gpus] == fault.target.aggressor]]))
            for fault in plan.faults
            if fault.target.aggressor is not None
            for gpus in [fault.target.gpus]
        ]

    def set_speeds(self, now: Moment) -> None:
        """How fast each GPU can send, as a share of the line rate."""
        cluster = self._cluster
        now["other_traffic"] = now["traffic_rivals"] * np.exp(0.15 * self._bursts.step())
        now["uplink_share"] = 1 / np.maximum(self._burst + now["other_traffic"], 1)
        now["path_share"] = np.where(self._crosses, now["uplink_share"][cluster.port_uplink], 1)
        link = (1 - now["lost_rate"]) * (1 - now["link_errors"]) * (1 - now["link_down"])
        pcie = PCIE_HEADROOM * (1 - now["lost_lanes"]) * self._port_gpus[cluster.gpu_port]  # GPUs share their port.
        speed = np.minimum(np.minimum(link, now["path_share"])[cluster.gpu_port], pcie)
        over_tcp = now["tcp_collectives"] * ETHERNET_MBIT_PER_S / (cluster.rails * LINE_MBIT_PER_S)
        speed = np.where(over_tcp > 0, over_tcp, speed)
        now["send_speed"] = np.maximum(speed, 1 / FOREVER_S)

    def carry(self, now: Moment) -> None:
        """Traffic in shares of the line rate, and the share of time for which each port was held back."""
        cluster = self._cluster
        over_rdma = now["tcp_collectives"] == 0
        sent = np.bincount(cluster.gpu_port, now["gpu_sent"] * over_rdma) / self._port_gpus
        held_back = (
            np.bincount(cluster.gpu_port, now["sending"] * over_rdma) / self._port_gpus * (1 - now["path_share"])
        )
        collectives = self._on_uplinks(sent)
        rivals = np.minimum(now["other_traffic"], np.maximum(0.97 - collectives, 0))
        now["received"] = sent.copy()
        for uplinks, ports in self._floods:
            sent[ports] += min(rivals[uplinks].sum() * cluster.uplink_lines / len(ports), 0.95)
            held_back[ports] += (1 - now["uplink_share"][uplinks].mean()) * rivals[uplinks].mean()
        now["sent"], now["held_back"], now["uplink_load"] = sent, held_back, collectives + rivals

    def _on_uplinks(self, sent: Array) -> Array:
        cluster = self._cluster
        lines = np.bincount(cluster.port_uplink, sent * self._crosses, len(cluster.uplink_leaf))
        return lines * CROSSING / cluster.uplink_lines
