"""The inventory tables of each node, and its agent's own status."""

import numpy as np
import polars as pl

from stallscope_collector import __version__
from stallscope_correlator.simulation.cluster import GPUS_PER_NODE, Array
from stallscope_correlator.simulation.gpu_models import H200
from stallscope_correlator.simulation.physics.gpu import HARDWARE_SLOWS_C
from stallscope_correlator.simulation.sensors.gpu import LANES
from stallscope_correlator.simulation.sensors.network import interface
from stallscope_correlator.simulation.sensors.row_builder import BATCH_S, RowBuilder, Tables, Values

MODEL, DRIVER = H200.name, "580.178.04"
PERIOD_S = 60
SOURCES = (
    *("nvidia", "gpu_inventory", "holders", "host", "cgroup", "tasks", "kernel_log", "pci", "platform"),
    *("ethernet", "tcp", "rdma", "nic_flow", "block", "nfs", "job_mounts", "space"),
)


def pci_address(slot: int, function: int = 0) -> str:
    """Each slot has a PCIe switch, a GPU and a NIC on buses that follow each other."""
    return f"0000:{0x18 + 0x1C * slot + function:02x}:00.0"


def tables(builder: RowBuilder) -> Tables:
    cluster = builder.cluster
    slot = np.arange(len(cluster.gpu_node)) % GPUS_PER_NODE
    yield (
        "gpu_info",
        builder.rows(
            cluster.gpu_node,
            PERIOD_S,
            builder["lost_gpu"] == 0,
            gpu=cluster.names["gpu"],
            model=cluster.gpu_specification.name,
            serial=[f"{cluster.site:06}{index:07}" for index in range(len(slot))],
            pci_address=([f"0000{pci_address(each)}" for each in range(GPUS_PER_NODE)], slot),
            driver=DRIVER,
            minor=slot,
            memory_total_mib=cluster.gpu_specification.memory_mib,
            max_pcie_width=LANES,
            max_pcie_generation=5,
            slowdown_temperature_c=HARDWARE_SLOWS_C,
        ),
    )
    yield "pci_device", pl.concat([_gpus(builder, slot), _nics(builder)], how="diagonal")
    yield (
        "platform",
        builder.rows(
            builder.nodes,
            PERIOD_S,
            kernel="6.8.0-60-generic",
            vendor="Simulated",
            product=f"8 x {cluster.gpu_model}",
            bios="2.4",
        ),
    )
    offsets_ms = builder.plan.random("offsets").normal(0, 800, cluster.nodes)
    yield (
        "agent",
        builder.rows(
            builder.nodes,
            BATCH_S,
            version=__version__,
            clock_offset_ms=offsets_ms,
            spooled_batches=0,
            lost_batches_total=0,
        ),
    )
    node, source = np.divmod(np.arange(cluster.nodes * len(SOURCES)), len(SOURCES))
    absent = (source == SOURCES.index("nic_flow")) & (cluster.link_layer == "infiniband")
    yield (
        "source_health",
        builder.rows(node, 30, source=(SOURCES, source), status=(["ok", "absent"], absent), dropped_values=0),
    )


def _gpus(builder: RowBuilder, slot: Array) -> pl.DataFrame:
    return builder.rows(
        builder.cluster.gpu_node,
        PERIOD_S,
        **_place(slot, 0),
        kind="gpu",
        device=builder.cluster.names["gpu"],
        pci_id=builder.cluster.gpu_specification.pci_id,
        link_lanes=LANES * (1 - builder["lost_lanes"]),
        driver="nvidia",
        driver_version=DRIVER,
        firmware="96.00.A5.00.03",
    )


def _nics(builder: RowBuilder) -> pl.DataFrame:
    cluster = builder.cluster
    return builder.rows(
        cluster.port_node,
        PERIOD_S,
        **_place(cluster.port_rail * GPUS_PER_NODE // cluster.rails, 1),
        kind="nic",
        device=[interface(cluster.link_layer, rail) for rail in cluster.port_rail],
        rdma_device=[f"mlx5_{rail}" for rail in cluster.port_rail],
        pci_id="15b3:1021",
        link_lanes=LANES,
        driver="mlx5_core",
        firmware="28.43.2026",
    )


def _place(slot: Array, function: int) -> dict[str, Values]:
    slots = range(GPUS_PER_NODE)
    return {
        "pci_address": ([pci_address(each, function) for each in slots], slot),
        "pcie_switch": ([pci_address(each - each % 2, -2) for each in slots], slot),
        "numa_node": slot * 2 // GPUS_PER_NODE,
        "max_link_lanes": LANES,
        "link_speed_mt_s": 32_000,
        "max_link_speed_mt_s": 32_000,
    }
