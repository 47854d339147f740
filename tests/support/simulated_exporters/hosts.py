"""The series of node_exporter and cAdvisor."""

from collections.abc import Iterator

import polars as pl
from polars import col

from tests.support.simulated_exporters.scraper import Family, Scraper

NODE_PORT, CADVISOR_PORT, KIB = 9100, 8080, 1024
_PRESSURES = {
    f"pressure_{each}_waiting_seconds_total": col(f"{each}_pressure_ms") / 1000 for each in ("cpu", "io", "memory")
}

# By table: the labels, and the counters.
COUNTERS: dict[str, tuple[dict[str, pl.Expr], dict[str, pl.Expr]]] = {
    "host": ({}, _PRESSURES | {"vmstat_pswpin": col("swap_in_pages"), "vmstat_pgmajfault": col("major_faults")}),
    "disk": (
        {"device": col("device")},
        {
            "disk_reads_completed_total": col("reads"),
            "disk_read_bytes_total": col("read_kib") * KIB,
            "disk_written_bytes_total": col("written_kib") * KIB,
            "disk_read_time_seconds_total": col("read_ms") / 1000,
            "disk_io_time_weighted_seconds_total": col("queue_ms") / 1000,
        },
    ),
    "mount": (
        {"export": col("file_system")},
        {
            "mountstats_nfs_operations_requests_total": col("operations"),
            "mountstats_nfs_operations_request_time_seconds_total": col("wait_ms") / 1000,
            "mountstats_nfs_total_read_bytes_total": col("read_kib") * KIB,
            "mountstats_nfs_total_write_bytes_total": col("written_kib") * KIB,
        },
    ),
    "nic": (
        {"device": col("interface")},
        {"network_receive_bytes_total": col("rx_kib") * KIB, "network_transmit_bytes_total": col("tx_kib") * KIB},
    ),
    "tcp": (
        {},
        {
            "netstat_Tcp_InSegs": col("segments_in"),
            "netstat_Tcp_OutSegs": col("segments_out"),
            "netstat_Tcp_RetransSegs": col("retransmits"),
            "netstat_TcpExt_TCPTimeouts": col("timeouts"),
        },
    ),
    "rdma_port": (
        {"device": col("device"), "port": col("port")},
        {
            "infiniband_port_data_transmitted_bytes_total": col("tx_kib") * KIB,
            "infiniband_port_data_received_bytes_total": col("rx_kib") * KIB,
            "infiniband_port_packets_transmitted_total": col("tx_packets"),
            "infiniband_port_packets_received_total": col("rx_packets"),
            "infiniband_port_transmit_wait_total": col("transmit_wait_ticks"),
            "infiniband_port_errors_received_total": col("link_errors"),
            "infiniband_link_downed_total": col("link_downs"),
            "infiniband_packet_sequence_errors_total": col("lost_packets"),
            "infiniband_rp_cnp_packets_handled_total": col("congestion_notices_received"),
            "infiniband_np_cnp_packets_sent_total": col("congestion_notices_sent"),
        },
    ),
}
GAUGES = {
    "host": {"memory_MemTotal_bytes": col("memory_total_mib") * KIB**2},
    "nic": {"network_speed_bytes": col("speed_mbit_per_s") * 125_000},
    "rdma_port": {
        "infiniband_rate_bytes_per_second": col("rate_mbit_per_s") * 125_000,
        "infiniband_state_id": 1 + 3 * col("up"),
    },
}


def node_exporter(scraper: Scraper) -> Iterator[Family]:
    for table, (labels, counters) in COUNTERS.items():
        target = scraper.target(NODE_PORT, scraper.frames[table], **labels)
        for name, value in counters.items():
            operation = {"operation": "READ"} if "_operations_" in name else {}
            yield from target.family(f"node_{name}", value, "counter", **operation)
        for name, value in GAUGES.get(table, {}).items():
            yield from target.family(f"node_{name}", value)
    error = pl.when(col("hung") == 1).then(pl.lit("mountpoint timeout"))
    mounts = scraper.target(NODE_PORT, scraper.frames["mount"], device=col("file_system"), device_error=error)
    yield from mounts.family("node_filesystem_device_error", col("hung"), fstype="nfs4")


def cadvisor(scraper: Scraper) -> Iterator[Family]:
    yield from scraper.target(CADVISOR_PORT, scraper.frames["host"]).family("machine_cpu_cores", col("cpus"))
    target = scraper.target(CADVISOR_PORT, scraper.frames["cgroup"], id=col("workload"))
    counters = _PRESSURES | {
        "cpu_usage_seconds_total": col("cpu_ms") / 1000,
        "cpu_cfs_throttled_seconds_total": col("cpu_throttled_ms") / 1000,
        "fs_writes_bytes_total": col("disk_written_kib") * KIB,
    }
    for name, value in counters.items():
        yield from target.family(f"container_{name}", value, "counter")
