"""Gives each workload on a shared GPU rows of its own, as if its MIG instance or its time slice were a whole GPU."""

import polars as pl
from polars import col


def slice_name(gpu: str | pl.Expr, workload: str | pl.Expr) -> pl.Expr:
    return pl.concat_str(gpu, workload, separator=" ")


def slice_rows(gpus: pl.LazyFrame, holders: pl.LazyFrame) -> pl.LazyFrame:
    """Rows like those of `gpu`. Clocks and faults are the card's. Its power says nothing about one workload."""
    is_mig = (col("sharing") == "mig").any()
    own = (
        holders.filter(col("sharing").is_not_null() & col("workload").is_not_null())
        .group_by("gpu", "time", "workload")
        .agg(
            col("^own_.*(permille|ms)$").mean(),
            is_mig=is_mig,
            used_pct=pl.when(is_mig)
            .then(col("own_utilisation_pct").mean())
            .when(col("own_utilisation_pct").count() > 0)
            .then(col("own_utilisation_pct").sum()),
        )
        .with_columns(
            fair_pct=pl.when("is_mig").then("used_pct").otherwise(col("used_pct") * pl.len().over("gpu", "time"))
        )
    )
    busy_pct = col("fair_pct").clip(0, 100)

    def activity(name: str) -> pl.Expr:
        # The driver has no activity by process, so a time slice's kernels are taken to be like the card's others.
        scaled = (col(name) * busy_pct / col("graphics_active_permille") * 10).fill_nan(0).clip(0, 1000)
        return pl.when("is_mig").then(col(f"own_{name}")).otherwise(scaled).alias(name)

    return own.join(gpus, ["gpu", "time"]).with_columns(
        *(activity(f"{name}_active_permille") for name in ("sm", "tensor", "dram")),
        gpu=slice_name("gpu", "workload"),
        utilisation_pct=busy_pct,
        activity_age_ms=pl.coalesce("own_activity_age_ms", "activity_age_ms"),
        **dict.fromkeys(("graphics_active_permille", "power_w", "mig_enabled"), pl.lit(None, pl.Int64)),
    )
