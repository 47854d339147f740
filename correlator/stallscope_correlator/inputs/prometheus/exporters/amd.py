"""AMD's device-metrics-exporter. The names of its fields are those that the agent reads too."""

import numpy as np
import polars as pl
from numpy.typing import NDArray
from polars import col

from stallscope_collector.sources.gpu import amd_page, amd_throttling
from stallscope_correlator.inputs.prometheus.exporters import gpus, workloads
from stallscope_correlator.inputs.prometheus.exporters.declaration import Exporter, Frames, Metric, TableMapping
from stallscope_correlator.inputs.prometheus.samples import Floats

_INFO = {"model": col("card_model"), "serial": col("serial_number"), "driver": col("driver_version")}
_SERIAL = pl.coalesce(col("serial_number", "SERIAL_NUMBER").replace("", None))
_UUID = pl.coalesce(
    col("gpu_uuid", "GPU_UUID").replace("", None), pl.concat_str(pl.lit("amd"), _SERIAL, "gpu_id", separator="-")
)
# Only a card's first partition has its readings. The others give 0 W, busy or not.
_CARD = {"gpu": pl.when(col("gpu_partition_id").str.contains("^[1-9]").not_()).then(_UUID)}
_WORKLOAD = pl.coalesce(workloads.of_slurm_job(col("job_id")), workloads.OF_POD, pl.lit(""))


def _is_unsupported(values: Floats) -> NDArray[np.bool_]:
    return np.asarray(np.isin(values, amd_page.ALL_ONES) | (values >= 2**63))


def _sensor(column: str, name: str) -> Metric:
    """A sensor that is not there reads 0. Each kind of clock is a series of one metric."""
    kind = name.removeprefix("clock_")
    is_of_kind = col("clock_type").str.to_lowercase().str.ends_with(kind) if kind != name else None
    return Metric(
        column, "clock" if kind != name else name, 1, "level", lambda v: _is_unsupported(v) | (v == 0), is_of_kind
    )


def _finish(frames: Frames) -> Frames:
    cards = frames["gpu"].with_columns(
        (col(*amd_page.TRAFFIC) * 1000 / col("interval_ms")),
        gpu_index=col("index").cast(pl.Int64, strict=False),
        lost=0,
        process_mib="memory_used_mib",
        activity_age_ms=gpus.age_ms(col("sample_time")),
    )
    ticks = pl.when(col(amd_throttling.TICKS) > 0).then(amd_throttling.TICKS)
    times = {
        column: (pl.max_horizontal(names) / ticks).clip(0, 1) * col("interval_ms")
        for column, names in amd_throttling.CAUSES.items()
    }
    info = (
        frames["gpu_info"]
        .sort("sample_time")
        .join(cards.select(*gpus.SLOT, "memory_total_mib", "gpu_index"), gpus.SLOT)
    )
    return {
        "gpu": cards,
        "gpu_counters": frames["gpu_counters"].with_columns(**times),
        "gpu_holder": gpus.holders(cards, frames["gpu_holder"]),
        "gpu_info": gpus.once_a_minute(info),
    }


_LEVELS = amd_page.COLUMNS | {"memory_total_mib": amd_page.MEMORY_TOTAL}
_ANCHORS = (*amd_page.COLUMNS["utilisation_pct"], *amd_page.SENSORS["power_w"])
_SEEN = [Metric("sample_time", name, read="time") for name in _ANCHORS]

AMD_EXPORTER = Exporter(
    "AMD's exporter",
    rf"(\w+_)?gpu_({'|'.join(_ANCHORS)})",
    (
        TableMapping(
            "gpu",
            [
                *(Metric(to, name, is_blank=_is_unsupported) for to, names in _LEVELS.items() for name in names),
                *(_sensor(to, name) for to, names in amd_page.SENSORS.items() for name in names),
                *(Metric(to, name, 2**-10, "flow", _is_unsupported) for to, name in amd_page.TRAFFIC.items()),
                *(
                    Metric(to, amd_page.COLUMNS[f"{to}_total"][0], 1, "count", _is_unsupported)
                    for to in ("ecc_corrected", "ecc_uncorrected")
                ),
                *_SEEN,
            ],
            _CARD | {"index": col("gpu_id")},
            parts=("link_index", "clock_index"),
            averaged=("sm_clock_mhz", "memory_clock_mhz"),
        ),
        TableMapping(
            "gpu_counters",
            [Metric(to, n, 1, "flow", _is_unsupported) for to, names in amd_page.ACCUMULATORS.items() for n in names],
            _CARD,
        ),
        TableMapping("gpu_holder", _SEEN, _CARD | {"workload": _WORKLOAD}),
        TableMapping("gpu_info", _SEEN, _CARD | _INFO),
    ),
    (
        *("gpu_uuid", "GPU_UUID", "serial_number", "SERIAL_NUMBER", "gpu_id", "gpu_partition_id", "job_id"),
        *("card_model", "driver_version", "clock_type", "clock_index", "link_index", *workloads.POD_LABELS),
    ),
    short_name=amd_page.short_name,
    finish=_finish,
)
