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


def tables(builder: RowBuilder) -> Tables:
    too_hot = builder["temperature_c"] >= gpu.HARDWARE_SLOWS_C
    reasons = builder["reasons"] | (gpu.HARDWARE_HEAT | gpu.HARDWARE_SLOWDOWN) * too_hot
    yield "gpu", _gpus(builder, reasons)
    yield "gpu_counters", _counters(builder, reasons)


def _gpus(builder: RowBuilder, reasons: Array) -> pl.DataFrame:
    measures = activity(builder) | _conditions(builder, reasons) | _memory_errors(builder)
    rows = builder.rows(
        builder.cluster.gpu_node,
        gpu=builder.cluster.names["gpu"],
        gpu_index=np.arange(len(builder.cluster.gpu_node)) % GPUS_PER_NODE,
        lost=builder["lost_gpu"],
        **measures,
    )
    return rows.with_columns(pl.when(lost=0).then(pl.col(*measures))) if builder["lost_gpu"].any() else rows


def _conditions(builder: RowBuilder, reasons: Array) -> dict[str, Array | float]:
    model = builder.cluster.gpu_specification
    power = builder["power_w"] + POWER_LAG * np.where(
        builder.seconds[:, None] > 1, builder.previous("power", builder["power_w"]) - builder["power_w"], 0
    )
    # A throttled clock goes up and down, and is read at one instant.
    clock = builder.noisy(builder["clock"] * model.top_mhz, 0.04 * (reasons & (gpu.POWER_CAP | gpu.DRIVER_HEAT) > 0))
    temperature = builder["temperature_c"] + 0.5 * builder.noise(power)
    return {
        "mig_enabled": 0,
        "memory_used_mib": memory_used_mib(builder) + 600,
        "power_w": builder.noisy(power, 0.004 + (model.power_noise - 0.004) * builder["load"]),
        "power_limit_w": builder["limit_w"],
        "default_power_limit_w": model.limit_w,
        "temperature_c": temperature,
        "memory_temperature_c": temperature + 5 - power / 80,
        "sm_clock_mhz": np.where(
            builder["has_process"], np.minimum(np.rint(clock / 15) * 15, model.top_mhz), gpu.LOWEST_MHZ
        ),
        "max_sm_clock_mhz": model.top_mhz,
        "memory_clock_mhz": 3201,
        "clock_reasons": reasons | ~builder["has_process"],
        "pcie_width": LANES * (1 - builder["lost_lanes"]),
        "pcie_generation": 5,
    }


def _memory_errors(builder: RowBuilder) -> dict[str, Array | float]:
    corrected = np.rint(4000 * builder["correctable"]) + builder.random_events(builder["correctable"], 200_000)
    uncorrected = builder["uncorrectable"] > builder.previous("uncorrectable", builder["uncorrectable"])
    uncorrected_total = builder.total("uncorrected", uncorrected)
    return {
        "ecc_corrected": corrected,
        "ecc_uncorrected": uncorrected,
        "ecc_corrected_total": builder.total("corrected", corrected),
        "ecc_uncorrected_total": uncorrected_total,
        "remapped_correctable_rows": 0,
        "remapped_uncorrectable_rows": uncorrected_total,
        "remap_pending": builder["uncorrectable"],
        "remap_failed": 0,
    }


def _counters(builder: RowBuilder, reasons: Array) -> pl.DataFrame:
    bits = {
        "power_cap_ms": gpu.POWER_CAP,
        "power_brake_ms": gpu.BRAKE,
        "software_thermal_ms": gpu.DRIVER_HEAT,
        "hardware_thermal_ms": gpu.HARDWARE_HEAT,
    }
    link_errors = 40 * np.maximum(builder["nvlinks_down"] - builder.previous("nvlinks", builder["nvlinks_down"]), 0)
    return builder.rows(
        builder.cluster.gpu_node,
        COUNTERS_PERIOD_S,
        builder["lost_gpu"] == 0,
        gpu=builder.cluster.names["gpu"],
        interval_ms=builder.interval_ms(COUNTERS_PERIOD_S),
        **{
            name: builder.sum_since_poll(name, 1000 * (reasons & bit > 0), COUNTERS_PERIOD_S)
            for name, bit in bits.items()
        },
        pcie_replays=0,
        pcie_replays_total=0,
        nvlinks=NVLINKS,
        nvlinks_up=NVLINKS - builder["nvlinks_down"],
        nvlink_errors=builder.sum_since_poll("nvlink_errors", link_errors, COUNTERS_PERIOD_S),
        nvlink_errors_total=builder.total("nvlink_errors_total", link_errors),
    )
