"""Stores the results of a step, and takes out those that they replace."""

from collections.abc import Collection, Iterable

import polars as pl
from polars import col

from stallscope_collector.clock import MINUTE
from stallscope_correlator.analysis.allocation.job_names import JOB_KEY, with_stored_names
from stallscope_correlator.analysis.state import RULES_VERSION
from stallscope_correlator.analysis.step import Results
from stallscope_correlator.store.data_files import DataFile, overlaps
from stallscope_correlator.store.housekeeping.result_roll_ups import refold
from stallscope_correlator.store.schemas import FOLD_DELAY_S
from stallscope_correlator.store.writer import Change

TABLES = "ledger", "stalls", "timeline", "job_gpus"
FIRST_BY_MINUTE = 5
"""Earlier rules settled their rows in uneven steps, so those are replaced by their own times."""


def joined(some: Iterable[Results]) -> Results:
    frames = {table: [each[table] for each in some if table in each] for some in [list(some)] for table in TABLES}
    return {table: pl.concat(rows, how="diagonal_relaxed") for table, rows in frames.items() if rows}


def after(results: Results, since: int) -> Results:
    """Without what a warm-up found before a time."""
    return {
        table: rows.filter(col("end_time" if table == "stalls" else "settled") > since)
        for table, rows in results.items()
    }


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
    reach, final_until = dict.fromkeys(TABLES, until), change.manifest.final_until
    for table in TABLES:
        own_time = col("end_time").dt.epoch("s") if table == "stalls" else col("time").dt.epoch("s") + 1
        settled = pl.when(col("rules_version") < FIRST_BY_MINUTE).then(own_time).otherwise("settled")
        # Imported history has a negative `settled`.
        is_replaced = settled.is_between(since + 1, until) & (col("settled") > 0)
        is_replaced &= True if jobs is None else JOB_KEY.is_in(list(jobs))
        for file in change.snapshot().files(table, since + 1):
            if file.first <= final_until and _may_hold(file, since, until) and _has(change, file, is_replaced):
                reach[table] = max(reach[table], file.last)
                change.add_rows(table, change.take_rows(file).filter(~is_replaced), file.merges, file.stage)
    store(change, results)
    for table in TABLES:
        refold(change, table, since, reach[table])


def _may_hold(file: DataFile, since: int, until: int) -> bool:
    by_own_time = file.times is not None and file.times[0] < until and file.times[1] >= since
    return by_own_time or overlaps(file, since + 1, until + (0 if file.times else FOLD_DELAY_S + 2 * MINUTE))


def _has(change: Change, file: DataFile, condition: pl.Expr) -> bool:
    rows = pl.concat(
        [pl.LazyFrame(schema={"cluster": pl.String, "attempt": pl.Int64}), change.scan(file)], how="diagonal"
    )
    return bool(rows.select(condition.any()).collect().item())
