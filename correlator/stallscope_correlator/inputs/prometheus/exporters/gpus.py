"""Makes the GPU tables from the readings of either vendor's exporter."""

import polars as pl
from polars import col

from stallscope_collector.clock import MINUTE
from stallscope_correlator.common.workloads import UNNAMED

FREE_MIB = 300
"""A GPU without a process has less memory in use. An AMD card has 283 MiB."""
SLOT = ["node", "gpu", "time"]


def age_ms(changed_ms: pl.Expr) -> pl.Expr:
    """Never 0, which would mean that the driver was read directly."""
    return (col("time") * 1000 - changed_ms).fill_null(1).clip(1)


def holders(gpus: pl.DataFrame, labelled: pl.DataFrame) -> pl.DataFrame:
    """`labelled` has each workload that the exporter named, with `sample_time`, when it last did."""
    is_current = col("sample_time") >= col("sample_time").max().over(SLOT) - 1000
    named = labelled.filter(is_current, col("workload") != "").drop("sample_time", "interval_ms").unique()
    is_free = (col("process_mib") < FREE_MIB) & (col("utilisation_pct").fill_null(0) == 0)
    return (
        gpus.select(*SLOT, "interval_ms", "process_mib", is_free=is_free.fill_null(False))
        .join(named, SLOT, "left")
        .with_columns(
            workload=pl.coalesce("workload", pl.when(~col("is_free")).then(pl.lit(UNNAMED))),
            memory_used_mib=pl.when(col("workload").is_null(), ~col("is_free")).then("process_mib"),
        )
    )


def once_a_minute(info: pl.DataFrame) -> pl.DataFrame:
    """Each GPU's last row of a minute, and its first row after it appeared.

    No exporter tells the number of a GPU's device file. Its index is the same on most nodes, and stands in.
    """
    is_new = (col("time").diff().over("gpu") * 1000 > col("interval_ms")).fill_null(True)
    return (
        info.unique(SLOT, keep="last")
        .rename({"gpu_index": "minor"})
        .sort("time")
        .filter((col("time") % MINUTE == 0) | is_new)
    )
