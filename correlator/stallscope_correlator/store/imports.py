"""Stores history from Prometheus: its rows and roll-ups, and the results that were worked out from them.

The rows have tables of their own, and the results a negative `settled`. So the live analysis, risks and incidents never
see either, and no rerun withdraws them.
"""

from collections.abc import Mapping

import polars as pl
from polars import col

from stallscope_collector.clock import DAY, MINUTE
from stallscope_correlator.common.records.imports import ImportedGpu
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.housekeeping.roll_up import add_raw
from stallscope_correlator.store.manifest import FOREVER
from stallscope_correlator.store.schemas import IMPORTED, SCRAPED, conform
from stallscope_correlator.store.writer import Change

Frames = Mapping[str, pl.DataFrame]
"""By table, with times in Unix seconds."""

DAY_MARK = "day"
"""The frame that goes with a day's results. Its one value is the day's start."""
# Each fine form was settled long before its coarser one, so it counts as rolled up. Their files are `kept`, and so
# never merge with those of the live analysis.
SETTLED = {
    "ledger": -3 * DAY,
    "ledger_hours": -2 * DAY,
    **dict.fromkeys(("ledger_days", "timeline_minutes", "job_gpus", "stalls"), -DAY),
}
MINUTE_OF_ROW = ((col("time") - 1) // MINUTE * MINUTE).alias("minute")
_NO_ROLL_UP = "gpu_holder", "event"
"""Roll-ups of `gpu_holder` are how an import knows from when a node was measured live."""


def days(snapshot: Snapshot, since: int = 0, until: int = FOREVER) -> list[int]:
    """The start of each day in the span that has imported minutes, unless retention has begun to remove them."""
    spans = records.scan(snapshot, ImportedGpu, since // DAY * DAY, until)
    found = spans.select(day=pl.int_ranges(col("start_time") // DAY * DAY, "end_time", DAY).explode().unique())
    earliest = max(since // DAY * DAY, snapshot.manifest.minutes_from)
    return sorted(day for day in found.collect()["day"].drop_nulls() if earliest <= day < until)


def unstored(snapshot: Snapshot, frames: Frames) -> dict[str, pl.DataFrame]:
    """The rows of the nodes and minutes that have no GPU roll-up yet."""
    if "gpu" not in frames:
        return {}
    gpus = frames["gpu"].select("node", "gpu", MINUTE_OF_ROW).unique()
    # Where minutes have been removed, nothing tells whether an hour already holds them.
    gpus = gpus.filter(col("minute") >= snapshot.manifest.minutes_from)
    first, last = gpus.select(first=col("minute").min(), last=col("minute").max()).row(0)
    # A GPU is known by its UUID, so it is not stored again under another name for its node.
    for file in snapshot.files("gpu_minutes", first, last) if len(gpus) else ():
        stored = snapshot.scan(file).select("gpu", minute=col("time").dt.epoch("s"))
        gpus = gpus.join(stored.filter(col("minute").is_between(first, last)).collect(), ["gpu", "minute"], "anti")
    new = {}
    for table, rows in frames.items():
        keys = ["gpu" if "gpu" in rows.columns else "node", "minute"]
        new[table] = rows.with_columns(MINUTE_OF_ROW).join(gpus, keys, "semi").drop("minute")
    return {table: rows for table, rows in new.items() if len(rows)}


def store(change: Change, frames: Frames) -> None:
    """Takes scraped rows, rows for the imported tables alone, or a day's results. Doing it twice changes nothing."""
    if DAY_MARK in frames:
        for table, settled in SETTLED.items():
            rows = frames[table].with_columns(settled=pl.lit(settled, pl.Int64))
            _replace(change, table, conform(table, rows), frames[DAY_MARK].item())
        return
    new = unstored(change.snapshot(), {table: rows for table, rows in frames.items() if table in SCRAPED})
    for table, rows in new.items():
        change.append(IMPORTED[table], rows)
        if table not in _NO_ROLL_UP:
            add_raw(change, table, conform(table, rows).lazy())
    if new:
        records.put(change, ImportedGpu, _spans(new))
    for table in frames.keys() & IMPORTED.values():
        change.append(table, frames[table])


def _spans(frames: Frames) -> pl.DataFrame:
    """The runs of minutes in which a GPU had the same job and Xid."""
    job = col("workload").str.extract(r"^(?:/slurm/job_|pod:)(.+)")
    rows = frames["gpu_holder"].select("node", "gpu", MINUTE_OF_ROW, job=job).unique()
    if "event" in frames:
        fatal = frames["event"].filter(severity="critical", layer="hardware").select("gpu", MINUTE_OF_ROW, xid="code")
        rows = rows.join(fatal.unique(["gpu", "minute"]), ["gpu", "minute"], "left")
    alike = [name for name in rows.columns if name != "minute"]
    runs = rows.sort(*alike, "minute").group_by(*alike, run=col("minute") - pl.int_range(pl.len()) * MINUTE)
    return runs.agg(start_time=col("minute").min(), end_time=col("minute").max() + MINUTE)


def _replace(change: Change, table: str, rows: pl.DataFrame, start: int) -> None:
    of_the_day = col("start_time" if table == "stalls" else "time").dt.epoch("s").is_between(start, start + DAY - 1)
    imported = change.manifest.files.of(table, SETTLED[table], SETTLED[table])
    near = [file for file in imported if not file.times or (file.times[0] < start + DAY and file.times[1] >= start)]
    stored = {file: held for file in near if len(held := change.scan(file).filter(of_the_day).collect())}
    order = [name for name, kind in rows.schema.items() if not kind.is_nested()]
    if pl.concat([rows.clear(), *stored.values()], how="diagonal").sort(order).equals(rows := rows.sort(order)):
        return
    for file in stored:
        change.add_rows(table, change.take_rows(file).filter(~of_the_day), file.merges, "kept")
    change.add_rows(table, rows, stage="kept")
