"""The Ethernet that carries NFS and the bystanders' traffic. A few retransmits are normal."""

import numpy as np

from stallscope_correlator.simulation.sensors.process_activity import ProcessActivity
from stallscope_correlator.simulation.sensors.row_builder import RowBuilder, Tables

SEGMENT_KIB = 8.7


def tables(seen: RowBuilder) -> Tables:
    effort, seating = ProcessActivity(seen), seen.seating
    read_kib = seen.added(effort.read_kib * ~seating.seat["local_data"], seating.seat_node, seen.cluster.nodes)
    written_kib = seen.added(effort.written_kib, seating.seat_node, seen.cluster.nodes)
    rx_kib = seen.noisy(20 + read_kib + 200_000 * seen["bystander"], 0.05)
    tx_kib = seen.noisy(30 + written_kib + 0.004 * rx_kib, 0.05)
    segments_in, segments_out = 10 + rx_kib / SEGMENT_KIB, 10 + (tx_kib + 0.1 * rx_kib) / SEGMENT_KIB
    faultless = dict.fromkeys(("rx_drops", "tx_drops", "errors", "errors_total"), 0)
    yield (
        "nic",
        seen.rows(
            seen.nodes,
            interface="eth0",
            interval_ms=1000,
            up=1,
            speed_mbit_per_s=200_000,
            rx_kib=rx_kib,
            tx_kib=tx_kib,
            rx_packets=segments_in,
            tx_packets=segments_out,
            **faultless,
        ),
    )
    retransmits = segments_out * 3e-4 * np.exp(seen.noise(segments_out))
    yield (
        "tcp",
        seen.rows(
            seen.nodes,
            interval_ms=1000,
            connections=40,
            segments_in=segments_in,
            segments_out=segments_out,
            retransmits=retransmits,
            timeouts=0,
            out_of_order=retransmits / 6,
        ),
    )
