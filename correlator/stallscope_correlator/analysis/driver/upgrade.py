"""Joins new results to old ones where there is no state to go on from, as after an upgrade to new rules.

The minutes before the cut are analysed only to learn what is normal, and to find the stalls that span the cut.
"""

from collections.abc import Collection
from dataclasses import replace

import polars as pl
from polars import col

from stallscope_correlator.analysis.allocation.job_names import JOB_KEY
from stallscope_correlator.analysis.driver import spans
from stallscope_correlator.analysis.driver.shards import Task
from stallscope_correlator.analysis.signals.declaration import BLOCK_S
from stallscope_correlator.analysis.state import State
from stallscope_correlator.store.reruns import LOOKAHEAD_S
from stallscope_correlator.store.schemas import SCHEMAS, TIME
from stallscope_correlator.store.writer import Change

_FOUND = pl.Schema({"job": pl.String(), "cause": pl.String(), "chronic": pl.Boolean(), "start_time": pl.Int64()})


def warm_up(task: Task) -> tuple[State, pl.DataFrame]:
    """The state at the task's end, and the stalls that are not final by then."""
    state, cut, found = task.state, task.until, pl.DataFrame(schema=_FOUND)
    while state.until < cut:
        state, end = spans.next_step(task.snapshot, state, cut, len(task.nodes or task.snapshot.manifest.latest))
        step = replace(task, state=state, keep_at=[end], until=end + LOOKAHEAD_S, provisional=end == cut).run()
        state, found = step.states[-1], step.provisional.get("stalls", found)
    return state, found.select(*_FOUND)


def cut_stalls(change: Change, cut: int, found: pl.DataFrame, jobs: Collection[str] | None = None) -> None:
    """End each old stall where the new one begins that takes its place, or else at the cut."""
    start, end = (col(name).dt.epoch("s") for name in ("start_time", "end_time"))
    successors = found.select(key="job", new_cause="cause", new_is_chronic="chronic", new_start="start_time")
    takes_over = ~col("new_is_chronic") | (col("new_cause") == col("cause"))
    is_affected = (start < cut) & (col("settled") > 0) & (True if jobs is None else col("key").is_in(list(jobs)))
    for file in change.snapshot().files("stalls", min([cut, *found["start_time"]]) + 1):
        rows = pl.concat([pl.DataFrame(schema=SCHEMAS["stalls"]), change.take_rows(file)], how="diagonal")
        rows = rows.with_columns(key=JOB_KEY).with_row_index()
        new_starts = rows.join(successors, "key").filter(takes_over).group_by("index").agg(pl.min("new_start"))
        rows = rows.join(new_starts, "index", "left").with_columns(new_end=pl.min_horizontal(end, "new_start", cut))
        shortened = rows.filter(is_affected, (col("new_end") == end) | (col("new_end") - start > BLOCK_S)).with_columns(
            lost_gpu_seconds=col("lost_gpu_seconds") * (col("new_end") - start) / (end - start),
            end_time=(col("new_end") * 10**6).cast(TIME),
            settled=col("settled").clip(upper_bound=cut),
            ongoing=False,
        )
        kept = pl.concat([rows.filter(~is_affected), shortened]).select(*SCHEMAS["stalls"])
        change.add_rows("stalls", kept, file.merges, file.stage)
