"""The `gpu` and `gpu_counters` tables, as NVML would give them."""

import numpy as np
import polars as pl

from stallscope_correlator.simulation.cluster import GPUS_PER_NODE, Array
from stallscope_correlator.simulation.physics import gpu
from stallscope_correlator.simulation.sensors.gpu_activity import activity
from stallscope_correlator.simulation.sensors.gpu_processes import memory_used_mib
from stallscope_correlator.simulation.sensors.row_builder import RowBuilder, Tables

NVLINKS, LANES = 18, 16
POWER_LAG = 0.25
COUNTERS_PERIOD_S = 10


def tables(seen: RowBuilder) -> Tables:
    too_hot = seen["temperature_c"] >= gpu.HARDWARE_SLOWS_C
    reasons = seen["reasons"] | (gpu.HARDWARE_HEAT | gpu.HARDWARE_SLOWDOWN) * too_hot
    yield "gpu", _gpus(seen, reasons)
    yield "gpu_counters", _counters(seen, reasons)


def _gpus(seen: RowBuilder, reasons: Array) -> pl.DataFrame:
    measures = activity(seen) | _conditions(seen, reasons) | _memory_errors(seen)
    rows = seen.rows(
        seen.cluster.gpu_node,
        gpu=seen.cluster.names["gpu"],
        gpu_index=np.arange(len(seen.cluster.gpu_node)) % GPUS_PER_NODE,
        lost=seen["lost_gpu"],
        **measures,
    )
    return rows.with_columns(pl.when(lost=0).then(pl.col(*measures))) if seen["lost_gpu"].any() else rows


def _conditions(seen: RowBuilder, reasons: Array) -> dict[str, Array | float]:
    model = seen.cluster.gpu_specification
    power = seen["power_w"] + POWER_LAG * np.where(
        seen.seconds[:, None] > 1, seen.previous("power", seen["power_w"]) - seen["power_w"], 0
    )
    # A governed clock hunts, and is read at one instant.
    clock = seen.noisy(seen["clock"] * model.top_mhz, 0.04 * (reasons & (gpu.POWER_CAP | gpu.DRIVER_HEAT) > 0))
    temperature = seen["temperature_c"] + 0.5 * seen.noise(power)
    return {
        "mig_enabled": 0,
        "memory_used_mib": memory_used_mib(seen) + 600,
        "power_w": seen.noisy(power, 0.004 + (model.power_noise - 0.004) * seen["load"]),
        "power_limit_w": seen["limit_w"],
        "default_power_limit_w": model.limit_w,
        "temperature_c": temperature,
        "memory_temperature_c": temperature + 5 - power / 80,
        "sm_clock_mhz": np.where(seen["held"], np.minimum(np.rint(clock / 15) * 15, model.top_mhz), gpu.LOWEST_MHZ),
        "max_sm_clock_mhz": model.top_mhz,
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
