"""The tables of RDMA ports and leaf switches. Healthy traffic meets some congestion too."""

import numpy as np
import polars as pl

from stallscope_correlator.simulation.cluster import LINE_MBIT_PER_S, Array
from stallscope_correlator.simulation.sensors.row_builder import RowBuilder, Tables

LINE_KIB_PER_S = LINE_MBIT_PER_S * 1e6 / 8 / 1024
PACKET_KIB = 4
TICKS_PER_S = 250e6
NOTICES_PER_S = 200_000
"""CNPs to a port that is held back all the time."""
PAUSED = 0.35
"""The part of holding back that PFC does. DCQCN does the rest, by lowering the rate."""
ERRORS_PERIOD_S = 10


def tables(builder: RowBuilder) -> Tables:
    ports = _Ports(builder)
    yield "rdma_port", ports.rdma()
    if builder.cluster.link_layer == "ethernet":
        yield "nic_flow", ports.flow()
    yield "switch_port", pl.concat([ports.far_ends(), _uplinks(builder)], how="diagonal")


class _Ports:
    def __init__(self, builder: RowBuilder) -> None:
        self.builder, cluster = builder, builder.cluster
        resent = 1 / (1 - 0.5 * builder["link_errors"])
        self.tx_kib, self.rx_kib = (np.maximum(builder[way], 0) * LINE_KIB_PER_S for way in ("sent", "received"))
        self.tx_kib = self.tx_kib * resent
        usual = builder.plan.random("routes").lognormal(np.log(0.006), 0.7, len(cluster.port_node))
        incast = np.maximum(builder["sent"], 0) * usual * np.exp(0.8 * builder.noise(self.tx_kib))
        self.held_back = np.clip(builder.noisy(builder["held_back"], 0.1) + incast, 0, 1)
        self.incast = np.minimum(incast, 1)
        self.errors = np.rint(builder.noisy(300 * builder["link_errors"], 0.3)) + builder.random_events(incast, 100_000)
        self.lost = np.rint(self.errors * 40 * np.maximum(builder["sent"], 0)) + builder.random_events(incast, 20_000)
        self.downs = builder["link_down"] > builder.previous("link_down", builder["link_down"])
        self.up = 1 - builder["link_down"]
        self.rate = np.where(self.up, LINE_MBIT_PER_S * (1 - builder["lost_rate"]), np.nan)
        self.interface = [interface(cluster.link_layer, rail) for rail in cluster.port_rail]
        self.totals = {
            "link_errors_total": builder.total("link_errors", self.errors),
            "link_downs_total": builder.total("link_downs", self.downs),
        }

    def rdma(self) -> pl.DataFrame:
        builder = self.builder
        return builder.rows(
            builder.cluster.port_node,
            device=[f"mlx5_{rail}" for rail in builder.cluster.port_rail],
            port=1,
            interface=self.interface,
            link_layer=builder.cluster.link_layer,
            up=self.up,
            rate_mbit_per_s=self.rate,
            interval_ms=1000,
            tx_kib=self.tx_kib,
            rx_kib=self.rx_kib,
            tx_packets=self.tx_kib / PACKET_KIB,
            rx_packets=self.rx_kib / PACKET_KIB,
            out_of_buffer=0,
            lost_packets=self.lost,
            lost_packets_total=builder.total("lost_packets", self.lost),
            **(self._infiniband() if builder.cluster.link_layer == "infiniband" else self._roce()),
        )

    def flow(self) -> pl.DataFrame:
        paused_ms = 1000 * PAUSED * self.held_back**1.5
        return self.builder.rows(
            self.builder.cluster.port_node,
            interface=self.interface,
            interval_ms=1000,
            paused_by_peer_ms=paused_ms,
            paused_peer_ms=0,
            pause_frames_received=40 * paused_ms,
            pause_frames_sent=0,
            tx_kib=1.02 * self.tx_kib,
            rx_kib=1.02 * self.rx_kib,
            host_discards=0,
            host_discards_total=0,
            link_errors=self.errors,
            link_downs=self.downs,
            **self.totals,
        )

    def far_ends(self) -> pl.DataFrame:
        """A leaf holds data back for a port that is slower than its senders."""
        builder, cluster = self.builder, self.builder.cluster
        first_port = np.unique(cluster.port_leaf, return_index=True)[1][cluster.port_leaf]
        number = (np.arange(len(first_port)) - first_port) // (cluster.rails if cluster.rail_optimised else 1) + 1
        slower = np.maximum(builder["received"], 0) * builder["lost_rate"] / (1 - builder["lost_rate"])
        flows = {"tx_kib": self.rx_kib, "rx_kib": self.tx_kib, "link_errors": self.errors, "link_downs": self.downs}
        return builder.rows(
            builder.management(len(number)),
            cluster.switch_period_s,
            switch=(cluster.names["leaf"], cluster.port_leaf),
            port=[str(each) for each in number],
            description=[name.replace("/", " ") for name in cluster.names["port"]],
            up=self.up,
            rate_mbit_per_s=self.rate,
            **_polled(builder, "down", flows, self.incast + slower),
            **self.totals,
        )

    def _infiniband(self) -> dict[str, Array]:
        builder = self.builder
        read = np.where(builder.due(ERRORS_PERIOD_S), 0, np.nan)[:, None]
        return {name: totals + read for name, totals in self.totals.items()} | {
            "transmit_wait_ticks": TICKS_PER_S * self.held_back,
            "link_errors": builder.sum_since_poll("port errors", self.errors, ERRORS_PERIOD_S),
            "link_downs": builder.sum_since_poll("port downs", self.downs, ERRORS_PERIOD_S),
        }

    def _roce(self) -> dict[str, Array]:
        """Marks are seen by the receiver, which is the next node along the same rail, and it notifies the sender."""
        builder, rails = self.builder, self.builder.cluster.rails
        notices = NOTICES_PER_S * self.held_back
        next_allocation = np.arange(len(builder.placement.allocation_job)) + 1
        wraps = np.append(builder.placement.allocation_is_first[1:], True)
        next_allocation[wraps] = np.flatnonzero(builder.placement.allocation_is_first)
        port_allocation = builder.placement.gpu_allocation[np.unique(builder.cluster.gpu_port, return_index=True)[1]]
        receiver = (
            builder.placement.allocation_node[next_allocation[port_allocation]] * rails + builder.cluster.port_rail
        )
        marked = builder.sum_by(notices, receiver, len(receiver))
        return {
            "congestion_notices_received": notices,
            "congestion_notices_sent": marked,
            "ecn_marked_packets": 3 * marked,
        }


def interface(link_layer: str, rail: int) -> str:
    return f"ib{rail}" if link_layer == "infiniband" else f"rdma{rail}"


def _uplinks(builder: RowBuilder) -> pl.DataFrame:
    cluster, load = builder.cluster, np.maximum(builder["uplink_load"], 0)
    tx_kib = load * cluster.uplink_lines * LINE_KIB_PER_S
    rx_kib = builder.noisy(tx_kib * np.where(builder["other_traffic"] > 0, 0.3, 1), 0.05)
    flows = {"tx_kib": tx_kib, "rx_kib": rx_kib, "link_errors": 0 * load, "link_downs": 0 * load}
    return builder.rows(
        builder.management(len(cluster.uplink_leaf)),
        cluster.switch_period_s,
        switch=(cluster.names["leaf"], cluster.uplink_leaf),
        port=[name.partition("/")[2] for name in cluster.names["uplink"]],
        description=cluster.names["spine"] * len(cluster.names["leaf"]),
        up=1,
        rate_mbit_per_s=cluster.uplink_lines * LINE_MBIT_PER_S,
        **_polled(builder, "up", flows, builder.noisy(load * (0.01 + 0.3 * (1 - builder["uplink_share"])), 0.3)),
        link_errors_total=0,
        link_downs_total=0,
    )


def _polled(builder: RowBuilder, way: str, flows: dict[str, Array], held_back: Array) -> dict[str, Array]:
    period_s = builder.cluster.switch_period_s
    if builder.cluster.link_layer == "infiniband":
        flows = flows | {"transmit_wait_ticks": TICKS_PER_S * held_back}
    sums = {name: builder.sum_since_poll(f"{way} {name}", values, period_s) for name, values in flows.items()}
    packets = {"tx_packets": sums["tx_kib"] / PACKET_KIB, "rx_packets": sums["rx_kib"] / PACKET_KIB}
    lossless = dict.fromkeys(("discards", "discards_total"), np.zeros(held_back.shape[1]))
    return sums | packets | lossless | {"interval_ms": builder.interval_ms(period_s)}
