"""The `nic` and `tcp` tables: NFS, other programs' traffic, and collectives that do not use RDMA."""

import numpy as np

from stallscope_correlator.simulation.cluster import ETHERNET_MBIT_PER_S, GPUS_PER_NODE
from stallscope_correlator.simulation.sensors.network import LINE_KIB_PER_S
from stallscope_correlator.simulation.sensors.process_activity import ProcessActivity
from stallscope_correlator.simulation.sensors.row_builder import RowBuilder, Tables

SEGMENT_KIB = 8.7


def tables(builder: RowBuilder) -> Tables:
    processes, placement = ProcessActivity(builder), builder.placement
    read_kib = builder.sum_by(
        processes.read_kib * ~placement.allocation["local_data"], placement.allocation_node, builder.cluster.nodes
    )
    written_kib = builder.sum_by(processes.written_kib, placement.allocation_node, builder.cluster.nodes)
    over_tcp = builder.sum_by(
        builder["gpu_sent"] * (builder["tcp_collectives"] > 0), builder.cluster.gpu_node, builder.cluster.nodes
    )
    collective_kib = np.maximum(over_tcp, 0) * LINE_KIB_PER_S * builder.cluster.rails / GPUS_PER_NODE
    rx_kib = builder.noisy(20 + collective_kib + read_kib + 200_000 * builder["other_load"], 0.05)
    tx_kib = builder.noisy(30 + collective_kib + written_kib + 0.004 * rx_kib, 0.05)
    segments_in, segments_out = 10 + rx_kib / SEGMENT_KIB, 10 + (tx_kib + 0.1 * rx_kib) / SEGMENT_KIB
    no_errors = dict.fromkeys(("rx_drops", "tx_drops", "errors", "errors_total"), 0)
    yield (
        "nic",
        builder.rows(
            builder.nodes,
            interface="eth0",
            interval_ms=1000,
            up=1,
            speed_mbit_per_s=ETHERNET_MBIT_PER_S,
            rx_kib=rx_kib,
            tx_kib=tx_kib,
            rx_packets=segments_in,
            tx_packets=segments_out,
            **no_errors,
        ),
    )
    retransmits = segments_out * builder.cluster.tcp_retransmit_share * np.exp(0.7 * builder.noise(segments_out) - 0.25)
    yield (
        "tcp",
        builder.rows(
            builder.nodes,
            interval_ms=1000,
            connections=40,
            segments_in=segments_in,
            segments_out=segments_out,
            retransmits=retransmits,
            timeouts=0,
            out_of_order=retransmits / 6,
        ),
    )
