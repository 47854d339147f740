"""node_exporter: pressure, memory, disks, NFS, Ethernet, TCP and RDMA ports."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from stallscope_collector.sources.network.ethernet import VIRTUAL_ENDS
from stallscope_collector.sources.network.infiniband import NARROW_BITS
from stallscope_collector.sources.storage.block import LEFT_OUT, STACKED
from stallscope_correlator.inputs.prometheus.exporters.declaration import Exporter, Metric, Reading, TableMapping
from stallscope_correlator.inputs.prometheus.samples import Floats

KIB, MIB, MBIT, MS = 2**-10, 2**-20, 8e-6, 1000
ACTIVE = 4
"""The state of an RDMA port that is up."""
NFS_OPERATIONS = "READ|WRITE|COMMIT|GETATTR|LOOKUP|ACCESS|OPEN|OPEN_NOATTR|CLOSE|CREATE|READDIR|READDIRPLUS"
"""Those that jobs wait for. Each mount has some fifty more."""
_UNUSED_DEVICES = "|".join([*(f"{prefix}.*" for prefix in VIRTUAL_ENDS), r"loop\d+", LEFT_OUT.pattern])


def _flows(prefix: str, **columns: tuple[str, float]) -> list[Metric]:
    return [Metric(column, f"node_{prefix}{name}", factor, "flow") for column, (name, factor) in columns.items()]


def _errors(column: str, prefix: str, **ceilings: str) -> list[Metric]:
    """Counters that add up to one column and its total. Each has its name in sysfs, if it can stick at a ceiling."""

    def metric(column: str, name: str, read: Reading) -> Metric:
        ceiling = 2 ** NARROW_BITS.get(ceilings[name], 64) - 1
        return Metric(column, f"node_{prefix}{name}_total", 1, read, lambda values: values == ceiling)

    return [
        each for name in ceilings for each in (metric(column, name, "count"), metric(f"{column}_total", name, "level"))
    ]


def _is_no_wait_count(values: Floats) -> NDArray[np.bool_]:
    """On RoCE it is always 0, and the exporter does not say which kind a port is."""
    return np.asarray((values == 0) | (values == 2 ** NARROW_BITS["port_xmit_wait"] - 1))


HOST = TableMapping(
    "host",
    [
        *_flows(
            "pressure_", **{f"{n}_pressure_ms": (f"{n}_waiting_seconds_total", MS) for n in ("cpu", "io", "memory")}
        ),
        *_flows("vmstat_", swap_in_pages=("pswpin", 1), major_faults=("pgmajfault", 1)),
        Metric("oom_kills", "node_vmstat_oom_kill", read="count"),
        Metric("memory_total_mib", "node_memory_MemTotal_bytes", MIB),
        Metric("memory_available_mib", "node_memory_MemAvailable_bytes", MIB),
        Metric("memory_dirty_mib", "node_memory_Dirty_bytes", MIB),
    ],
)
DISK = TableMapping(
    "disk",
    _flows(
        "disk_",
        reads=("reads_completed_total", 1),
        writes=("writes_completed_total", 1),
        read_kib=("read_bytes_total", KIB),
        written_kib=("written_bytes_total", KIB),
        read_ms=("read_time_seconds_total", MS),
        write_ms=("write_time_seconds_total", MS),
        busy_ms=("io_time_seconds_total", MS),
        queue_ms=("io_time_weighted_seconds_total", MS),
    ),
    {"device": col("device"), "stacked": col("device").str.contains(f"^({'|'.join(STACKED)})").cast(pl.Int64)},
)

_EXPORT = pl.coalesce(col("export").replace("", None), "device")
MOUNT = TableMapping(
    "mount",
    [
        *_flows(
            "mountstats_nfs_",
            operations=("operations_requests_total", 1),
            wait_ms=("operations_request_time_seconds_total", MS),
            read_kib=("total_read_bytes_total", KIB),
            written_kib=("total_write_bytes_total", KIB),
        ),
        # From release 1.8 the exporter says why it cannot read a mount. A lack of rights is no hang.
        Metric("hung", "node_filesystem_device_error", series=col("device_error") == "mountpoint timeout"),
        Metric("hung", "node_filesystem_device_error", is_blank=lambda values: values != 0),
    ],
    {"file_system": _EXPORT, "server": _EXPORT.str.split(":/").list.first()},
    parts=("operation",),
)
NIC = TableMapping(
    "nic",
    [
        *_flows(
            "network_",
            rx_kib=("receive_bytes_total", KIB),
            tx_kib=("transmit_bytes_total", KIB),
            rx_drops=("receive_drop_total", 1),
            tx_drops=("transmit_drop_total", 1),
        ),
        *_errors("errors", "network_", receive_errs="", transmit_errs=""),
        Metric("speed_mbit_per_s", "node_network_speed_bytes", MBIT, is_blank=lambda values: values <= 0),
    ],
    {"interface": col("device")},
    summed=("errors", "errors_total"),
)
TCP = TableMapping(
    "tcp",
    _flows(
        "netstat_Tcp",
        segments_in=("_InSegs", 1),
        segments_out=("_OutSegs", 1),
        retransmits=("_RetransSegs", 1),
        timeouts=("Ext_TCPTimeouts", 1),
        out_of_order=("Ext_TCPOFOQueue", 1),
    ),
)
RDMA_PORT = TableMapping(
    "rdma_port",
    [
        *_flows(
            "infiniband_",
            tx_kib=("port_data_transmitted_bytes_total", KIB),
            rx_kib=("port_data_received_bytes_total", KIB),
            tx_packets=("port_packets_transmitted_total", 1),
            rx_packets=("port_packets_received_total", 1),
            congestion_notices_received=("rp_cnp_packets_handled_total", 1),
            congestion_notices_sent=("np_cnp_packets_sent_total", 1),
        ),
        Metric("transmit_wait_ticks", "node_infiniband_port_transmit_wait_total", 1, "flow", _is_no_wait_count),
        Metric("rate_mbit_per_s", "node_infiniband_rate_bytes_per_second", MBIT),
        Metric("state", "node_infiniband_state_id"),
        *_errors(
            "link_errors",
            "infiniband_",
            symbol_error="symbol_error",
            port_errors_received="port_rcv_errors",
            link_error_recovery="link_error_recovery",
        ),
        *_errors("link_downs", "infiniband_", link_downed="link_downed"),
        *_errors(
            "lost_packets",
            "infiniband_",
            port_discards_transmitted="port_xmit_discards",
            packet_sequence_errors="",
            local_ack_timeout_errors="",
        ),
    ],
    {"device": col("device"), "port": col("port").cast(pl.Int64, strict=False)},
    summed=("link_errors", "link_errors_total", "lost_packets", "lost_packets_total"),
    derived={
        "up": (col("state") == ACTIVE).cast(pl.Int64),
        "rate_mbit_per_s": pl.when(col("state").fill_null(ACTIVE) == ACTIVE).then("rate_mbit_per_s"),
    },
)

NODE_EXPORTER = Exporter(
    "node_exporter",
    "node_uname_info|node_memory_MemTotal_bytes|node_pressure_io_waiting_seconds_total",
    (HOST, DISK, MOUNT, NIC, TCP, RDMA_PORT),
    ("device", "port", "export", "operation", "device_error"),
    f'device!~`{_UNUSED_DEVICES}`,operation=~"|{NFS_OPERATIONS}",fstype=~"|nfs4?"',
)
