"""Stores the results of a step, and takes out those that they replace."""

from collections.abc import Collection, Sequence

import polars as pl
from polars import col

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.allocation.job_names import JOB_KEY, job_id, with_stored_names
from stallscope_correlator.analysis.state import RULES_VERSION
from stallscope_correlator.analysis.step import Results
from stallscope_correlator.store.data_files import DataFile, overlaps
from stallscope_correlator.store.housekeeping.result_roll_ups import rebuild_roll_ups
from stallscope_correlator.store.schemas import SCHEMAS
from stallscope_correlator.store.writer import Change

TABLES = "ledger", "stalls", "timeline", "job_gpus"
FIRST_BY_MINUTE, SETTLED_WITHIN_S = 5, 7 * MINUTE
"""Earlier rules settled their rows in uneven steps, up to so long after their time. They are replaced by that time."""


def joined(some: Sequence[Results]) -> Results:
    frames = {table: [each[table] for each in some if table in each] for table in TABLES}
    return {table: pl.concat(rows, how="diagonal_relaxed") for table, rows in frames.items() if rows}


def store(change: Change, results: Results) -> None:
    for table, rows in results.items():
        if table == "ledger":
            rows = rows.group_by(pl.exclude("gpu_ms")).agg(col("gpu_ms").sum())
        order = [name for name in ("settled", "job", "time", "start_time", "node", "state") if name in rows.columns]
        in_order = rows if table == "timeline" else rows.sort(order)
        change.append(table, with_stored_names(in_order).with_columns(rules_version=RULES_VERSION))


def remove_provisional(change: Change, unless: Collection[str] = ()) -> None:
    manifest = change.manifest
    final_until = manifest.final_until
    manifest.loose = [
        file for file in manifest.loose if file.table not in TABLES or file.first <= final_until or file.path in unless
    ]


def replace(change: Change, since: int, until: int, jobs: Collection[str] | None, results: Results) -> None:
    """Put the results in the place of those that these jobs, or all, had between two whole minutes."""
    final_until, reaches = change.manifest.final_until, {}
    # Imported history has a negative `settled`.
    is_own = (col("settled") > 0) & (True if jobs is None else JOB_KEY.is_in(list(jobs)))
    may_be_own = pl.lit(True) if jobs is None else col("job").is_in(list(map(job_id, jobs)))
    for table in TABLES:
        own_time = col("end_time").dt.epoch("s") if table == "stalls" else col("time").dt.epoch("s") + 1
        due = pl.when(col("rules_version") < FIRST_BY_MINUTE).then(own_time).otherwise("settled")
        is_replaced = is_own & due.is_between(since + 1, until)
        # What stays from before the span must stay too when a later change withdraws the span.
        is_settled_late = is_own & (due <= since) & (col("settled") > since)
        reaches[table] = until
        files = change.snapshot().files(table, since + 1)
        near = [file for file in files if file.first <= final_until and _may_hold(file, since, until)]
        for file in _holding(change, near, may_be_own, is_replaced | is_settled_late):
            reaches[table] = max(reaches[table], file.last)
            kept = _with_all_columns(table, change.take_rows(file).lazy()).filter(~is_replaced)
            kept = kept.with_columns(settled=pl.when(is_settled_late).then(since).otherwise("settled"))
            change.add_rows(table, kept.collect(), file.merges, file.stage)
    store(change, results)
    for table, reach in reaches.items():
        rebuild_roll_ups(change, table, since - 1, reach)


def _may_hold(file: DataFile, since: int, until: int) -> bool:
    by_own_time = file.times is not None and file.times[0] < until and file.times[1] >= since
    return by_own_time or overlaps(file, since + 1, until + (0 if file.times else SETTLED_WITHIN_S))


def _holding(change: Change, files: list[DataFile], prefilter: pl.Expr, condition: pl.Expr) -> list[DataFile]:
    """Those that have a row which meets both. `prefilter` is cheap, and names only columns that every release has."""
    if not files:
        return []
    scans = (change.scan(file).filter(prefilter).with_columns(place=place) for place, file in enumerate(files))
    rows = _with_all_columns(files[0].table, *scans).filter(condition)
    return [files[place] for place in rows.select(col("place").unique().sort()).collect()["place"]]


def _with_all_columns(table: str, *rows: pl.LazyFrame) -> pl.LazyFrame:
    """A file of an earlier release lacks some."""
    return pl.concat([pl.LazyFrame(schema=SCHEMAS[table]), *rows], how="diagonal")
