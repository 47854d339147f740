"""node_exporter's series as minutes of `host`, `tcp` and `rdma_port`."""

from collections.abc import Callable, Iterator

from stallscope_collector.sources.values import integer
from stallscope_collector.tables import TABLES
from stallscope_correlator.inputs.importing.prometheus import node_names
from stallscope_correlator.inputs.importing.prometheus.series import Grid, Labels, SeriesPage

INTRODUCTION = "node_uname_info"
KIB, MIB = 2**-10, 2**-20
# For each column its metric, with the factor to its unit.
COLUMNS: dict[str, dict[str, tuple[str, float]]] = {
    "host": {
        "cpu_pressure_ms": ("node_pressure_cpu_waiting_seconds_total", 1000),
        "io_pressure_ms": ("node_pressure_io_waiting_seconds_total", 1000),
        "memory_pressure_ms": ("node_pressure_memory_waiting_seconds_total", 1000),
        "memory_total_mib": ("node_memory_MemTotal_bytes", MIB),
        "memory_available_mib": ("node_memory_MemAvailable_bytes", MIB),
    },
    "tcp": {
        "segments_out": ("node_netstat_Tcp_OutSegs", 1),
        "retransmits": ("node_netstat_Tcp_RetransSegs", 1),
    },
    "rdma_port": {
        "tx_kib": ("node_infiniband_port_data_transmitted_bytes_total", KIB),
        "rx_kib": ("node_infiniband_port_data_received_bytes_total", KIB),
        "transmit_wait_ticks": ("node_infiniband_port_transmit_wait_total", 1),
        "rate_mbit_per_s": ("node_infiniband_rate_bytes_per_second", 8e-6),
    },
}
PATTERN = "|".join([INTRODUCTION, *(metric for columns in COLUMNS.values() for metric, _ in columns.values())])
CEILINGS = {"transmit_wait_ticks": 2**32 - 1}


def introductions(page: SeriesPage, metrics: list[str]) -> Iterator[Labels]:
    if INTRODUCTION in metrics:
        yield from (series.labels for series in page.levels(INTRODUCTION, "max"))


def read(
    page: SeriesPage, metrics: list[str], names: node_names.NodeNames, gpu_node: Callable[[str], str | None]
) -> Iterator[Grid]:
    """Only the nodes with GPUs, under the names that those have. `gpu_node` gives that name for another."""
    for table, columns in COLUMNS.items():
        of_ports = table == "rdma_port"
        grid = Grid(table, page, *(("device", "port") if of_ports else ()))
        for column, (metric, factor) in columns.items():
            if metric not in metrics:
                continue
            is_counter = TABLES[table].columns[column].kind == "increase"
            for labels, values in page.increases(metric, CEILINGS.get(column)) if is_counter else page.levels(metric):
                if node := gpu_node(names.of(labels)):
                    port = (labels.get("device"), integer(labels.get("port"))) if of_ports else ()
                    grid.put((node, *port), column, values * factor)
        yield grid
