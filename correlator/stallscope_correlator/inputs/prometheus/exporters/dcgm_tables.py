"""Turns dcgm-exporter's readings, which repeat for each MIG instance, into the rows of the GPU tables and events."""

import polars as pl
from polars import col

from stallscope_collector.sources.gpu import rated_power
from stallscope_collector.sources.gpu.dcgm_card import INSTANCE_ACTIVITY, LIMITS
from stallscope_collector.sources.kernel import xid
from stallscope_correlator.inputs.prometheus.exporters import gpus
from stallscope_correlator.inputs.prometheus.exporters.declaration import Frames
from stallscope_correlator.inputs.prometheus.exporters.gpus import SLOT

_IS_INSTANCE = col("instance_id") != ""


def finish(frames: Frames) -> Frames:
    instances = frames["gpu"].with_columns(share=_instance_share())
    cards = _completed(_of_cards(instances))
    own = instances.filter(_IS_INSTANCE).select(
        *SLOT,
        "instance_id",
        mig_instance=col("instance_id").cast(pl.Int64, strict=False),
        card_share_permille=col("share") * 1000,
        **{column: col(quantity) * factor for column, (quantity, factor) in INSTANCE_ACTIVITY.items()},
    )
    labelled = frames["gpu_holder"].join(own, [*SLOT, "instance_id"], "left")
    labelled = labelled.with_columns(sharing=pl.when(_IS_INSTANCE).then(pl.lit("mig")))
    info = frames["gpu_info"].sort("sample_time").join(cards.select(*SLOT, "memory_total_mib", "gpu_index"), SLOT)
    return {
        "gpu": cards,
        "gpu_counters": frames["gpu_counters"],
        "gpu_holder": gpus.holders(cards, labelled),
        "gpu_info": gpus.once_a_minute(info),
        "event": xid_events(_new_xids(cards)),
    }


def _instance_share() -> pl.Expr:
    """Of the card's compute slices."""
    slices = col("profile").str.extract(r"([1-8])g\.").cast(pl.Int64).fill_null(1)
    whole = pl.when(col("model").str.contains("A30")).then(4).otherwise(7)
    return pl.when(_IS_INSTANCE).then(slices / whole)


def _of_cards(instances: pl.DataFrame) -> pl.DataFrame:
    """Every instance repeats the board's power, heat and clocks. Utilisation is 0 under MIG, whatever runs."""

    def combined(name: str) -> pl.Expr:
        if name.endswith(("_permille", "_mib")):
            weight = col("share") if name.endswith("_permille") else 1
            return pl.when(col(name).null_count() == 0).then((col(name) * weight).sum())
        return col(name).max()

    names = [name for name in instances.columns if name not in SLOT and not name.endswith("utilisation_pct")]
    split = instances.filter(_IS_INSTANCE).group_by(SLOT).agg(*map(combined, names)).with_columns(mig_enabled=1)
    whole = instances.filter(~_IS_INSTANCE).unique(SLOT).join(split, SLOT, "anti")
    return pl.concat([whole, split], how="diagonal_relaxed")


def _completed(cards: pl.DataFrame) -> pl.DataFrame:
    rated = {model: rated_power.watts(model) for model in cards["model"].unique()}
    has_limit = pl.any_horizontal(col(*LIMITS).is_not_null())
    # NVML counts the driver's reserve as used.
    used = col("memory_used_mib") + col("memory_reserved_mib").fill_null(0)
    # The profiling counters can freeze alone. Without them, the decimals of power show a refresh.
    is_profiled = col("graphics_active_permille").is_between(0, 1000, closed="none")
    changed_ms = pl.when(is_profiled).then("activity_changed").otherwise("power_changed")
    return cards.with_columns(
        gpu_index=col("index").cast(pl.Int64, strict=False),
        lost=0,
        process_mib="memory_used_mib",
        memory_used_mib=used,
        memory_total_mib=pl.when(~_IS_INSTANCE).then(pl.coalesce("memory_total_mib", used + col("memory_free_mib"))),
        max_power_limit_w=pl.when(has_limit)
        .then("max_power_limit_w")
        .otherwise(col("model").replace_strict(rated, return_dtype=pl.Float64)),
        activity_age_ms=gpus.age_ms(changed_ms),
    )


def _new_xids(cards: pl.DataFrame) -> pl.DataFrame:
    """The gauge keeps its last code for good, so only a change counts. Before a first Xid it may have no series."""
    earlier = cards.select("gpu", began="time", before=col("xid").fill_null(0))
    raised = cards.filter(col("xid") > 0).with_columns(began=col("time") - col("interval_ms") // 1000)
    return raised.join(earlier, ["gpu", "began"]).filter(col("xid") != col("before"))


def xid_events(rows: pl.DataFrame) -> pl.DataFrame:
    return pl.DataFrame(
        xid.describe(code)._asdict()
        | {"time": time, "node": node, "gpu": gpu, "source": "prometheus", "event_id": f"{gpu}@{time}"}
        | {"kind": "xid", "code": code, "count": 1, "message": f"dcgm-exporter's last Xid changed to {code}"}
        for node, gpu, time, code in rows.select(*SLOT, col("xid").cast(pl.Int64)).iter_rows()
    )
