"""NVML. A rank that waits in a collective reads 100 % utilisation, with 1.5 % of its SMs active and idle power."""

import numpy as np
import polars as pl

from stallscope_correlator.simulation.cluster import GPUS_PER_NODE, LINE_MBIT_PER_S, Array
from stallscope_correlator.simulation.physics import gpu
from stallscope_correlator.simulation.sensors.row_builder import RowBuilder, Tables

NVLINKS, LANES = 18, 16
SPINNING_SM = 0.015
POWER_LAG = 0.25
COUNTERS_PERIOD_S = 10
LINE_MIB_PER_S = LINE_MBIT_PER_S * 1e6 / 8 / 2**20


def tables(seen: RowBuilder) -> Tables:
    too_hot = seen["temperature_c"] >= gpu.HARDWARE_SLOWS_C
    reasons = seen["reasons"] | (gpu.HARDWARE_HEAT | gpu.HARDWARE_SLOWDOWN) * too_hot
    yield "gpu", _gpus(seen, reasons)
    yield "gpu_counters", _counters(seen, reasons)
    yield "gpu_holder", _holders(seen)


def _gpus(seen: RowBuilder, reasons: Array) -> pl.DataFrame:
    measures = _activity(seen) | _conditions(seen, reasons) | _memory_errors(seen)
    rows = seen.rows(
        seen.cluster.gpu_node,
        gpu=seen.cluster.names["gpu"],
        gpu_index=np.arange(len(seen.cluster.gpu_node)) % GPUS_PER_NODE,
        lost=seen["lost_gpu"],
        **measures,
    )
    return rows.with_columns(pl.when(lost=0).then(pl.col(*measures))) if seen["lost_gpu"].any() else rows


def _activity(seen: RowBuilder) -> dict[str, Array | float]:
    shape, computing = seen.seating.gpu, seen["computing"]
    spinning = seen["waiting"] * shape["spins"]
    busy = np.clip(computing + spinning, 0, 1)
    work = seen.noisy(seen["work"], 0.005)
    sm_active = np.clip(seen.noisy(computing, 0.004) * shape["sm_active"] + SPINNING_SM * spinning, 0, 1)
    dram = np.clip(work * shape["dram_active"], 0, 1)
    exchanged = seen["gpu_sent"] * LINE_MIB_PER_S * seen.cluster.rails / GPUS_PER_NODE
    nvlink = work * shape["nvlink"] * 400_000 * (seen.seating.job_gpus[seen.seating.gpu_job] > 1)
    return {
        # Utilisation covers only the last sixth of the second.
        "utilisation_pct": 100 * np.clip(busy + 1.1 * busy * (1 - busy) * seen.noise(busy), 0, 1),
        "memory_utilisation_pct": np.minimum(130 * dram, 100),
        "graphics_active_permille": 999 * busy,
        "sm_active_permille": 1000 * sm_active,
        "sm_occupancy_permille": 370 * sm_active,
        "tensor_active_permille": 1000 * np.clip(work * shape["tensor_active"] / seen["clock"], 0, 1),
        "dram_active_permille": 1000 * dram,
        "pcie_tx_mib_per_s": exchanged + 25 * spinning + 10 * work,
        "pcie_rx_mib_per_s": exchanged + 68 * spinning + 3.5 * shape["read_mib_per_s"] * work,
        "nvlink_tx_mib_per_s": nvlink,
        "nvlink_rx_mib_per_s": nvlink,
    }


def _conditions(seen: RowBuilder, reasons: Array) -> dict[str, Array | float]:
    power = seen["power_w"] + POWER_LAG * np.where(
        seen.seconds[:, None] > 1, seen.previous("power", seen["power_w"]) - seen["power_w"], 0
    )
    # A governed clock hunts, and is read at one instant.
    clock = seen.noisy(seen["clock"] * gpu.TOP_MHZ, 0.04 * (reasons & (gpu.POWER_CAP | gpu.DRIVER_HEAT) > 0))
    temperature = seen["temperature_c"] + 0.5 * seen.noise(power)
    return {
        "mig_enabled": 0,
        "memory_used_mib": _memory_mib(seen) + 600,
        "power_w": seen.noisy(power, 0.007),
        "power_limit_w": seen["limit_w"],
        "default_power_limit_w": gpu.LIMIT_W,
        "temperature_c": temperature,
        "memory_temperature_c": temperature + 5 - power / 80,
        "sm_clock_mhz": np.where(seen["held"], np.minimum(np.rint(clock / 15) * 15, gpu.TOP_MHZ), gpu.LOWEST_MHZ),
        "max_sm_clock_mhz": gpu.TOP_MHZ,
        "memory_clock_mhz": 3201,
        "clock_reasons": reasons | ~seen["held"],
        "pcie_width": LANES * (1 - seen["lost_lanes"]),
        "pcie_generation": 5,
    }


def _memory_errors(seen: RowBuilder) -> dict[str, Array | float]:
    corrected = np.rint(4000 * seen["correctable"]) + seen.rare(seen["correctable"], 200_000)
    uncorrected = seen["uncorrectable"] > seen.previous("uncorrectable", seen["uncorrectable"])
    uncorrected_total = seen.total("uncorrected", uncorrected)
    return {
        "ecc_corrected": corrected,
        "ecc_uncorrected": uncorrected,
        "ecc_corrected_total": seen.total("corrected", corrected),
        "ecc_uncorrected_total": uncorrected_total,
        "remapped_correctable_rows": 0,
        "remapped_uncorrectable_rows": uncorrected_total,
        "remap_pending": seen["uncorrectable"],
        "remap_failed": 0,
    }


def _counters(seen: RowBuilder, reasons: Array) -> pl.DataFrame:
    bits = {
        "power_cap_ms": gpu.POWER_CAP,
        "power_brake_ms": gpu.BRAKE,
        "software_thermal_ms": gpu.DRIVER_HEAT,
        "hardware_thermal_ms": gpu.HARDWARE_HEAT,
    }
    link_errors = 40 * np.maximum(seen["nvlinks_down"] - seen.previous("nvlinks", seen["nvlinks_down"]), 0)
    return seen.rows(
        seen.cluster.gpu_node,
        COUNTERS_PERIOD_S,
        seen["lost_gpu"] == 0,
        gpu=seen.cluster.names["gpu"],
        interval_ms=seen.interval_ms(COUNTERS_PERIOD_S),
        **{name: seen.gathered(name, 1000 * (reasons & bit > 0), COUNTERS_PERIOD_S) for name, bit in bits.items()},
        pcie_replays=0,
        pcie_replays_total=0,
        nvlinks=NVLINKS,
        nvlinks_up=NVLINKS - seen["nvlinks_down"],
        nvlink_errors=seen.gathered("nvlink_errors", link_errors, COUNTERS_PERIOD_S),
        nvlink_errors_total=seen.total("nvlink_errors_total", link_errors),
    )


def _holders(seen: RowBuilder) -> pl.DataFrame:
    """A lost GPU is still held by its last process."""
    workloads, picks = seen.workloads
    picks = np.where(seen["held"], picks[:, seen.seating.gpu_job], len(workloads))
    free = np.where(seen["held"], 0, np.nan)
    rank = np.arange(len(seen.cluster.gpu_node)) % GPUS_PER_NODE
    return seen.rows(
        seen.cluster.gpu_node,
        gpu=seen.cluster.names["gpu"],
        pid=free + 4000 + rank + 100 * (seen["generation"][:, seen.seating.gpu_job] % 1000),
        cgroup=([*(f"{each}/step_0/user/task_0" for each in workloads), None], picks),
        workload=([*workloads, None], picks),
        memory_used_mib=np.where(seen["lost_gpu"], np.nan, free + _memory_mib(seen)),
    )


def _memory_mib(seen: RowBuilder) -> Array:
    return np.asarray((seen["started"] ** 3 * seen.seating.job["memory_mib"])[:, seen.seating.gpu_job])
