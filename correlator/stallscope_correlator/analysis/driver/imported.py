"""Analyses imported history with the same steps as live rows. Each day stands alone, so any can be done again."""

from collections import defaultdict
from collections.abc import Callable

import polars as pl
from msgspec.structs import replace
from polars import col

from stallscope_collector.clock import DAY, HOUR, MINUTE
from stallscope_correlator.analysis.allocation.job_names import with_stored_names
from stallscope_correlator.analysis.driver import spans
from stallscope_correlator.analysis.driver.shards import Task
from stallscope_correlator.analysis.state import RULES_VERSION, State
from stallscope_correlator.common.records.imports import ImportedGpu
from stallscope_correlator.store import records
from stallscope_correlator.store.database import Snapshot
from stallscope_correlator.store.imports import DAY_MARK, SETTLED
from stallscope_correlator.store.reruns import LOOKAHEAD_S
from stallscope_correlator.store.schemas import IMPORTED, RECORDS, RESULTS, TIME

WARM_UP_S = HOUR
"""So much of the day before is analysed first, to learn what is normal."""


def analyse_day(latest: Callable[[], Snapshot], startup_grace_s: int, day: int) -> dict[str, pl.DataFrame]:
    """The day's results, for `imports.store`."""
    state, day_end, found = State(day - WARM_UP_S), day + DAY, defaultdict(list)
    nodes = (
        records.scan(latest(), ImportedGpu, state.until, day_end).select("node").unique().collect()["node"].to_list()
    )
    while state.until < day_end:
        # A correlator may merge and delete files meanwhile.
        snapshot = _as_raw(latest(), nodes, range(day - 2 * WARM_UP_S, day_end + HOUR))
        state, end = spans.next_step(snapshot, state, day_end, len(nodes))
        step = Task(snapshot, state, startup_grace_s, [end], end + LOOKAHEAD_S, provisional=end == day_end).run()
        for table, rows in (*step.final.items(), *step.provisional.items()):
            if table == "timeline":
                table, rows = "timeline_minutes", _timeline_minutes(rows)
            found[table].append(_of_day(table, rows, day))
        state = step.states[-1]
    results = {
        table: with_stored_names(pl.concat(some, how="diagonal_relaxed")).with_columns(rules_version=RULES_VERSION)
        for table, some in found.items()
    }
    for table, period_s in {"ledger": MINUTE, "ledger_hours": HOUR, "ledger_days": DAY}.items() if results else ():
        dated = results["ledger"].with_columns(col("time") // period_s * period_s)
        results[table] = dated.group_by(pl.exclude("gpu_ms")).agg(col("gpu_ms").sum())
    return {table: _no_rows(table) for table in SETTLED} | results | {DAY_MARK: pl.DataFrame({"day": [day]})}


def _as_raw(snapshot: Snapshot, nodes: list[str], seconds: range) -> Snapshot:
    """The store as if the imported rows were its only telemetry."""
    rows = (
        replace(file, table=table)
        for table, imported in IMPORTED.items()
        for file in snapshot.files(imported, seconds.start, seconds.stop)
    )
    files = [*rows, *(file for table in RECORDS for file in snapshot.files(table))]
    manifest = replace(snapshot.manifest, loose=files, indexes=[], latest=dict.fromkeys(nodes, seconds.stop))
    return Snapshot(snapshot.folder, manifest)


def _of_day(table: str, rows: pl.DataFrame, day: int) -> pl.DataFrame:
    """A stall that reaches over midnight is cut there."""
    rows = rows.drop("settled", strict=False)
    if table != "stalls":
        return rows.filter(col("time").is_between(day, day + DAY - 1))
    start, end = (col(name).clip(day, day + DAY) for name in ("start_time", "end_time"))
    kept_share = (end - start) / (col("end_time") - col("start_time"))
    return rows.filter(start < end).with_columns(
        start,
        end,
        col("detected_time").clip(day),
        id=pl.when(col("start_time") < day).then(col("id") + f"-{day // DAY}").otherwise("id"),
        lost_gpu_seconds=col("lost_gpu_seconds") * kept_share,
        ongoing=False,
    )


def _timeline_minutes(seconds: pl.DataFrame) -> pl.DataFrame:
    return seconds.group_by("job", "state", col("time") // MINUTE * MINUTE).agg(
        col("progress", "utilisation", "sm_active", "tensor_work").cast(pl.Float64).mean().round(3),
        col("gpus").mean().round(),
        progress_min=col("progress").min(),
        seconds=pl.len(),
    )


def _no_rows(table: str) -> pl.DataFrame:
    return pl.DataFrame(schema={name: pl.Int64() if kind == TIME else kind for name, kind in RESULTS[table].items()})
