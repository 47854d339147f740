"""NVIDIA's dcgm-exporter. The names and units of its fields are those that the agent reads too."""

from functools import partial

import numpy as np
import polars as pl
from polars import col

from stallscope_collector.sources.gpu import dcgm_fields
from stallscope_collector.sources.gpu.dcgm_page import UTILISATION_RATIO
from stallscope_correlator.inputs.prometheus.exporters import dcgm_tables, workloads
from stallscope_correlator.inputs.prometheus.exporters.declaration import Exporter, Metric, Reading, TableMapping

_ERRORS = dcgm_fields.NVLINK_ERRORS | dcgm_fields.BLACKWELL_ERRORS
_ALWAYS_THERE = ("utilisation_pct", "memory_used_mib", "power_w")
_INFO_LABELS = {
    "model": ("modelName",),
    "serial": ("DCGM_FI_DEV_SERIAL",),
    "pci_address": ("pci_bus_id",),
    "driver": ("DCGM_FI_DRIVER_VERSION", "DCGM_FI_SYSTEM_DRIVER_VERSION"),
}


def _metrics(column: str, quantity: str, read: Reading = "level") -> list[Metric]:
    return [
        Metric(column, name, factor, read, partial(dcgm_fields.is_blank, factor=factor))
        for name, factor in dcgm_fields.QUANTITIES[quantity].items()
    ]


def _percent(column: str) -> list[Metric]:
    """DCGM 4.6 gives percent under the ratio's name."""
    return [
        variant
        for metric in _metrics(column, column)
        for variant in (
            [metric._replace(factor=1, is_blank=lambda v: (v <= 1) | (v > 100)), metric._replace(is_blank=_is_over_one)]
            if metric.name == UTILISATION_RATIO
            else [metric]
        )
    ]


def _is_over_one(values: np.ndarray) -> np.ndarray:
    return values > 1


def _seen(column: str) -> list[Metric]:
    """Any reading shows that a series with these labels exists."""
    return [
        metric._replace(factor=1, is_blank=None) for each in _ALWAYS_THERE for metric in _metrics(column, each, "time")
    ]


def _first(*labels: str) -> pl.Expr:
    return pl.coalesce(*(col(label).replace("", None) for label in labels), pl.lit(""))


_UUID = _first("UUID", "uuid").str.extract(r"^(GPU-[\w-]{1,64})$")
_INSTANCE = {"gpu": _UUID, "instance_id": col("GPU_I_ID"), "profile": col("GPU_I_PROFILE")}
_WORKLOAD = pl.coalesce(workloads.of_slurm_job(col("hpc_job")), workloads.OF_POD, pl.lit(""))

TABLES = (
    TableMapping(
        "gpu",
        [
            *(metric for column in (*dcgm_fields.GPU, *dcgm_fields.OTHERS) for metric in _percent(column)),
            *_metrics("ecc_corrected", "ecc_corrected_total", "count"),
            *_metrics("ecc_uncorrected", "ecc_uncorrected_total", "count"),
            *(m._replace(factor=1) for m in _metrics("power_changed", "power_w", "changed_at")),
            *(m._replace(factor=1) for m in _metrics("activity_changed", "graphics_active_permille", "changed_at")),
        ],
        _INSTANCE | {"index": col("gpu"), "model": col("modelName")},
    ),
    TableMapping(
        "gpu_counters",
        [
            *(m for c in dcgm_fields.COUNTERS for m in _metrics(c, c, "flow" if c.endswith("_ms") else "count")),
            *_metrics("pcie_replays_total", "pcie_replays"),
            *(metric for kind in _ERRORS for metric in _metrics("nvlink_errors", kind, "count")),
            *(metric for kind in _ERRORS for metric in _metrics("nvlink_errors_total", kind)),
        ],
        {"gpu": _UUID},
        summed=("nvlink_errors", "nvlink_errors_total"),
    ),
    TableMapping("gpu_holder", _seen("sample_time"), _INSTANCE | {"workload": _WORKLOAD}),
    TableMapping(
        "gpu_info", _seen("sample_time"), {"gpu": _UUID} | {name: _first(*of) for name, of in _INFO_LABELS.items()}
    ),
)

DCGM_EXPORTER = Exporter(
    "dcgm-exporter",
    "|".join(
        spelling
        for quantity in _ALWAYS_THERE
        for name in dcgm_fields.GPU[quantity]
        for spelling in ([f"DCGM_FI_{name}"] if name.startswith("DEV_") else [f"dcgm_{name.lower()}"])
    ),
    TABLES,
    (
        *("UUID", "uuid", "gpu", "GPU_I_ID", "GPU_I_PROFILE", "hpc_job", *workloads.POD_LABELS),
        *(label for labels in _INFO_LABELS.values() for label in labels),
    ),
    short_name=lambda name: dcgm_fields.short_name(name) if name.lower().startswith("dcgm_") else "",
    finish=dcgm_tables.finish,
)
