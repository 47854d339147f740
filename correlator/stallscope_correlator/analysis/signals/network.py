"""Signals of the network: a job's own TCP connections, and its nodes' Ethernet and RDMA ports."""

import polars as pl
from polars import col

from stallscope_correlator.analysis.signals.declaration import (
    BLOCK_S,
    Signal,
    SignalGroup,
    mib_per_second,
    per_second,
    time_share,
)

MBIT_PER_MIB = 8.388608
FEWEST_SEGMENTS, FEWEST_PACKETS = 1000, 100_000
"""Each second. On a link that carries less, a share of them is mostly chance."""
LEAST_SENT_KIB = 100
"""With less, a round trip is mostly the peer's delayed acknowledgement."""
_IS_ROUGH = col("rtt_step_us") > 1
"""In a pod that the agent may not enter, it sees only whether data is on its way at the instant of reading."""
_IS_LOOPBACK = col("interface") == "lo"
_BUSIER_WAY_MIB = mib_per_second(pl.max_horizontal("rx_kib", "tx_kib"))
_PORT = "node", "device", "interface"
_PACKETS = per_second(pl.max_horizontal("tx_packets", "rx_packets"))


def _per_packet(increase: pl.Expr) -> pl.Expr:
    return pl.when(_PACKETS >= FEWEST_PACKETS).then(per_second(increase) / _PACKETS)


GROUPS = (
    SignalGroup(
        "job_tcp",
        ("node", "workload"),
        "workload",
        {
            "own_segments": Signal(per_second("segments_out")),
            "own_retransmits": Signal(per_second("retransmits"), "the job's TCP retransmits: {:,.0f}/s"),
            "own_retransmitted": Signal(
                per_second("retransmits"),
                "share of the job's TCP segments that were sent again: {:.2%}",
                per=("own_segments", FEWEST_SEGMENTS),
            ),
            "own_sent_mib": Signal(mib_per_second("sent_kib"), "sent by the job over TCP: {:,.2f} Gbit/s"),
            "own_sending": Signal(
                pl.when(_IS_ROUGH)
                .then(col("sending").sign())
                .otherwise(time_share(col("sending_ms") - col("receiver_limited_ms").fill_null(0))),
                "time for which the job's data was in the network: {:.0%}",
            ),
            "own_queueing_ms": Signal(
                pl.when(col("sent_kib") >= LEAST_SENT_KIB).then(col("queueing_us") / 1000),
                "queueing delay on the job's connections: {:,.1f} ms",
            ),
            "own_rough_rtt_ms": Signal(
                pl.when(_IS_ROUGH, col("sending") > 0).then(col("rtt_us") / 1000),
                "round-trip time of the job's connections: about {:,.0f} ms",
            ),
        },
        valid_s=BLOCK_S,  # On a busy node, its rows are up to two blocks apart.
    ),
    SignalGroup(
        "tcp",
        ("node",),
        "node",
        {
            "segments_out": Signal(per_second("segments_out")),
            "segments_in": Signal(per_second("segments_in")),
            "retransmits": Signal(per_second("retransmits"), "the node's TCP retransmits: {:,.0f}/s"),
            "retransmitted": Signal(
                per_second("retransmits"),
                "share of the node's TCP segments that were sent again: {:.2%}",
                per=("segments_out", FEWEST_SEGMENTS),
            ),
            "out_of_order": Signal(
                per_second("out_of_order"),
                "share of the node's TCP segments that arrived after a gap: {:.1%}",
                per=("segments_in", FEWEST_SEGMENTS),
            ),
            "tcp_timeouts": Signal(per_second("timeouts"), "the node's TCP timeouts: {:,.1f}/s"),
        },
    ),
    SignalGroup(
        "nic",
        ("node", "interface"),
        "node",
        {
            # An interface that has never carried traffic has no rows, so any row shows that the others are silent.
            "sent_mib": Signal(mib_per_second("tx_kib") * ~_IS_LOOPBACK, "sent by the node: {:,.2f} Gbit/s"),
            "received_mib": Signal(mib_per_second("rx_kib") * ~_IS_LOOPBACK),
            "loopback_mib": Signal(mib_per_second("tx_kib") * _IS_LOOPBACK),
            "link_load": Signal(
                _BUSIER_WAY_MIB * MBIT_PER_MIB / col("speed_mbit_per_s"), "load on the node's busiest link: {:.0%}"
            ),
            "link_errors": Signal(per_second("errors"), "errors on the node's links: {:,.0f}/s"),
        },
    ),
    SignalGroup(
        "rdma_port",
        _PORT,
        "node",
        {
            "rdma_mib": Signal(mib_per_second("tx_kib"), "sent by its busiest RDMA port: {:,.1f} Gbit/s"),
            "exchanged_mib": Signal(mib_per_second(pl.min_horizontal("tx_kib", "rx_kib"))),
            "ports_down": Signal(1 - col("up"), combine="mean"),
            "port_mbit": Signal(
                pl.when(col("tx_kib") > 0).then("rate_mbit_per_s"),
                "rate of its slowest RDMA port: {:,.0f} Gbit/s",
                "min",
            ),
            "best_port_mbit": Signal(pl.when(col("tx_kib") > 0).then("rate_mbit_per_s")),
            "port_load": Signal(
                mib_per_second("tx_kib") * MBIT_PER_MIB / col("rate_mbit_per_s"),
                "load on its fullest RDMA port: {:.0%}",
            ),
            "transmit_wait": Signal(
                per_second("transmit_wait_ticks"), "ticks in which the fabric held a port back: {:,.0f}/s"
            ),
            "unread_wait": Signal((col("link_layer") == "infiniband") & col("transmit_wait_ticks").is_null()),
            "notices": Signal(per_second("congestion_notices_received")),
            "notified": Signal(
                _per_packet(pl.max_horizontal("congestion_notices_received", "congestion_notices_sent")),
                "share of RDMA packets that drew a congestion notice: {:.3%}",
            ),
            "slowed_by_notices": Signal(_per_packet(col("congestion_notices_received"))),
            "rdma_losses": Signal(per_second("lost_packets"), "lost RDMA packets: {:,.0f}/s"),
        },
    ),
    SignalGroup(
        "rdma_port",
        _PORT,
        "node",
        {
            "port_errors": Signal(
                col("link_errors") * 10_000 / col("interval_ms").fill_null(0).clip(10_000),
                "link errors on an RDMA port: {:,.0f} in 10 s",
            ),
            "link_downs": Signal(col("link_downs"), "times an RDMA link went down: {:,.0f}", is_total=True),
        },
        rows=col("link_errors").is_not_null() | col("link_downs").is_not_null(),
        valid_s=10,
    ),
    SignalGroup(
        "nic_flow",
        ("node", "interface"),
        "node",
        {
            "paused": Signal(time_share("paused_by_peer_ms"), "time in which the switch paused the node: {:.0%}"),
            "pausing": Signal(time_share("paused_peer_ms"), "time in which the node paused the switch: {:.0%}"),
            "wire_errors": Signal(per_second("link_errors"), "link errors on a port: {:,.0f}/s"),
            "wire_mib": Signal(mib_per_second("tx_kib")),
        },
    ),
)
