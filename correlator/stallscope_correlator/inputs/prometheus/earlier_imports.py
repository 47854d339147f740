"""Gives rows to what an earlier release imported as roll-ups alone, so that it can be analysed again."""

import polars as pl
from polars import col

from stallscope_collector.clock import DAY, MINUTE
from stallscope_correlator.common.records.imports import ImportedGpu
from stallscope_correlator.common.workloads import POD_PREFIX, SLURM_PREFIX
from stallscope_correlator.inputs.prometheus.exporters import dcgm_tables, gpus
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.imports import MINUTE_OF_ROW
from stallscope_correlator.store.schemas import IMPORTED, SCHEMAS


def missing_rows(snapshot: Snapshot, day: int) -> dict[str, pl.DataFrame]:
    """For the imported tables. Each row stands for a minute."""
    spans = records.scan(snapshot, ImportedGpu, day, day + DAY)
    minutes = spans.with_columns(minute=pl.int_ranges("start_time", "end_time", MINUTE)).explode("minute")
    with_rows = _rows(snapshot, IMPORTED["gpu"], day).select("gpu", MINUTE_OF_ROW)
    lacking = minutes.filter(col("minute").is_between(day, day + DAY - 1)).join(with_rows, ["gpu", "minute"], "anti")
    held = lacking.with_columns(time=col("minute") + MINUTE, interval_ms=MINUTE * 1000).collect()
    if held.is_empty():
        return {}

    def from_roll_up(table: str, owner: str) -> pl.DataFrame:
        rows = _rows(snapshot, f"{table}_minutes", day).select(SCHEMAS[table].names()).collect()
        rows = rows.with_columns(col(pl.Float32, pl.Float64).round(), col("time") + MINUTE)
        return rows.join(held, [owner, "time"], "semi")

    frames = {table: from_roll_up(table, "node") for table in ("host", "tcp", "rdma_port")}
    frames |= {table: from_roll_up(table, "gpu") for table in ("gpu", "gpu_counters")}
    frames["gpu"] = cards = frames["gpu"].with_columns(
        interval_ms=MINUTE * 1000, activity_age_ms=MINUTE * 1000, process_mib="memory_used_mib"
    )
    prefix = pl.when(col("job").str.contains("/")).then(pl.lit(POD_PREFIX)).otherwise(pl.lit(SLURM_PREFIX))
    labelled = held.select(*gpus.SLOT, "interval_ms", workload=prefix + col("job"), sample_time=0)
    frames["gpu_holder"] = gpus.holders(cards, labelled)
    frames["gpu_info"] = cards.select(*gpus.SLOT, minor="gpu_index")
    frames["event"] = dcgm_tables.xid_events(held.drop_nulls("xid"))
    return {IMPORTED[table]: rows for table, rows in frames.items() if len(rows)}


def _rows(snapshot: Snapshot, table: str, day: int) -> pl.LazyFrame:
    files = map(snapshot.scan, snapshot.files(table, day, day + DAY))
    rows = pl.concat([pl.LazyFrame(schema=SCHEMAS[table]), *files], how="diagonal")
    return rows.with_columns(col("time").dt.epoch("s")).filter(col("time").is_between(day, day + DAY))
