"""What is left of the telemetry when a layer is not collected, or GPUs are seen only through a stock dcgm-exporter."""

from dataclasses import dataclass, field

import polars as pl

WHOLE, DCGM = "whole", "dcgm"
SCRAPE_S = 30


@dataclass(frozen=True)
class Layer:
    causes: tuple[str, ...]
    words: tuple[str, ...]
    """`not_measured` names the layer if it holds one of these."""
    sources: tuple[str, ...]
    tables: tuple[str, ...]
    columns: dict[str, tuple[str, ...]] = field(default_factory=dict)


LAYERS = {
    "network": Layer(
        ("network",),
        ("network", "rdma", "fabric"),
        ("rdma", "nic_flow", "ethernet", "tcp"),
        ("rdma_port", "nic_flow", "switch_port", "nic", "tcp"),
    ),
    "storage": Layer(
        ("storage",),
        ("storage", "mount", "disk", "i/o", "io_", "file system"),
        ("nfs", "block", "job_mounts", "space"),
        ("mount", "mount_space", "job_mount", "disk"),
        {
            "host": ("io_pressure_ms", "cpu_iowait_ms"),
            "cgroup": ("io_pressure_ms", "disk_read_kib", "disk_written_kib"),
            "tasks": ("blocked", "waiting_for_storage", "wait_channel"),
        },
    ),
    "host": Layer(
        ("cpu", "memory"),
        ("host", "cpu", "memory", "cgroup", "tasks", "process"),
        ("host", "cgroup", "tasks"),
        ("host", "cgroup", "tasks"),
    ),
    "throttling": Layer(
        ("thermal", "power"),
        ("throttl", "thermal", "power", "clock", "facility"),
        (),
        ("node_power", "circuit", "environment", "cooling"),
        {
            "gpu": ("clock_reasons", "temperature_c", "memory_temperature_c", "power_limit_w", "default_power_limit_w"),
            "gpu_counters": ("power_cap_ms", "power_brake_ms", "software_thermal_ms", "hardware_thermal_ms"),
        },
    ),
}

# What dcgm-exporter's default-counters.csv enables. Profiling fields are means between scrapes, and the rest instants.
STOCK_MEANS = (
    *("graphics_active_permille", "tensor_active_permille", "dram_active_permille"),
    *("pcie_tx_mib_per_s", "pcie_rx_mib_per_s"),
)
STOCK_INSTANTS = (
    *("utilisation_pct", "memory_utilisation_pct", "memory_used_mib", "power_w", "sm_clock_mhz", "memory_clock_mhz"),
    *("temperature_c", "memory_temperature_c", "remapped_correctable_rows", "remapped_uncorrectable_rows"),
    "remap_failed",
)


def seen_through(view, frames):
    if view != DCGM and view not in LAYERS:
        return frames
    return _stock_dcgm(frames) if view == DCGM else _without(LAYERS[view], frames)


def layer_of(cause):
    return next((name for name, layer in LAYERS.items() if cause in layer.causes), None)


def _without(layer, frames):
    left = {
        table: rows.drop(layer.columns.get(table, ())) for table, rows in frames.items() if table not in layer.tables
    }
    status = pl.when(pl.col("source").is_in(layer.sources)).then(pl.lit("failing")).otherwise("status")
    return left | {"source_health": frames["source_health"].with_columns(status=status)}


def _stock_dcgm(frames):
    """The agent repeats the exporter's last values every second, with their age. Other layers stay as they are."""
    clock = pl.col("time") + pl.col("node").rank("dense") * 11  # Each node's exporter has its own phase.
    means = [name for name in STOCK_MEANS if name in frames["gpu"].columns]
    rows = frames["gpu"].with_columns(scrape=clock // SCRAPE_S, activity_age_ms=clock % SCRAPE_S * 1000)
    scraped = rows.group_by("gpu", pl.col("scrape") + 1).agg(
        pl.col(means).mean().round(), pl.col(STOCK_INSTANTS).last(), gone=pl.col("lost").last()
    )
    held = rows.select("time", "node", "gpu", "gpu_index", "scrape", "activity_age_ms").join(scraped, ["gpu", "scrape"])
    stock = {
        "gpu": held.filter(gone=0).with_columns(lost=0),
        "gpu_counters": frames["gpu_counters"].select("time", "node", "gpu", "interval_ms", "pcie_replays"),
        "gpu_info": frames["gpu_info"].select("time", "node", "gpu", "model", "pci_address", "driver"),
    }
    return frames | stock
